"""Whose a conversation is, and what happens when nobody answers."""

import pytest

from rebooking.accounts.roster import dismiss_by_command
from rebooking.core.errors import NotAllowed
from rebooking.core.models import Role
from review.inbox import ownership
from review.models import Category
from review.queue import decisions
from tests.review.helpers import DRAFT, roles
from tests.review.inbox.helpers import Page, alerts, logged, owner
from tests.world import fresh


def test_whoever_rejects_has_it_with_the_draft_and_its_category_to_start_from(desk, draft):
    decisions.reject(draft, category=Category.SCOPE, actor=desk.lead)
    page = Page(desk, draft.conversation, desk.lead)
    assert owner(draft.conversation) == "lead"
    assert "lead: it did what nobody asked for (Scope)." in page.read()
    assert f"{DRAFT}</textarea>" in page.read("?candidate=1")


def test_whoever_takes_over_has_it_and_the_draft_that_was_waiting(desk, draft):
    ownership.take(draft.conversation, actor=desk.lead)
    assert owner(draft.conversation) == "lead"
    assert draft.conversation.handovers.get().candidate_reply == DRAFT


def test_only_the_contact_centre_takes_work(desk, case):
    with pytest.raises(NotAllowed):
        ownership.take(case, actor=desk.approver)
    with pytest.raises(NotAllowed):
        ownership.take_next(actor=desk.admin)


def test_reading_takes_nothing_and_typing_takes_only_what_is_free(case, mine, theirs):
    mine.read()
    assert owner(case) is None
    mine.press("save", text="Hel")
    theirs.press("save", text="Good mor")
    assert owner(case) == "reviewer"
    assert "reviewer has this conversation." in theirs.read()


@pytest.mark.slow
def test_a_colleague_cannot_act_on_it_unawares(desk, case, mine, theirs):
    [offer] = desk.show(case.booking, refund=True)
    form = {"text": "Mine.", "offer": offer.pk, "channel": "phone", "ticket": "HD-1"}
    form |= {"colleague": desk.reviewer.staff.pk, "transfer_note": "Yours.", "unsent": "on"}
    for button in ("answer", "close", "hand-back", "consent", "transfer", "helpdesk", "take-over"):
        assert "reviewer has this conversation now" in theirs.press(button, **form).text, button
    assert theirs.press("put-back").status_code == 409
    assert (owner(case), roles(case)) == ("reviewer", ["passenger", "staff"])


@pytest.mark.slow
def test_a_colleague_can_take_it_knowingly_and_nothing_typed_is_lost(desk, case, mine, theirs):
    mine.press("save", text="Half an ans")
    theirs.press("take-over", owner=desk.reviewer.staff.pk)
    assert (owner(case), case.handovers.count()) == ("lead", 1)
    assert "Half an ans</textarea>" in mine.read()
    assert "Half an ans" not in theirs.read()


@pytest.mark.slow
@pytest.mark.parametrize("button", ["put-back", "close", "hand-back"])
def test_letting_go_leaves_it_nobodys(case, mine, button):
    mine.press("take-over")
    mine.press(button)
    assert owner(case) is None


@pytest.mark.slow
def test_unanswered_work_returns_when_its_owner_goes_quiet(desk, case, mine):
    mine.press("take-over")
    desk.wait(minutes=9)
    mine.press("save", text="Still here")
    desk.wait(minutes=9)
    mine.read()
    assert owner(case) == "reviewer"
    desk.wait(minutes=1)
    assert (owner(case), logged("conversation.returned_to_the_pool")) == (None, [""])


def test_answered_work_stays_until_a_new_message_goes_unanswered(desk, case, mine):
    mine.press("answer", text="Which day suits you?")
    desk.wait(hours=2)
    desk.write(case.booking, "Tuesday.")
    desk.wait(minutes=9)
    assert owner(case) == "reviewer"
    desk.wait(minutes=1)
    assert owner(case) is None


def test_work_returns_at_once_when_its_owner_loses_the_role(desk, case, mine):
    mine.press("answer", text="Hello.")
    dismiss_by_command("reviewer", Role.REVIEWER)
    desk.settle()
    assert owner(case) is None


@pytest.mark.slow
def test_a_long_wait_climbs_to_a_lead_once_and_the_next_wait_again(desk, case, mine):
    desk.policy(escalate_after="5m")
    desk.wait(minutes=4)
    assert alerts() == []
    desk.wait(minutes=1)
    desk.write(case.booking, "Anyone?")
    desk.wait(minutes=30)
    assert alerts() == [f"{case.booking} has waited over 5 minutes for a person."]
    assert fresh(case).is_escalated

    mine.press("answer", text="Sorry for the wait.")
    desk.write(case.booking, "And my bag?")
    assert not fresh(case).is_escalated
    desk.wait(minutes=5)
    assert alerts()[1:] == [f"{case.booking} has waited over 5 minutes for reviewer."]


def test_a_kill_switch_hand_over_is_summed_up_from_the_records(desk, booking, flight):
    desk.goodwill(booking, "20")
    desk.show(booking, flights=[flight])
    Page(desk, desk.conversation(booking), desk.reviewer).press("close")
    desk.policy(kill_switch="on")
    handover = desk.write(booking, "Where is\nmy flight?").conversation.handovers.last()

    assert handover.reason == "kill_switch"
    for part in (
        "The passenger wrote: “Where is my flight?”",
        f"Cancelled: {desk.flights_of(booking)[0]}.",
        "a refund of $212.50",
        "Goodwill of $20.00: ",
        f"On offer: {flight}.",
    ):
        assert part in handover.note
