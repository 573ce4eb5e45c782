"""Legal deadlines, and reminders of them."""

from datetime import datetime

import pytest

from approvals import watch
from rebooking.core.models import Alert
from tests.approvals import finance
from tests.world import START


def due(refund):
    return f"{refund.due_at.astimezone(refund.booking.zone):%d %b %H:%M}"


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
            watch.remind()
            watch.remind()
            return [alert.text.partition(" on TST100 ")[2] for alert in Alert.objects.all()]

        return after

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

    def test_money_that_is_approved_but_unpaid_is_still_watched(self, desk, external, after):
        finance.approve(desk.refund("500.00", locator="TST100"), desk.approver)
        assert after(days=1) == []
        assert len(after(days=30)) == 1

    @pytest.mark.parametrize("decide", [finance.approve, finance.reject])
    def test_a_settled_request_is_not_mentioned(self, desk, after, decide):
        decide(desk.refund("500.00"), desk.approver)
        assert after(days=30) == []
