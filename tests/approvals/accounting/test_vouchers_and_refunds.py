import re
from datetime import date

import pytest
from django.test import Client
from django.urls import reverse

from approvals.gateways import GATEWAYS
from approvals.models import Voucher
from rebooking.core.errors import Refusal
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.models import Offer
from review.portal import access_tokens
from tests.approvals import finance
from tests.approvals.accounting.helpers import approved, asked_for, download
from tests.approvals.finance import standing


class TestAVoucher:
    @pytest.fixture
    def voucher(self, desk):
        refund = asked_for(desk, Offer.Kind.VOUCHER, "75.00")
        desk.wait(minutes=10)
        return Voucher.objects.get(request=refund)

    def test_it_has_a_code_five_years_and_a_ledger_entry(self, voucher):
        assert re.fullmatch(r"[A-Z2-9]{4}(-[A-Z2-9]{4}){3}", voucher.code)
        assert voucher.expires_on == date(2032, 2, 8)
        assert voucher.request.journal.get(account="voucher_liability").debit_minor == -75_00

    def test_issuing_it_again_after_a_crash_makes_no_second_one(self, voucher):
        GATEWAYS["voucher"].pay(voucher.request.payouts.get())
        assert Voucher.objects.get().code == voucher.code

    @pytest.mark.slow
    def test_only_the_passenger_and_the_airlines_system_see_its_code(self, desk, voucher):
        refund, booking = voucher.request, voucher.request.booking
        trip = desk.conversation(booking)
        staff_pages = [
            (desk.approver, refund.get_absolute_url()),
            (desk.approver, "/approvals/?state=any"),
            (desk.approver, "/approvals/books/2027-02.csv"),
            (desk.lead, booking.get_absolute_url()),
            (desk.lead, trip.get_absolute_url()),
            (desk.auditor, reverse("log")),
        ]
        for actor, address in staff_pages:
            shown = download(desk.browser(actor), address).decode()
            assert "75.00" in shown, address
            assert voucher.code[:9] not in shown, address
        assert voucher.code[:9] not in str(list(Event.objects.values()))

        assert voucher.code in Client().get(access_tokens.link(trip.pk), follow=True).text
        assert voucher.code in desk.api().get("/api/v1/vouchers/").text


@pytest.mark.slow
class TestWhatIsLeftOfThePayment:
    @pytest.mark.parametrize(
        ("paid", "ends"), [("212.50", "paid"), ("212.49", "awaiting_approval unpayable")]
    )
    def test_no_more_leaves_by_itself(self, desk, paid, ends):
        refund = desk.refund("212.50", paid=Money.parse(paid))
        desk.wait(minutes=10)
        assert standing(refund) == ends

    def test_no_approver_can_refund_it_a_second_time(self, desk):
        paid = Money(800_00)
        first = approved(desk, "500.00", paid=paid)
        desk.settle()
        second = desk.refund("500.00", locator=first.booking.locator, paid=paid)

        with pytest.raises(Refusal, match=r"Only \$300.00 is left"):
            finance.approve(second, desk.approver)
        assert not second.payouts.exists()

    def test_compensation_does_not_use_it_up(self, desk):
        booking = desk.booking(fare="500.00")
        desk.goodwill(booking, "50.00")
        desk.wait(minutes=10)
        assert approved(desk, booking=booking).state == "paying"
