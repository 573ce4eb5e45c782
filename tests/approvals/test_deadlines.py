"""Legal deadlines, and reminders of them."""

from datetime import datetime

import pytest

from approvals import alerts
from rebooking import entitlements
from rebooking.core.actors import PASSENGER
from rebooking.core.models import Alert
from rebooking.core.money import Money
from rebooking.offers import money_offers, showing
from tests.approvals import finance
from tests.rebooking.entitlements.helpers import delay, in_europe, on, report, rights, shown
from tests.world import START


def due(refund):
    return f"{refund.due_at.astimezone(refund.booking.zone):%d %b %H:%M}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "method", "asked", "by"),
    [
        ("EWR-FLL", "credit_card", "2027-03-01T17:00Z", "10 Mar"),
        ("EWR-FLL", "", "2027-03-01T17:00Z", "10 Mar"),
        ("EWR-FLL", "credit_card", "2027-03-02T04:00Z", "10 Mar"),  # Still the 1st in Newark.
        ("EWR-FLL", "credit_card", "2027-02-08T17:00Z", "18 Feb"),  # Washington's Birthday.
        ("EWR-FLL", "credit_card", "2027-07-01T17:00Z", "13 Jul"),  # 4 July, kept on the 5th.
        ("EWR-FLL", "debit_card", "2027-03-01T17:00Z", "21 Mar"),
        ("EWR-FLL", "other", "2027-03-01T17:00Z", "21 Mar"),
        ("LHR-CDG", "debit_card", "2027-03-01T17:00Z", "08 Mar"),
        ("LHR-JFK", "credit_card", "2027-03-01T17:00Z", "08 Mar"),
        ("JFK-LHR", "credit_card", "2027-03-01T17:00Z", "10 Mar"),  # A US carrier, so no UK261.
        ("YYZ-YVR", "credit_card", "2027-03-01T17:00Z", "31 Mar"),
        ("NRT-SYD", "credit_card", "2027-03-01T07:00Z", "08 Mar"),
    ],
)
def test_a_refund_is_due_by_the_earliest_rule_that_could_apply(desk, route, method, asked, by):
    asked = datetime.fromisoformat(asked)
    desk.clock.move_to(asked)
    flight = desk.cancelled_flight(route=route, hours=(asked - START).days * 24 + 48)
    assert due(desk.refund(booking=desk.booking(flight, payment_method=method))) == f"{by} 23:59"


def test_goodwill_has_only_the_desks_own_target(desk):
    refund = desk.goodwill(desk.booking(), "10.00")
    assert (due(refund), refund.due_rule) == ("09 Mar 23:59", "30 days: the desk's own target")


@pytest.mark.slow
@pytest.mark.parametrize(("ended_by", "by"), [("Finance", "17 Feb"), ("the passenger", "19 Feb")])
def test_asking_again_restarts_the_clock_only_after_a_withdrawal(desk, ended_by, by):
    first = desk.refund("500.00")
    if ended_by == "Finance":
        finance.reject(first, desk.approver)
    else:
        finance.withdraw(first)
    desk.wait(days=2)
    assert due(desk.refund(booking=first.booking)) == f"{by} 23:59"


class TestReminders:
    @pytest.fixture
    def after(self, desk):
        def after(**length):
            desk.wait(**length)
            Alert.objects.all().delete()
            alerts.remind_of_deadlines()
            alerts.remind_of_deadlines()
            return [alert.text.partition(" on TST100 ")[2] for alert in Alert.objects.all()]

        return after

    @pytest.mark.slow
    def test_each_stage_is_mentioned_once(self, desk, after):
        desk.refund("500.00", locator="TST100")
        assert after(hours=3, minutes=59) == []
        [ageing] = after(minutes=1)
        assert after(days=8) == []
        [nearly] = after(hours=8)
        assert after(hours=47) == []
        [overdue] = after(hours=1)
        assert after(days=9) == []
        assert ageing.startswith("is still waiting")
        assert nearly.startswith("is due Wed 17 Feb")
        assert overdue.startswith("is overdue")

    @pytest.mark.slow
    def test_money_that_is_approved_but_unpaid_is_still_watched(self, desk, external, after):
        finance.approve(desk.refund("500.00", locator="TST100"), desk.approver)
        assert after(days=1) == []
        assert len(after(days=30)) == 1

    @pytest.mark.slow
    @pytest.mark.parametrize("decide", [finance.approve, finance.reject_as_not_owed])
    def test_a_settled_request_is_not_mentioned(self, desk, after, decide):
        decide(desk.refund("500.00"), desk.approver)
        assert after(days=30) == []


class TestWhatADeadlineRunsFrom:
    def claim(self, desk, booking):
        return desk.accept(*shown(money_offers.offer_compensation, booking)).refund_request

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("route", "by", "rule"),
        [
            ("EWR-FLL", "08 Feb 13:00", "24 hours"),
            ("YYZ-YVR", "09 Feb 13:00", "48 hours"),
            ("AMS-BCN", "07 Feb 23:59", "The same day"),
        ],
    )
    def test_denied_boarding_from_the_flight(self, desk, route, by, rule):
        old, new = desk.flight(route=route, hours=1), desk.flight(route=route, hours=6)
        booking = desk.booking(old, segments=[on(old, "50", denied_boarding=True)])
        desk.accept(*desk.show(booking, flights=[new]))
        desk.wait(days=6)
        request = self.claim(desk, booking)
        assert (due(request), request.due_rule.partition(":")[0]) == (by, rule)

    def test_also_when_staff_named_the_sum(self, desk):
        flight = desk.flight(hours=1)
        booking = desk.booking(flight, segments=[on(flight, "0", denied_boarding=True)])
        desk.wait(days=6)
        key = rights(booking).questions[0].key
        entitlements.settle(booking, key, Money(300_00), note="Lowest fare.", actor=desk.lead)
        assert due(self.claim(desk, booking)) == "08 Feb 13:00"

    def test_a_lower_cabin_from_the_flight(self, desk):
        old, new = (desk.flight(route="AMS-BCN", hours=1) for _ in range(2))
        booking = desk.booking(old, segments=[on(old, cabin="business")])
        report(desk, booking, on(old, state="moved"), on(new, flown=True))
        desk.wait(days=6)
        assert due(self.claim(desk, booking)) == "14 Feb 23:59"

    def test_canadian_compensation_from_the_claim(self, desk):
        booking = desk.booking(flight := desk.flight(route="YYZ-YVR", hours=1), flown=True)
        delay(desk, flight, 200, cause="carrier")
        desk.wait(days=6)
        assert due(self.claim(desk, booking)) == "15 Mar 23:59"

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("offered", "by"),
        [("nothing", "17 Feb"), ("declined", "19 Feb"), ("left", "22 Feb"), ("open", "23 Feb")],
    )
    def test_a_us_refund_from_the_end_of_what_was_on_offer(self, desk, offered, by):
        booking = desk.booking()
        flight = desk.flight(hours=72 if offered == "left" else 200)
        cards = [] if offered == "nothing" else desk.show(booking, flights=[flight])
        desk.wait(days=2)
        if offered == "declined":
            showing.decline(*cards, actor=PASSENGER)
        desk.wait(days=2)
        assert due(desk.refund(booking=booking)) == f"{by} 23:59"

    def test_a_european_refund_from_the_choice(self, desk):
        booking = in_europe(desk)
        desk.wait(days=4)
        assert due(desk.refund(booking=booking)) == "18 Feb 23:59"
