"""A made-up stranded passenger, for drills. Their transaction is always rolled back."""

import secrets
from datetime import timedelta

from django.utils import timezone

from rebooking.bookings.flights import FlightReport
from rebooking.bookings.reports import BookingReport, ReportedSegment
from rebooking.core.actors import DESK
from rebooking.core.money import Money
from rebooking.door import acceptance
from rebooking.models import Booking, Flight

A_CENT = Money(1)


def made_up_flight(number: int = 0, status: str = Flight.Status.CANCELLED) -> Flight:
    departs = timezone.now() + timedelta(days=1, hours=number)
    flight = FlightReport(
        carrier="-",  # No real carrier is.
        number=number,
        origin="JFK",
        destination="BOS",
        departs=departs,
        arrives=departs + timedelta(hours=1),
        status=status,
        seats_free=9,
    ).as_flight()
    flight.save()
    return flight


def stranded_booking(
    fare: Money = A_CENT,
    *,
    party: int = 1,
    name: tuple[str, str] = ("Made-up", "Probe"),
    flight: Flight | None = None,
) -> Booking:
    locator = f"Q{secrets.token_hex(5).upper()}"  # Longer than any real reference.
    first_name, last_name = name
    report = BookingReport(
        locator=locator,
        email=f"drill-{locator.lower()}@example.invalid",
        currency=fare.currency,
        passengers=[(first_name + "x" * number, last_name) for number in range(party)],
        segments=[ReportedSegment(flight or made_up_flight(), fare)],
    )
    return acceptance.apply_report(report, actor=DESK)[0]
