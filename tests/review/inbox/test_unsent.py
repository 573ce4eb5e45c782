"""Nothing that is typed, ticked or attached is lost."""

import re

import pytest

from approvals.models import Receipt
from review.inbox import forms
from review.models import Unsent
from tests.approvals.finance import PNG, upload
from tests.review.helpers import drafted, roles
from tests.review.inbox.helpers import Page


@pytest.fixture
def filled(desk, flight):
    """The whole form, and a test of whether a page still shows all of it."""
    words = ("text", "amount", "note", "private_note", "callback_about", "transfer_note", "ticket")
    words += ("overrule",)
    form = {name: f"typed in {name}" for name in words}
    form |= {"money": "voucher", "agreed": "phone", "colleague": desk.lead.staff.pk}
    form |= {"flights": flight.pk, "refund": "on", "flight_number": "9999"}

    def missing_from(page):
        shown = r'{}"?( checked| selected|</textarea>)|value="{}"'
        marks = {name: shown.format(form[name], form[name]) for name in (*words, "flight_number")}
        marks |= {name: f'"{form[name]}" selected' for name in ("money", "agreed", "colleague")}
        marks |= {"flights": f'"{flight.pk}" checked', "refund": '"refund" checked'}
        return [name for name, mark in marks.items() if not re.search(mark, page)]

    return form, missing_from


@pytest.mark.slow
def test_it_survives_any_refusal_and_then_a_reload(mine, filled):
    form, missing_from = filled
    for button in ("answer", "close", "callback", "helpdesk", "consent"):
        refused = mine.press(button, **form, seen=0)
        assert (refused.status_code >= 400, missing_from(refused.text)) == (True, []), button
    assert missing_from(mine.read()) == []


def test_a_button_clears_only_its_own_part(mine, filled):
    form, missing_from = filled
    mine.press("note", **form)
    assert missing_from(mine.read()) == ["private_note"]


def test_it_is_saved_as_it_is_typed_and_forgotten_once_sent(case, mine):
    mine.press("save", text="Good mor\0")
    assert "Good mor</textarea>" in mine.read()
    mine.press("answer", text="Good morning.")
    assert not Unsent.objects.exists()


def test_a_double_click_sends_once_and_leaves_nothing_to_send_again(case, mine):
    clicks = [mine.press("answer", text="Hello.", seen=1).status_code for _ in range(2)]
    assert (clicks, roles(case)) == ([302, 302], ["passenger", "staff"])
    assert not Unsent.objects.exists()


def test_a_reply_too_long_to_keep_still_comes_back_whole(mine):
    assert "x" * 30_000 in mine.press("answer", text="x" * 30_000).text


@pytest.mark.slow
def test_a_receipt_outlasts_a_refusal(mine):
    claim = {"text": "Here.", "money": "expenses"}
    refused = mine.press("answer", **claim, amount="lots", receipt=upload(PNG, "taxi.png"))
    assert '"kept_receipt" checked' in refused.text
    assert "need a receipt" in mine.press("answer", **claim, amount="20").text
    mine.press("answer", **claim, amount="20", kept_receipt="on")
    assert bytes(Receipt.objects.get().content) == PNG


@pytest.mark.slow
def test_a_draft_is_added_once_below_what_was_typed(desk, booking):
    page = Page(desk, drafted(desk, booking, text="A draft.").conversation, desk.reviewer)
    page.press("take-over", text="Mine.")
    assert ">Mine.\n\nA draft.</textarea>" in page.read("?candidate=1")
    page.press("save", text="Mine. Edited.", started_from=page.conversation.handovers.get().pk)
    assert ">Mine. Edited.</textarea>" in page.read("?candidate=1")


def test_it_is_discarded_after_a_week(desk, mine):
    mine.press("save", text="Hello")
    for days, left in ((6, 1), (1, 0)):
        desk.clock.shift(days * 86_400)
        forms.discard_old_unsent()
        assert Unsent.objects.count() == left
