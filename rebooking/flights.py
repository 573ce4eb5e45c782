"""Flights, as the reservation system reports them."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from rebooking.airports import airport
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.locks import Space, lock
from rebooking.models import Flight

_REPORTED = (
    "destination",
    "departs",
    "arrives",
    "estimated_departs",
    "estimated_arrives",
    "status",
    "cause",
    "seats_free",
)


@dataclass(frozen=True, kw_only=True)
class FlightReport:
    carrier: str
    number: int
    origin: str
    destination: str
    departs: datetime
    arrives: datetime
    status: str = Flight.Status.SCHEDULED
    cause: str = ""
    seats_free: int = 0
    estimated_departs: datetime | None = None
    estimated_arrives: datetime | None = None

    def as_flight(self) -> Flight:
        """The unsaved flight. With no estimate of its own, arrival slips as much as departure."""
        origin, destination = airport(self.origin), airport(self.destination)
        departs = self.estimated_departs or self.departs
        arrives = self.estimated_arrives or self.arrives + (departs - self.departs)
        if origin == destination:
            raise Invalid("A flight's origin and destination must differ.")
        if self.arrives <= self.departs or arrives <= departs:
            raise Invalid("A flight must arrive after it departs.")
        return Flight(
            carrier=self.carrier.upper(),
            number=self.number,
            origin=origin.code,
            destination=destination.code,
            date=self.departs.astimezone(origin.zone).date(),
            departs=self.departs,
            arrives=self.arrives,
            estimated_departs=departs,
            estimated_arrives=arrives,
            status=self.status,
            cause=self.cause,
            seats_free=self.seats_free,
        )


@transaction.atomic
def save_report(report: FlightReport, *, actor: Actor) -> tuple[Flight, bool]:
    """Create or update the flight, and say whether it is new."""
    flight = report.as_flight()
    identity = {name: getattr(flight, name) for name in ("carrier", "number", "origin", "date")}
    lock(Space.NAME, f"flight {identity}")
    known = Flight.objects.filter(**identity).first()
    if known is None:
        flight.save()
        events.record("flight.added", flight, actor=actor, status=flight.status)
        return flight, True

    lock(Space.FLIGHT, known.pk)
    changed = [name for name in _REPORTED if getattr(known, name) != getattr(flight, name)]
    if not changed:
        return known, False
    flight.pk, flight.updated_at = known.pk, timezone.now()
    flight.changed_at = known.changed_at if changed == ["seats_free"] else flight.updated_at
    flight.save(update_fields=[*changed, "updated_at", "changed_at"])
    events.record("flight.changed", flight, actor=actor, status=flight.status, fields=changed)
    return flight, False
