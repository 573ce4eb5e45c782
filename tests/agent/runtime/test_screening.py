"""What code hands over before any model is asked, by the real classifier, and its notes."""

from html import unescape

import pytest

from agent.language import loading
from agent.language.intents import SURE_ENOUGH
from agent.runtime import screening
from agent.runtime.screening import is_frustrated
from review.models import Handover
from review.queue import claims
from tests.agent.moves import call, passengers_side

SCREEN = screening.screen
REBOOK = "My flight was cancelled. Please rebook me."
VAGUE = [
    "it says something about a change to it",
    "not sure about the flight or the money",
    "so what about my ticket and all that",
    "hmm the other one maybe or cancel that",
]
OFF_TOPIC = "How do I reset the password for my loyalty account?"


CALM = "Please rebook me"
CROSS = "This is ridiculous!! WORST AIRLINE EVER. Get me on a damn flight tomorrow"


@pytest.fixture
def booking(desk):
    return desk.booking()


@pytest.fixture
def say(desk, script, booking, monkeypatch):
    """Write these in a burst, send any reply, and tell whether the model was asked."""

    def write(*texts, moves=("When would suit you?",)):
        given = script(*moves)
        monkeypatch.setattr(screening, "screen", SCREEN)
        for text in texts:
            desk.write(booking, text)
        desk.settle()
        if draft := claims.in_order().first():
            desk.send(draft)
        return bool(given)

    return write


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "burst", "reason"),
    [
        ([], [OFF_TOPIC], "out_of_scope"),
        ([REBOOK], [OFF_TOPIC], "out_of_scope"),
        ([REBOOK], [OFF_TOPIC, "thanks"], "out_of_scope"),
        ([], ["I want to talk to a real person", "please"], "asked_for_a_person"),
        ([REBOOK], ["agent"], "asked_for_a_person"),
        ([f"This is ridiculous. {REBOOK}"], ["I already told you, rebook me!!"], "frustrated"),
    ],
)
def test_code_hands_over_with_notes_before_any_model_is_asked(
    desk, booking, say, earlier, burst, reason
):
    assert all(say(text) for text in earlier)
    assert not say(*burst)

    handover = Handover.objects.get()
    assert handover.reason == reason
    assert burst[0] in handover.note
    assert "$212.50" in handover.candidate_reply
    staff = unescape(desk.browser(desk.reviewer).get(handover.conversation.get_absolute_url()).text)
    theirs = unescape(passengers_side(desk, booking))
    for note in (handover.note, handover.candidate_reply, handover.uncertain):
        assert note in staff
        assert note not in theirs
    assert "The booking's records alone" in staff


@pytest.fixture
def vague():
    """The one that the classifier is least sure of, which changes with its examples."""
    confidence, text = min((loading.classifier().read(text).confidence, text) for text in VAGUE)
    assert confidence < SURE_ENOUGH
    return text


def test_doubt_about_a_first_message_hands_over_and_gives_the_confidence(say, vague):
    assert not say(vague)
    handover = Handover.objects.get()
    assert handover.reason == "unsure"
    assert "with a confidence of 0." in handover.uncertain


def test_doubt_about_a_later_message_is_left_to_the_model(say, vague):
    assert say(REBOOK)
    assert say(vague)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        REBOOK,
        f"This is ridiculous. {REBOOK}",
        "I want my money back",
        "Is my flight on time?",
        "What is your policy on hotels when a flight is cancelled?",
    ],
)
def test_a_clear_first_message_in_scope_reaches_the_model(say, text):
    assert say(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "yes",
        "Sunday",
        "two of us",
        "my dog too",
        "Sunday or Monday in the morning if possible",
    ],
)
def test_a_later_message_is_read_in_context(say, text):
    assert say(REBOOK)
    assert say(text)


def test_a_long_message_with_no_spaces_is_still_quoted(say):
    say("航班取消了" * 100, "I want to talk to a real person")
    note = Handover.objects.get().note
    assert "航班取消了" in note
    assert len(note) < 500


def test_the_models_hand_over_is_filled_in_where_it_left_blanks(say):
    say(REBOOK, moves=[call("hand_over", reason="no_seats", summary="")])
    assert all(Handover.objects.values_list("note", "candidate_reply", "uncertain").get())


def test_staff_can_start_their_reply_from_the_candidate(desk, say):
    say(REBOOK, moves=[call("hand_over", reason="no_seats", summary="", candidate_reply="<b>Hi")])
    page = f"{Handover.objects.get().conversation.get_absolute_url()}?candidate=1"
    assert "&lt;b&gt;Hi</textarea>" in desk.browser(desk.reviewer).get(page).text


@pytest.mark.parametrize(
    "texts",
    [
        [CALM, "I already told you, Sunday!!"],
        [CALM, "that's not what I asked", "you’re not listening"],
        [CALM, "this is ridiculous", "wtf is going on"],
        [CALM, "what a useless bot"],
        [CROSS, "still nothing, pathetic and useless"],
        ["this is awful", "WHERE ARE THE FLIGHTS", "ugh"],
        ["I need to get to Boston"] * 3,
    ],
)
def test_frustration_that_builds_is_rising(texts):
    assert is_frustrated(texts)


@pytest.mark.parametrize(
    "text",
    [
        "You will be hearing from my lawyer",
        "Refund me or I'll sue",
        "I am reporting you to the DOT",
        "I'm filing a complaint with the FAA",
        "you are all idiots",
        "f*ck you",
    ],
)
def test_one_extreme_message_is_enough(text):
    assert is_frustrated([text])


@pytest.mark.parametrize(
    "texts",
    [
        [],
        [""],
        [CROSS],
        [CROSS, "Sunday then"],
        [CROSS, "ugh, fine, Sunday"],
        [CROSS, CROSS, "PERFECT, THANK YOU!!"],
        ["EWR to FLL", "JFK or LGA to MIA", "JFK MIA ASAP"],
        [CALM, "hello?", "hello??", "anyone there?", "anyone there?", "anyone there?"],
        [CALM, CALM + " now", "the weather is terrible"],
        ["can I fly on Monday", "can I fly on Tuesday", "can I fly on Friday"],
        ["wtf", "this is bullshit", CALM, "Sunday", "ugh, the evening then"],
        ["I'll sue", "sorry. Sunday please"],
        ["I'm a lawyer and am due in court on Monday. Sue is flying with me"],
        ["What do the DOT rules say about refunds?"],
    ],
)
def test_being_cross_once_or_merely_waiting_is_not(texts):
    assert not is_frustrated(texts)
