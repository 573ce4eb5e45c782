"""A passenger never ends up with both the seat and its refund, or with neither."""

from datetime import timedelta

import pytest

from rebooking.core.errors import Refusal, Stale
from tests.approvals import finance
from tests.approvals.finance import payout_states, segment_states, standing
from tests.world import START, fresh


@pytest.fixture
def late_flight(desk):
    """Due an hour after START, and now leaving four hours later than that."""
    return desk.flight(hours=1, status="delayed", estimated_departs=START + timedelta(hours=5))


def test_flights_are_frozen_while_a_refund_waits_and_given_up_when_payment_starts(desk, external):
    refund = desk.refund()
    assert segment_states(refund) == ["frozen"]
    desk.wait(minutes=10)
    assert (standing(refund), segment_states(refund)) == ("paying", ["given_up"])


@pytest.mark.parametrize("asked_for", [{"refund": True}, {"flights": "another"}])
def test_frozen_flights_can_be_neither_changed_nor_refunded_again(desk, asked_for):
    refund = desk.refund()
    asked_for = {"flights": [desk.flight()]} if "flights" in asked_for else asked_for
    with pytest.raises(Refusal):
        desk.show(refund.booking, **asked_for)


@pytest.mark.parametrize("order", [list, reversed])
def test_taking_the_seat_or_the_refund_withdraws_the_other(desk, order):
    offers = desk.show(desk.booking(), flights=[desk.flight()], refund=True)
    taken, other = order([desk.token(offer) for offer in offers])
    desk.redeem(taken)
    with pytest.raises(Stale):
        desk.redeem(other)


@pytest.mark.slow
@pytest.mark.parametrize("fare", ["100.00", "500.00"])
def test_withdrawing_restores_the_flights_and_pays_nothing(desk, fare):
    refund = desk.refund(fare)
    finance.withdraw(refund)
    finance.withdraw(refund)
    desk.wait(hours=1)
    assert (fresh(refund).state, segment_states(refund)) == ("withdrawn", ["active"])
    assert payout_states(refund) == []


def test_rejecting_restores_the_flights_and_gives_the_passenger_to_staff(desk):
    refund = desk.refund("500.00")
    finance.reject(refund, desk.approver)
    assert segment_states(refund) == ["active"]
    assert desk.conversation(refund.booking).handovers.last().reason == "refund_rejected"


def test_a_refund_cannot_be_withdrawn_once_payment_has_started(desk, external):
    refund = desk.refund()
    desk.wait(minutes=10)
    with pytest.raises(Stale):
        finance.withdraw(refund)


def test_goodwill_leaves_the_flights_alone(desk):
    booking = desk.booking()
    goodwill = desk.goodwill(booking, "25.00")
    desk.wait(minutes=10)
    assert standing(goodwill) == "paid"
    assert [segment.state for segment in booking.segments.all()] == ["active"]


def test_a_flight_that_left_during_the_window_may_have_been_flown(desk, late_flight):
    desk.policy(refund_veto_window="6h")
    refund = desk.refund(booking=desk.booking(late_flight))
    desk.wait(hours=6)
    assert standing(refund) == "awaiting_approval may_have_flown"


@pytest.mark.slow
def test_a_flight_that_left_after_the_approval_needs_another(desk, external, late_flight):
    refund = desk.refund(booking=desk.booking(late_flight, fare="500.00"))
    finance.approve(refund, desk.approver)
    desk.wait(hours=6)
    assert not finance.let_go(refund.payouts.last())

    finance.approve(refund, desk.approver)
    assert finance.let_go(refund.payouts.last())


def test_a_reinstated_flight_is_not_refunded_automatically(desk):
    flight = desk.cancelled_flight()
    refund = desk.refund(booking=desk.booking(flight))
    desk.change_flight(flight, status="scheduled")
    desk.wait(minutes=10)
    assert standing(refund) == "awaiting_approval no_longer_broken"


@pytest.mark.slow
@pytest.mark.parametrize("news", ["flown", "moved to another flight"])
def test_no_approver_can_refund_a_passenger_who_has_the_seat(desk, late_flight, news):
    refund = desk.refund(booking=desk.booking(late_flight))
    now_on = late_flight if news == "flown" else desk.flight()
    desk.booking(now_on, locator=refund.booking.locator, flown=news == "flown")

    with pytest.raises(Refusal, match="cannot be paid"):
        finance.approve(refund, desk.approver)


@pytest.mark.slow
def test_a_seat_that_the_desk_gave_out_is_free_again_once_it_is_refunded(desk):
    booking, second = desk.booking(), desk.flight(seats=1)
    desk.accept(*desk.show(booking, flights=[second]))
    late = second.departs + timedelta(hours=4)
    desk.change_flight(second, status="delayed", estimated_departs=late)
    desk.refund(booking=booking)
    assert desk.seats_left(second) == 0

    desk.wait(minutes=10)
    assert desk.seats_left(second) == 1
