"""What the page says of a voucher, a request that was not paid, and an expense claim."""

import re
from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from approvals import door, requests
from rebooking.core.money import Money
from review.portal import access_tokens, self_service
from tests.rebooking.entitlements.helpers import in_europe
from tests.world import PASSENGER, fresh

PNG = b"\x89PNG\r\n\x1a\n"


def page(desk, booking):
    return desk.passenger_browser(booking).get(access_tokens.page_url(booking.conversation.pk)).text


def test_a_meal_voucher_is_issued_and_not_paid_and_lasts_for_the_wait(desk):
    booking = in_europe(desk)
    desk.wait(hours=20)
    answer = self_service.ask_for_care(desk.conversation(booking), actor=PASSENGER)
    request = desk.accept(answer.message.offers.get(ground="meal")).refund_request
    before = page(desk, booking)
    desk.wait(minutes=11)
    after = page(desk, booking)
    assert fresh(request).voucher.expires_on == date(2027, 2, 9)
    assert "Use it by Tue 9 Feb, 12:00\N{NO-BREAK SPACE}pm CET" in after
    assert "Your code will be here in" in before
    assert not re.findall(r"\b(?:Paying|Paid|Payment)\b", before + after)


@pytest.mark.parametrize("ending", ["Not approved", "Request withdrawn"])
def test_a_request_that_ended_unpaid_is_not_shown_as_accepted(desk, ending):
    request = desk.refund("500.00")
    assert ">Accepted<" in page(desk, request.booking)
    if ending == "Not approved":
        door.reject(request, reason="No", seen=request.booking.revision, actor=desk.approver)
    else:
        requests.withdraw(request, actor=PASSENGER)
    shown = page(desk, request.booking)
    assert (">Accepted<" in shown, f'"pill">{ending}<' in shown) == (False, True)


class TestAnExpenseClaim:
    @pytest.fixture
    def booking(self, desk):
        return desk.booking()

    @pytest.fixture
    def form(self, desk, booking):
        browser = desk.passenger_browser(booking)
        url = reverse("review:claim_expenses", args=[booking.conversation.pk])

        def use(receipt=None, **fields):
            if "amount" not in fields:
                return browser.get(url, fields)
            files = {"receipt": SimpleUploadedFile("r.png", receipt)} if receipt else {}
            return browser.post(url, {"what_for": "Taxi", **fields, **files}, follow=True)

        return use

    def test_is_plainly_unsent_and_can_be_corrected_until_it_is_sent(self, desk, booking, form):
        shown = form(PNG, amount="184").text
        first = booking.offers.get()
        assert all(part in shown for part in ("Not sent yet", "Send claim", f"corrects={first.pk}"))
        assert 'value="184.00"' in form(corrects=first.pk).text

        assert form(amount="-1", corrects=first.pk).status_code == 400
        assert form(b"not a receipt", amount="18.40", corrects=first.pk).status_code == 400
        assert fresh(first).state == "shown"

        for _ in range(2):  # A phone resends it.
            form(amount="18.40", corrects=first.pk)
        second = booking.offers.exclude(pk=first.pk).get()
        assert (fresh(first).state, str(second.amount)) == ("withdrawn", "$18.40")
        assert bytes(second.receipt.content) == PNG

        form(PNG + b"2", amount="18.40", what_for="Bus", corrects=second.pk)
        third = booking.offers.get(state="shown")
        assert (third.note, bytes(third.receipt.content)) == ("Bus", PNG + b"2")

        desk.accept(third)
        late = form(PNG + b"3", amount="20", corrects=third.pk)
        assert (late.status_code, "already sent" in late.text) == (409, True)
        assert ">Sent<" in page(desk, booking)

    def test_only_their_own_can_be_opened(self, desk, booking, form):
        other = self_service.offer_expenses(desk.booking(), Money(500), PNG, actor=PASSENGER)
        by_staff = self_service.offer_expenses(booking, Money(500), PNG + b"1", actor=desk.reviewer)
        assert {form(corrects=pk).status_code for pk in (other.pk, by_staff.pk, "x")} == {404}

    def test_corrections_use_up_no_claims_but_have_a_limit(self, booking, form, monkeypatch):
        monkeypatch.setattr(self_service, "MAX_EXPENSE_CLAIMS", 1)
        monkeypatch.setattr(self_service, "MAX_CORRECTIONS", 1)
        form(PNG, amount="1")
        codes = [
            form(amount=amount, corrects=booking.offers.get(state="shown").pk).status_code
            for amount in "23"
        ]
        assert (codes, str(booking.offers.get(state="shown").amount)) == ([200, 409], "$2.00")
