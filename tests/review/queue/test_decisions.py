"""Reasons, and the time to undo."""

import pytest

from rebooking.accounts.roster import dismiss_by_command
from rebooking.core.errors import NotAllowed
from rebooking.core.models import Event
from review.models import Category, Review
from review.queue import claims, decisions
from tests.review.helpers import DRAFT, drafted, press, roles
from tests.world import fresh

EDIT = "The reviewer wrote this."


@pytest.fixture(autouse=True)
def _time_to_undo(desk):
    desk.policy(undo_time="5s")


def undo(browser, draft):
    return browser.post(f"{draft.get_absolute_url()}undo/", follow=True)


def test_a_reply_goes_when_its_time_to_undo_has_passed(desk, reviewer, draft, conversation):
    press(reviewer, draft, "send")
    desk.wait(seconds=3)
    assert (roles(conversation), claims.waiting().count()) == (["passenger"], 0)
    desk.wait(seconds=3)
    assert roles(conversation) == ["passenger", "assistant"]
    assert "nothing to undo" in undo(reviewer, draft).text


@pytest.mark.slow
@pytest.mark.parametrize(("action", "text"), [("send", DRAFT), ("send", EDIT), ("reject", DRAFT)])
def test_undoing_gives_the_draft_back_as_it_was_left(desk, reviewer, draft, flight, action, text):
    other = drafted(desk, desk.booking())
    press(reviewer, draft, action, text)
    assert f"{draft.get_absolute_url()}undo/" in reviewer.get("/review/next/").text

    assert f"{text}</textarea>" in undo(reviewer, draft).text
    desk.wait(seconds=10)
    assert (fresh(draft).state, roles(draft.conversation)) == ("waiting", ["passenger"])
    assert (fresh(draft).holder, fresh(other).holder) == (desk.reviewer.staff, None)
    assert (Review.objects.count(), desk.seats_left(flight)) == (0, 8)


def test_only_whoever_decided_can_undo(desk, reviewer, draft):
    press(reviewer, draft, "send")
    undo(desk.browser(desk.lead), draft)
    assert fresh(draft).state == "decided"


MEANWHILE = {
    "the passenger writes": (lambda desk, draft: desk.write(draft.conversation.booking, "Wait!")),
    "the kill switch": (lambda desk, draft: desk.policy(kill_switch="on")),
    "the reviewer is dismissed": (lambda desk, draft: dismiss_by_command("reviewer", None)),
    "its flight is cancelled": (
        lambda desk, draft: desk.change_flight(
            draft.offers.get().legs.get().flight, status="cancelled"
        )
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("what", MEANWHILE)
def test_the_door_looks_again_when_the_time_is_up(desk, reviewer, draft, what, script):
    script("Thank you for waiting.")
    press(reviewer, draft, "send")
    MEANWHILE[what](desk, draft)
    desk.wait(seconds=6)
    desk.settle()

    assert "assistant" not in roles(draft.conversation)
    assert fresh(draft).state == ("waiting" if "dismissed" in what else "superseded")
    assert not Review.objects.exists()


@pytest.mark.slow
@pytest.mark.parametrize(("action", "text"), [("send", EDIT), ("reject", DRAFT)])
def test_an_edit_or_rejection_needs_its_category(desk, reviewer, draft, action, text):
    asked = press(reviewer, draft, action, text, category="")
    assert (asked.status_code, fresh(draft).state) == (400, "waiting")
    assert f'name="pending" value="{action}"' in asked.text

    press(reviewer, draft, "", text, pending=action, category=Category.SCOPE)
    desk.wait(seconds=6)
    assert Event.objects.get(kind="draft.reviewed").data["category"] == Category.SCOPE


@pytest.mark.parametrize("line_break", ["\n", "\n\n"])
def test_a_line_break_is_an_edit(reviewer, draft, line_break):
    text = DRAFT.replace(" ", line_break, 1)
    press(reviewer, draft, "send", text, category="", reason="tone")
    assert (draft.review.verdict, draft.review.text) == ("edited", text)


def test_whoever_rejects_can_answer_within_the_time_to_undo(desk, reviewer, draft, conversation):
    press(reviewer, draft, "reject", category="", reason="no_answer")
    page = conversation.get_absolute_url()
    seen = {"seen": conversation.last_spoken, "seen_handover": 0}
    assert reviewer.post(f"{page}answer/", {"text": "I am here.", **seen}).status_code == 302
    desk.wait(seconds=6)

    assert roles(conversation) == ["passenger", "staff"]
    assert (fresh(draft).state, fresh(draft).dropped) == ("rejected", "")
    assert "reviewer: it did not answer" in conversation.handovers.get().note


def test_a_change_of_spacing_is_no_edit(reviewer, draft):
    press(reviewer, draft, "send", f" {DRAFT.replace(' ', '  ')}\n", category="")
    assert (draft.review.verdict, draft.review.text) == ("sent", DRAFT)


@pytest.mark.slow
def test_the_diff_and_the_time_spent_are_kept(desk, reviewer, draft):
    desk.wait(seconds=100)
    reviewer.get("/review/next/")
    desk.wait(seconds=20)
    press(reviewer, draft, "send", EDIT)
    desk.wait(seconds=6)

    page = reviewer.get(draft.get_absolute_url()).text
    assert '<del class="bad">assistant </del><ins class="good">reviewer </ins>' in page
    figures = Event.objects.get(kind="draft.reviewed").data
    assert (figures["verdict"], figures["seconds"] // 10, figures["waited"] // 10) == (
        "edited",
        2,
        12,
    )


def test_time_spent_runs_from_opening_and_stops_when_the_claim_lapses(desk, reviewer, draft):
    reviewer.get("/review/next/")
    desk.wait(seconds=60)
    reviewer.get("/review/next/")
    desk.wait(hours=1)
    press(reviewer, draft, "send")
    assert Review.objects.get().seconds // 10 == 18


def test_what_the_door_would_refuse_is_refused_while_the_reviewer_is_there(desk, reviewer, draft):
    assert press(reviewer, draft, "send", "I have refunded $999.00.").status_code == 422
    desk.policy(kill_switch="on")
    assert press(reviewer, draft, "send").status_code == 409
    with pytest.raises(NotAllowed):
        decisions.send(draft, text=DRAFT, actor=desk.admin)
    with pytest.raises(NotAllowed):
        decisions.reject(draft, category=Category.SCOPE, actor=desk.admin)


def test_a_job_that_read_a_decision_before_its_undo_leaves_the_next_alone(desk, reviewer, draft):
    undone = decisions.send(draft, text=DRAFT, actor=desk.reviewer)
    decisions.undo(draft, actor=desk.reviewer)
    assert fresh(draft).holder == desk.reviewer.staff
    press(reviewer, draft, "send", EDIT)
    decisions._carry_out(undone)
    desk.wait(seconds=6)
    assert fresh(draft).sent_as.text == EDIT


def test_a_draft_whose_cards_go_in_the_time_to_undo_is_written_again(desk, reviewer, draft, flight):
    press(reviewer, draft, "send")
    desk.change_flight(flight, seats_free=0)
    desk.wait(seconds=6)
    assert fresh(draft.conversation).state == "assistant_working"
