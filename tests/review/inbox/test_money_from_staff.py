"""Refunds, goodwill, vouchers and expenses from staff who have taken over."""

import pytest

from approvals import door, receipts
from rebooking.models import Offer
from review.inbox.replies import MONEY
from tests.approvals import finance
from tests.approvals.finance import PNG, staff_offer, staff_request, standing, upload
from tests.world import fresh


@pytest.mark.slow
@pytest.mark.parametrize("money", MONEY)
def test_the_same_line_applies(desk, money):
    refunds = [
        staff_request(desk, desk.booking(desk.flight(), fare="900.00"), money, amount)
        for amount in ("400.00", "400.01")
    ]
    desk.wait(minutes=10)
    assert list(map(standing, refunds)) == ["paid", "awaiting_approval over_the_line"]


@pytest.mark.slow
def test_a_note_reaches_finance_and_not_the_passenger(desk, booking, passenger, page):
    refund = staff_request(desk, booking, "goodwill", "500", note="They were rude.")
    assert "They were rude." in desk.browser(desk.approver).get(refund.get_absolute_url()).text
    assert "They were rude." not in passenger.get(page).text


def test_agreement_can_be_recorded_as_it_is_sent(desk, booking):
    staff_offer(desk, booking, "voucher", "50", agreed="phone")
    assert booking.refund_requests.get().offer.acceptance.recorded_by == desk.reviewer.staff


@pytest.mark.slow
@pytest.mark.parametrize(
    ("money", "amount", "fields", "says"),
    [
        ("goodwill", "", {}, "give the amount"),
        ("", "50", {}, "choose what it is for"),
        ("goodwill", "0", {}, "more than nothing"),
        ("goodwill", "€50", {}, "not an amount in USD"),
        ("cash", "50", {}, "valid choice"),
        ("refund", "212.51", {}, "cannot exceed the $212.50"),
        ("expenses", "50", {"receipt": ""}, "need a receipt"),
        ("goodwill", "50", {"agreed": "web"}, "how the passenger gave their consent"),
        ("goodwill", "50", {"agreed": "phone", "refund": "on"}, "exactly one offer"),
    ],
)
def test_a_bad_offer_says_why_and_sends_nothing(desk, booking, money, amount, fields, says):
    assert says in staff_offer(desk, booking, money, amount, **fields).text
    assert (Offer.objects.count(), booking.conversation.messages.count()) == (0, 0)


class TestReceipts:
    @pytest.fixture
    def claim(self, desk, booking):
        def claim(amount="500", on=booking, content=PNG, name="receipt.png"):
            return staff_offer(desk, on, "expenses", amount, receipt=upload(content, name))

        return claim

    @pytest.fixture
    def refund(self, desk, claim):
        claim()
        return desk.accept(Offer.objects.get()).refund_request

    def offer_less(self, desk, refund):
        seen, by = finance.revision(refund), desk.approver
        return door.reject(
            refund, reason="Wine.", offer_instead="80", seen=seen, actor=by
        ).lower_offer

    def download(self, desk, refund):
        return desk.browser(desk.approver).get(f"{refund.get_absolute_url()}receipt/")

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("content", "served_as", "shown"),
        [
            (PNG, "image/png", "inline"),
            (b"\xff\xd8\xff\xe0", "image/jpeg", "inline"),
            (b"%PDF-1.7", "application/pdf", "attachment"),
        ],
    )
    def test_finance_gets_it_as_what_it_is_whatever_its_name(
        self, desk, claim, content, served_as, shown
    ):
        claim(content=content, name="receipt.html")
        file = self.download(desk, desk.accept(Offer.objects.get()).refund_request)
        assert (file.content, file["Content-Type"]) == (content, served_as)
        assert file["Content-Disposition"].startswith(shown)
        assert "sandbox" in file["Content-Security-Policy"]

    @pytest.mark.slow
    @pytest.mark.parametrize(
        "content", [b"", b"<svg/>", PNG.ljust(receipts.MAX_BYTES + 1)], ids=["empty", "svg", "huge"]
    )
    def test_any_other_file_is_refused(self, claim, content):
        assert (claim(content=content).status_code, Offer.objects.count()) == (400, 0)

    def test_a_request_without_one_has_none_to_show(self, desk):
        assert self.download(desk, desk.refund()).status_code == 404

    @pytest.mark.slow
    def test_one_cannot_be_claimed_twice(self, desk, claim, refund):
        for on in (refund.booking, desk.booking()):
            assert f"already been claimed, on {refund.booking.locator}" in claim(on=on).text

    @pytest.mark.slow
    def test_staff_can_correct_the_amount_until_it_is_accepted(self, desk, claim):
        claim("200"), claim("20")
        assert claim(on=desk.booking()).status_code == 409
        assert [offer.state for offer in Offer.objects.all()] == ["withdrawn", "shown"]

    @pytest.mark.slow
    def test_a_rejection_frees_it(self, desk, claim, refund):
        finance.reject(refund, desk.approver)
        assert claim(on=desk.booking()).status_code == 302

    @pytest.mark.slow
    def test_it_follows_a_lower_offer(self, desk, claim, refund):
        lower = desk.accept(self.offer_less(desk, refund)).refund_request
        desk.wait(minutes=10)
        assert (fresh(lower).state, self.download(desk, lower).content) == ("paid", PNG)
        assert "already been claimed" in claim("80", on=desk.booking()).text
