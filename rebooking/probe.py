"""A made-up stranded passenger, for drills. Their transaction is always rolled back."""

import secrets
from datetime import timedelta

from django.utils import timezone

from rebooking import door
from rebooking.core.actors import DESK
from rebooking.core.money import Money
from rebooking.flights import FlightReport
from rebooking.models import Booking, Flight
from rebooking.reservations import BookingReport, ReportedSegment


def stranded_booking() -> Booking:
    departs = timezone.now() + timedelta(days=1)
    flight = FlightReport(
        carrier="-",
        number=0,
        origin="JFK",
        destination="BOS",
        departs=departs,
        arrives=departs + timedelta(hours=1),
        status=Flight.Status.CANCELLED,
    ).as_flight()
    flight.save()
    locator = f"-{secrets.token_hex(5)}"  # No real carrier or reference has a hyphen.
    report = BookingReport(
        locator=locator,
        email=f"drill{locator}@example.invalid",
        currency="USD",
        passengers=[("Made-up", "Probe")],
        segments=[ReportedSegment(flight, Money(1))],
    )
    return door.apply_report(report, actor=DESK)[0]
