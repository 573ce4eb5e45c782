from datetime import timedelta

from django.db import transaction

from rebooking import entitlements
from rebooking.bookings.reports import ReportedSegment
from rebooking.core.actors import PASSENGER
from rebooking.core.money import Money
from rebooking.models import Booking
from rebooking.offers import showing
from tests.world import fresh


def in_europe(desk, cause="carrier", route="AMS-BCN", **booking):
    """A booking on a cancelled flight that is worth €250 a head."""
    flight = desk.cancelled_flight(route=route, carrier="KL", cause=cause)
    return desk.booking(flight, **{"fare": "140.00", "currency": "EUR", **booking})


def delay(desk, flight, minutes, **fields):
    estimate = flight.departs + timedelta(minutes=minutes)
    desk.change_flight(flight, status="delayed", estimated_departs=estimate, **fields)


def on(flight, fare="212.50", currency="USD", **facts):
    return ReportedSegment(flight, Money.parse(fare, currency), **facts)


def report(desk, booking, *segments, **facts):
    """The airline's update. With no segments, it repeats those that the booking has."""
    booking = fresh(booking)
    same = [ReportedSegment(segment.flight, segment.fare) for segment in booking.segments.all()]
    return desk.booking(
        same[0].flight,
        locator=booking.locator,
        currency=booking.currency,
        party=booking.passengers.count(),
        segments=list(segments) or same,
        **facts,
    )


@transaction.atomic
def shown(make, booking):
    booking = Booking.lock(booking.pk)
    made = make(booking, actor=PASSENGER)
    return showing.show(booking, made if isinstance(made, list) else [made], actor=PASSENGER)


def rights(booking):
    return entitlements.of_booking(fresh(booking))


def compensation(booking):
    return [str(debt.amount) for debt in rights(booking).compensation]
