"""Finance's queue, and the evidence on a request's page."""

import html
from datetime import timedelta

import pytest
from django.utils.html import strip_tags

from rebooking.core.money import Money
from tests.approvals import finance


@pytest.fixture
def browser(desk):
    return desk.browser(desk.approver)


def words(page):
    return " ".join(html.unescape(strip_tags(page.text.replace("<", " <"))).split())


@pytest.mark.slow
class TestTheQueue:
    @pytest.fixture
    def waiting(self, desk):
        """Asked for in this order, and due in 30, 20, 10 and 7 days."""
        abroad = desk.booking(desk.cancelled_flight(route="LHR-CDG"), currency="EUR", fare="90.00")
        lind = {"passengers": [("Åsa", "Lindström")], "email": "Asa@example.com"}
        return {
            "voucher": finance.staff_request(desk, desk.booking(), "voucher", "450.00"),
            "debit": desk.refund("600.00", payment_method="debit_card", locator="QX7ZZP"),
            "credit": desk.refund("500.25", **lind),
            "euros": desk.refund(booking=abroad),
            "automatic": desk.refund("10.00"),
        }

    @pytest.fixture
    def listed(self, desk, waiting):
        names = {refund: name for name, refund in waiting.items()}

        def listed(**filters):
            rows = desk.browser(desk.approver).get("/approvals/", filters).context["rows"]
            return " ".join(names[refund] for refund, _ in rows)

        return listed

    def test_the_soonest_deadline_comes_first(self, listed):
        assert listed() == "euros credit debit voucher"

    def test_totals_keep_currencies_apart_and_follow_the_filters(self, desk, waiting):
        desk.wait(days=8)
        browser = desk.browser(desk.approver)
        assert (
            "Requests 4 Total in EUR €90.00 Total in USD $1,550.25 Oldest 8 d Overdue 1"
            in words(browser.get("/approvals/"))
        )
        totals = browser.get("/approvals/", {"kind": "voucher"}).context["totals"]
        assert (totals["sums"], totals["overdue"]) == ([Money(450_00)], 0)

    def test_filters_narrow_it(self, desk, listed):
        desk.wait(days=9)
        assert listed(due="overdue") == "euros"
        assert listed(due="soon") == "euros credit"
        assert listed(kind="voucher") == "voucher"
        assert listed(reason="no_rate") == listed(currency="EUR") == "euros"
        assert listed(reason="over_the_line", kind="refund") == "credit debit"
        assert listed(state="paid") == "automatic"
        assert listed(state="any") == "euros credit automatic debit voucher"

    def test_search_takes_a_reference_a_name_or_an_address(self, listed):
        assert listed(q="qx7") == "debit"
        assert listed(q="lindstrom") == listed(q="ASA@example.com") == "credit"
        assert listed(q="nobody") == ""

    def test_a_filter_that_makes_no_sense_hides_nothing(self, listed):
        for nonsense in ({"state": "x"}, {"due": "x"}, {"q": "\0"}, {"page": "-1"}):
            assert listed(**nonsense) == listed()


class TestTheEvidence:
    @pytest.mark.slow
    def test_it_is_all_on_one_page(self, desk, browser):
        desk.refund("30.00", email="ADA@example.com", locator="BEFORE")
        desk.refund("31.00", locator="OTHERS")
        flight = desk.cancelled_flight(number=777, cause="extraordinary")
        booking = desk.booking(
            flight, fare="300.00", party=2, email="ada@example.com", payment_reference="pi_42"
        )
        desk.goodwill(booking, "25.00")
        desk.wait(minutes=10)
        desk.write(booking, "My <b>wedding</b> was today.")
        refund = finance.assistant_request(desk, booking)

        page = words(browser.get(refund.get_absolute_url()))
        for fact in (
            "Why it needs Finance Over the $400.00 line for this booking.",
            "Asked $600.00 Owed by the records $600.00 They paid $600.00 Already returned $25.00",
            "Confirmed as owed in full",
            "Booking's total $625.00",
            "7 business days",
            "The assistant offered it, in a reply sent by reviewer.",
            "The original payment method (pi_42)",
            flight.code,
            "Cancelled",
            "cause: extraordinary",
            "My <b>wedding</b> was today.",
            "BEFORE",
        ):
            assert fact in page
        assert "OTHERS" not in page

    def test_an_amount_that_the_records_no_longer_bear_out_stands_out(self, desk, browser):
        flight = desk.cancelled_flight()
        refund = desk.refund(booking=desk.booking(flight, fare="500.00"))
        desk.change_flight(flight, status="scheduled")
        page = words(browser.get(refund.get_absolute_url()))
        assert "Asked $500.00 Owed by the records: differs $0.00" in page
        assert "Confirmed as owed in full" not in page

    def test_a_veto_and_a_rate_are_shown(self, desk, browser):
        finance.enter_rate("EUR", "1.10", desk.approver)
        refund = desk.refund("100.00", currency="EUR")
        finance.stop(refund, desk.lead)
        page = words(browser.get(refund.get_absolute_url()))
        assert "Vetoed by lead: “Looks odd.”" in page
        assert "In dollars $110.00, at 1 EUR = 1.1 USD" in page

    @pytest.mark.slow
    def test_recent_means_90_days(self, desk, browser):
        old = desk.refund(email="ada@example.com")
        refund = desk.goodwill(desk.booking(email="ada@example.com"), "500.00")
        assert list(browser.get(refund.get_absolute_url()).context["recent"]) == [old]
        desk.clock.shift(timedelta(days=90, seconds=1))
        assert not desk.browser(desk.approver).get(refund.get_absolute_url()).context["recent"]
