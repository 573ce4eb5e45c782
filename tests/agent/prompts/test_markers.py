"""Mode markers are recorded and never shown, and code derives the true mode."""

import pytest

from agent.models import Turn
from agent.prompts import brief
from review.models import Draft, Handover
from tests.agent.moves import call, take_turn


@pytest.mark.slow
@pytest.mark.parametrize(
    ("moves", "marked", "mode"),
    [
        (["<executor>Hello."], "executor", "executor"),
        (["Hello."], "", "executor"),
        (["<guardian>Hello."], "guardian", "executor"),
        (["<advisor>Hello.</advisor>"], "advisor", "executor"),
        ([call("offer_refund"), "<guardian> Hello."], "guardian", "guardian"),
        ([call("offer_refund"), "<executor>\nHello.<guardian>"], "executor", "guardian"),
        ([call("offer_refund"), "Hello."], "", "guardian"),
    ],
)
def test_a_draft_has_the_mode_of_what_the_turn_did(desk, script, moves, marked, mode):
    take_turn(desk, script, desk.booking(), *moves)
    turn, draft = Turn.objects.get(), Draft.objects.get()
    assert (turn.marked_mode, turn.mode, draft.mode, draft.text) == (marked, mode, mode, "Hello.")


@pytest.mark.parametrize(("marker", "marked"), [("<executor>", "executor"), ("", "")])
def test_a_hand_over_is_advice_whatever_it_is_marked(desk, script, marker, marked):
    notes = dict.fromkeys(["summary", "candidate_reply", "uncertain"], f"{marker}Hello.")
    take_turn(desk, script, desk.booking(), call("hand_over", reason="unsure", **notes))
    assert Turn.objects.values_list("marked_mode", "mode").get() == (marked, "advisor")
    assert set(Handover.objects.values_list("note", "candidate_reply", "uncertain").get()) == {
        "Hello."
    }


def test_a_reply_that_is_only_a_marker_goes_to_staff(desk, script):
    take_turn(desk, script, desk.booking(), "<executor></executor>")
    assert (Handover.objects.get().reason, Draft.objects.count()) == ("assistant_failed", 0)


@pytest.mark.parametrize(
    "marker",
    [
        "<EXECUTOR>",
        "< executor />",
        '<executor reason="they asked for another flight, and I have found three">',
        "&lt;executor&gt;",
        "<exec<advisor>utor>",
        "<exec\0utor>",
        "<adviser>",
    ],
    ids=ascii,
)
def test_a_marker_is_removed_however_it_is_written(marker):
    assert brief.strip_markers(f"{marker} Hello.") == "Hello."


def test_the_same_words_in_a_sentence_are_kept():
    sentence = "A child <12 needs a guardian, and an executor of a will >18 can claim."
    assert (brief.strip_markers(sentence), brief.marked_mode(sentence)) == (sentence, "")
