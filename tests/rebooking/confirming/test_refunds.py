"""A fare is paid back only once the reservation system has taken its flights back."""

import pytest

from approvals import payouts
from approvals.accounting import audit
from rebooking.bookings.reports import ReportedSegment
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.door import confirmations
from rebooking.models import Confirmation
from tests.approvals import finance
from tests.rebooking.confirming.helpers import last_handover, page, say
from tests.world import AIRLINE, fresh


def due(desk):
    """A refund whose veto window has passed, and what it asked of the reservation system."""
    refund = desk.refund()
    desk.wait(minutes=10, seconds=1)
    return fresh(refund), refund.offer.confirmations.get()


def test_it_is_asked_once_it_cannot_be_withdrawn_and_paid_once_confirmed(connected):
    desk = connected
    finance.withdraw(desk.refund())
    goodwill = desk.goodwill(desk.booking(), "20.00")
    assert not Confirmation.objects.exists()
    refund, change = due(desk)

    assert (refund.payouts.get().state, fresh(goodwill).state) == ("cleared", "paid")
    assert "We are confirming this" in page(desk, refund.booking)
    desk.wait(minutes=6)
    assert last_handover(refund.booking).reason == "change_unanswered"
    confirmations.record(change, "confirmed", actor=desk.lead)
    desk.settle()
    assert (fresh(refund).state, desk.flights_of(refund.booking)) == ("paid", [])
    assert list(audit.problems()) == []


@pytest.mark.slow
def test_a_refusal_goes_to_finance_who_may_ask_again_or_give_the_flights_back(connected):
    desk = connected
    refund, change = due(desk)
    say(change, "refused", "Coupon 1 was used.")
    assert (fresh(refund).state, fresh(refund).reasons) == ("awaiting_approval", ["not_confirmed"])
    assert Event.objects.filter(kind="flights.frozen").count() == 2
    assert "Coupon 1 was used." in desk.browser(desk.approver).get(refund.get_absolute_url()).text

    finance.approve(fresh(refund), desk.approver)
    desk.settle()
    assert fresh(refund).state == "paying"
    say(refund.offer.confirmations.get(state="confirming"), "refused")
    finance.reject(fresh(refund), desk.approver)
    assert [segment.state for segment in refund.booking.current_segments()] == ["active"]
    assert list(audit.problems()) == []


@pytest.mark.slow
@pytest.mark.parametrize("result", ["confirmed", "refused"])
def test_a_recall_gives_no_flights_back_that_the_airline_may_have_taken(connected, result):
    desk = connected
    refund, change = due(desk)
    desk.policy(kill_switch="on")
    desk.settle()
    assert fresh(refund).state == "awaiting_approval"
    with pytest.raises(Stale):
        finance.withdraw(refund)
    with pytest.raises(Refusal, match="stays owed"):
        finance.reject(fresh(refund), desk.approver)

    say(change, result)
    assert fresh(refund).can_be_withdrawn == (result == "refused")
    assert len(desk.flights_of(refund.booking)) == (result == "refused")
    assert list(audit.problems()) == []


@pytest.mark.slow
def test_rejecting_what_cannot_be_paid_withdraws_the_question(connected):
    desk = connected
    refund, change = due(desk)
    flight = refund.offer.segments.get().flight
    desk.booking(flight, locator=refund.booking.locator, charged_back=True)
    finance.reject(fresh(refund), desk.approver)
    assert (fresh(change).state, desk.flights_of(refund.booking)) == ("withdrawn", [flight])


@pytest.mark.slow
@pytest.mark.parametrize("says_so", [True, False])
def test_a_passenger_whom_the_airline_moves_meanwhile_is_not_also_refunded(connected, says_so):
    desk, other = connected, connected.flight(hours=30)
    refund, change = due(desk)
    moved = ReportedSegment(refund.offer.segments.get().flight, refund.amount, state="moved")
    segments = [moved] * says_so + [ReportedSegment(other, Money(0) if says_so else refund.amount)]

    desk.booking(locator=refund.booking.locator, segments=segments)
    say(change, "confirmed")  # From a part of their system that has not heard.

    assert fresh(change).state == "withdrawn"
    with pytest.raises(Refusal, match="replaced by another flight"):
        finance.approve(fresh(refund), desk.approver)
    finance.reject(fresh(refund), desk.approver)
    assert desk.flights_of(refund.booking) == [other]
    assert list(audit.problems()) == []


@pytest.mark.slow
def test_an_update_that_only_drops_its_flights_leaves_it_waiting(connected):
    refund, change = due(connected)
    connected.booking(locator=refund.booking.locator, segments=[])
    say(change, "confirmed")
    connected.settle()
    assert fresh(refund).state == "paid"


@pytest.mark.slow
def test_flights_that_the_airline_had_dropped_are_asked_about_too_and_once(connected):
    desk, refund = connected, connected.refund()
    for email in ("first@example.com", "second@example.com"):  # Each sends it to Finance.
        desk.booking(locator=refund.booking.locator, segments=[], email=email)
        finance.approve(fresh(refund), desk.approver)
        desk.settle()
        assert fresh(refund).state == "paying"

    say(refund.offer.confirmations.get(), "confirmed")
    desk.settle()
    assert fresh(refund).state == "paid"
    assert list(audit.problems()) == []


@pytest.mark.slow
def test_dropped_flights_are_asked_about_again_after_a_refusal_and_stay_dropped(connected):
    desk, refund = connected, connected.refund()
    desk.booking(locator=refund.booking.locator, segments=[])
    for _ in range(2):
        finance.approve(fresh(refund), desk.approver)
        say(refund.offer.confirmations.get(state="confirming"), "refused")
    finance.reject(fresh(refund), desk.approver)
    assert [asked.state for asked in refund.offer.confirmations.all()] == ["refused", "refused"]
    assert finance.segment_states(refund) == ["removed"]


def test_a_retry_does_not_ask_about_flights_given_up_before_it_was_connected(desk, monkeypatch):
    refund, finance.Bank().open(monkeypatch).declines = desk.refund(), True
    desk.wait(minutes=10)
    desk.policy(confirm_changes="on")
    finance.retry(refund, desk.approver)
    assert not refund.offer.confirmations.exists()


@pytest.mark.slow
def test_a_retry_does_not_ask_again_for_flights_that_are_given_up(connected, monkeypatch):
    bank = finance.Bank().open(monkeypatch)
    (refund, change), bank.declines = due(connected), True
    say(change, "confirmed")
    connected.settle()
    finance.retry(refund, connected.approver)
    assert refund.offer.confirmations.get() == change


@pytest.mark.slow
def test_the_airlines_own_system_collects_past_those_that_wait(connected, settings):
    settings.DESK_PAYMENTS = "external"
    (first, disputed), (second, change) = due(connected), due(connected)
    say(change, "confirmed")
    assert [payout.request for payout in payouts.collect(most=1, actor=AIRLINE)] == [second]

    say(disputed, "confirmed")
    say(disputed, "refused")
    assert (payouts.collect(actor=AIRLINE), fresh(first).state) == ([], "awaiting_approval")
