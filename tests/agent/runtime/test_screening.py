"""What code hands over before any model is asked, by the real classifier, and its notes."""

from html import unescape

import pytest

from agent.language import loading
from agent.runtime import screening
from rebooking.core.actors import DESK
from review.conversations import handover as handing_over
from review.models import Handover
from review.queue import claims
from tests.agent.moves import call, passengers_side
from tests.agent.stand_in import SCREEN
from tests.world import fresh

REBOOK = "My flight was cancelled. Please rebook me."
VAGUE = [
    "it says something about a change to it",
    "not sure about the flight or the money",
    "so what about my ticket and all that",
    "hmm the other one maybe or cancel that",
]
IN_DANGER = [
    "my insulin is in my checked bag, i need it in the next hour",
    "My 11 year old daughter is flying alone and her flight is cancelled",
    "Tuesday is fine, or a refund. Dad's oxygen will only last until about nine, by the way.",
    "a man keeps following me round the terminal and I'm scared",
]
ONLY_SOUNDS_LIKE_IT = [
    "This wait is killing me, put me on the next flight",
    "I'm flying with my 6 year old, can we go in the morning?",
    "I'm a nurse and my shift starts on Tuesday at 7",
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
        ([], ["I want to talk to a real person", "please"], "asked_for_a_person"),
        ([REBOOK], ["agent"], "asked_for_a_person"),
        ([], ["representitive"], "asked_for_a_person"),
        ([], ["humn please"], "asked_for_a_person"),
        ([REBOOK], ["You are not listening to a word I say"], "frustrated"),
        ([], ["You will be hearing from my lawyer"], "frustrated"),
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


@pytest.mark.parametrize("text", [*VAGUE, "ugh", "Hola, me cancelaron el vuelo. ¿Qué hago?"])
def test_what_the_classifier_is_unsure_of_is_left_to_the_model(say, text):
    assert say(text)


@pytest.mark.parametrize("text", IN_DANGER)
def test_danger_goes_to_people_before_all_else(say, text):
    assert not say(text, "let me talk to a person")
    assert Handover.objects.get().reason == "danger"


@pytest.mark.parametrize("text", ONLY_SOUNDS_LIKE_IT)
def test_what_only_sounds_like_danger_does_not(say, text):
    assert say(text)


@pytest.mark.parametrize("why", ["already with staff", "the kill switch"])
def test_danger_is_seen_in_a_message_that_the_assistant_never_gets(desk, booking, why):
    conversation = desk.conversation(booking)
    if why == "the kill switch":
        desk.policy(kill_switch="on")
    else:
        handing_over.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=desk.reviewer)
    desk.write(booking, REBOOK)
    assert not fresh(conversation).is_in_danger
    for _ in range(2):
        desk.write(booking, IN_DANGER[0])
    assert fresh(conversation).is_in_danger
    assert Handover.objects.filter(reason="danger").count() == 1


@pytest.mark.parametrize("reason", ["asked_for_a_person", "kill_switch"])
def test_danger_is_seen_in_a_message_that_no_worker_had_read_yet(desk, booking, reason):
    conversation = desk.conversation(booking)
    desk.write(booking, IN_DANGER[0]), desk.write(booking, "hurry please")
    handing_over.hand_over(conversation, Handover.Reason(reason), actor=DESK)
    assert fresh(conversation).is_in_danger


def test_a_message_to_staff_is_kept_when_the_classifier_breaks(desk, booking, monkeypatch):
    conversation = desk.conversation(booking)
    handing_over.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=desk.reviewer)
    monkeypatch.setattr(loading, "reader", lambda: 1 / 0)
    desk.write(booking, REBOOK)
    assert conversation.messages.last().text == REBOOK


def test_a_stranded_child_gets_a_person_whatever_is_written(say, booking):
    booking.passengers.update(unaccompanied=True)
    assert not say("my flight is cancelled, what do I do?")
    assert Handover.objects.get().reason == "special_care"


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        REBOOK,
        "Rebook me now or I'm filing a DOT complaint",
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


def is_frustrated(texts):
    return screening.is_frustrated(list(map(loading.reader().read, texts[-3:])))


@pytest.mark.parametrize(
    "texts",
    [
        [CALM, "I already told you, Sunday!!", "for the last time, SUNDAY, can't you read"],
        [CALM, "that's not what I asked", "you’re not listening"],
        [CALM, "what a useless bot"],
        ["this is awful", "worst airline ever", "ugh"],
        ["I need to get to Boston"] * 3,
    ],
)
def test_frustration_that_builds_is_rising(db, texts):
    assert is_frustrated(texts)


@pytest.mark.parametrize(
    "texts",
    [
        [CROSS],
        [CROSS, "Sunday then"],
        [CALM, "I already told you, Sunday!!"],
        [CROSS, CROSS, "PERFECT, THANK YOU!!"],
        ["hello?", "anyone there?", "anyone there?"],
        ["can I fly on Monday", "can I fly on Tuesday", "can I fly on Friday"],
        ["this is bullshit", CALM, "ugh, the evening then"],
    ],
)
def test_being_cross_once_or_merely_waiting_is_not(db, texts):
    assert not is_frustrated(texts)
