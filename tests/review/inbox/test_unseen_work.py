"""A new hand-over makes staff's page stale, though nobody has written a message."""

import re

import pytest

from rebooking.core.actors import DESK
from review.conversations import handover
from review.models import Handover
from tests.review.helpers import press
from tests.review.inbox.helpers import Page
from tests.world import fresh


def as_shown(page):
    return re.search(r'name="seen_handover" value="(\d+)"', page.read())[1]


@pytest.mark.slow
@pytest.mark.parametrize("button", ["close", "hand-back", "answer"])
def test_a_hand_over_that_the_page_has_not_shown_is_not_cleared_away(case, mine, button):
    mine.press("answer", text="I have asked Finance.")
    before = as_shown(mine)
    notes = handover.Notes("Finance said no.")
    handover.hand_over(case, Handover.Reason.REFUND_REJECTED, notes=notes, actor=DESK)

    form = {"text": "Goodbye.", "unsent": "on"}
    refused = mine.press(button, **form, seen_handover=before)
    assert (refused.status_code, bool(fresh(case).waiting_since)) == (409, True)
    assert mine.press(button, **form, seen_handover=as_shown(mine)).status_code == 302


@pytest.mark.slow
def test_whoever_has_just_rejected_a_draft_can_answer_from_the_page_they_opened(
    desk, reviewer, draft
):
    desk.policy(undo_time="5s")
    press(reviewer, draft, "reject")
    page = Page(desk, draft.conversation, desk.reviewer)
    assert "It is yours in a moment" in page.read()
    before = as_shown(page)
    desk.wait(seconds=6)
    assert page.press("answer", text="Hello.", seen_handover=before).status_code == 302


def test_the_inbox_leads_back_to_a_passenger_of_theirs_who_is_waiting(desk, case, mine):
    def is_led_back():
        return "Answer yours" in mine.browser.get("/review/inbox/").text

    assert not is_led_back()
    mine.press("answer", text="How can I help?")
    assert not is_led_back()
    desk.write(case.booking, "Any flight tomorrow.")
    assert is_led_back()


@pytest.mark.slow
def test_closing_says_when_it_would_leave_the_passenger_unanswered(mine):
    assert ">Close unanswered<" in mine.read()
    mine.press("answer", text="You are welcome.")
    assert ">Close<" in mine.read()


def test_only_a_conversation_that_is_with_staff_can_be_closed_or_handed_back(mine):
    mine.press("hand-back")
    assert not re.search(">Close|>Hand back", mine.read())
