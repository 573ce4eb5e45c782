"""Assessing once for all the bookings that are alike."""

from datetime import timedelta
from unittest.mock import patch

import pytest

from rebooking.entitlements import assessing
from rebooking.entitlements.records import Records
from rebooking.entitlements.unclaimed import Assessor
from rebooking.models import Booking


@pytest.mark.slow
def test_shared_answers_are_those_that_each_booking_gets_alone(desk):
    home = desk.flight(hours=90, route="FLL-EWR")
    stormy = desk.cancelled_flight(cause="weather")
    abroad = desk.cancelled_flight(hours=1, route="AMS-JFK", carrier="KL", cause="carrier")
    full = desk.flight(route="EWR-SFO")
    for fare in ("100.00", "250.00"):
        desk.booking(stormy, fare=fare)
        desk.booking(stormy, home, fare=fare, party=2)
        desk.booking(abroad, fare=fare)
        desk.booking(full, fare=fare).segments.update(denied_boarding=True)
    desk.change_flight(full, estimated_departs=full.departs + timedelta(minutes=20))
    desk.booking(abroad, fare="0.00")
    desk.booking(abroad, party=3)
    desk.booking(stormy, currency="EUR")
    desk.booking(stormy, paid_through_agency=True)
    desk.refund(booking=desk.booking(stormy))
    desk.show(desk.booking(abroad), flights=[desk.flight(hours=2, route="AMS-JFK", carrier="KL")])

    for hours in (0, 12):
        desk.clock.shift(timedelta(hours=hours))
        records, assessor = Records(Booking.objects.order_by("pk")), Assessor()
        bookings = records.bookings.values()
        with patch.object(assessing, "assess", wraps=assessing.assess) as assess:
            shared = [assessor.unclaimed(booking, records) for booking in bookings]
        assert shared == [Assessor().unclaimed(booking, records) for booking in bookings]
        assert assess.call_count == len(bookings) - 3
    assert {one.head for found in shared for one in found.sums} >= {"refund", "compensation"}
