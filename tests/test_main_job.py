"""The whole path once, with the built-in engine. Each part has closer tests of its own."""

from approvals import door as money_door
from review.queue import claims
from tests.world import fresh


def test_a_stranded_passenger_is_rebooked_on_the_next_morning(desk):
    same_day, next_morning, later = (desk.flight(hours=hours) for hours in (26, 44, 46))
    booking = desk.booking()

    desk.write(booking, "my flight was cancelled, can you get me out the next morning?")
    desk.settle()
    [draft] = claims.in_order()
    assert [desk.seats_left(flight) for flight in (same_day, next_morning, later)] == [9, 8, 8]

    first, _ = desk.send(draft).offers.all()
    desk.accept(first)
    assert desk.flights_of(booking) == [next_morning]
    assert [desk.seats_left(flight) for flight in (next_morning, later)] == [8, 9]


def test_400_dollars_is_paid_by_itself_and_a_cent_more_waits_for_finance(desk):
    on_the_line, over = desk.refund("400.00"), desk.refund("400.01")

    desk.wait(minutes=10)
    assert (fresh(on_the_line).state, fresh(over).state) == ("paid", "awaiting_approval")

    money_door.approve(over, typed="400.01", seen=over.booking.revision, actor=desk.approver)
    desk.settle()
    assert fresh(over).state == "paid"
