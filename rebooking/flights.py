"""Flights, as the reservation system reports them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.airports import airport
from rebooking.confirming import feed
from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.models import Flight

MOST_SEATS = 100_000
SEATS = ("seats_free", "seats_premium", "seats_business", "seats_first")
IDENTITY = ("carrier", "number", "origin", "date")
Identity = tuple[str, int, str, date]
identity = attrgetter(*IDENTITY)

_TIMES = ("departs", "arrives", "estimated_departs", "estimated_arrives")
_NEWS = ("destination", *_TIMES, "status", "cause")
_REPORTED = (*_NEWS, *SEATS, "seats_counted", "announced_at")


@dataclass(frozen=True, kw_only=True)
class FlightReport:
    """Whatever is None was not mentioned, and stays as the desk knows it."""

    carrier: str
    number: int
    origin: str
    destination: str
    departs: datetime
    arrives: datetime
    status: str | None = None
    cause: str | None = None
    seats_free: int | None = None
    seats_premium: int | None = None
    seats_business: int | None = None
    seats_first: int | None = None
    estimated_departs: datetime | None = None
    estimated_arrives: datetime | None = None
    announced_at: datetime | None = None

    @cached_property
    def identity(self) -> Identity:
        origin = airport(self.origin)
        day = self.departs.astimezone(origin.zone).date()
        return self.carrier.upper(), self.number, origin.code, day

    def check(self) -> None:
        if airport(self.origin) is airport(self.destination):
            raise Invalid("A flight's origin and destination must differ.")
        departs, arrives, estimated_departs, estimated_arrives = self._times()
        if arrives <= departs or estimated_arrives <= estimated_departs:
            raise Invalid("A flight must arrive after it departs.")
        in_cabins = sum(filter(None, (self.seats_premium, self.seats_business, self.seats_first)))
        if in_cabins > (self.seats_free or 0):
            raise Invalid("The seats in higher cabins count among seats_free, so cannot exceed it.")

    def as_flight(self) -> Flight:
        """The unsaved flight."""
        self.check()
        return _new_flight(self)

    def as_fields(self, known: Flight | None) -> dict[str, Any]:
        """The flight as it stands after this report."""
        fields: dict[str, Any] = dict(zip(_TIMES, self._times(), strict=True))
        status = self.status or (known.status if known else Flight.Status.SCHEDULED)
        cause = self.cause
        if known and status == known.status:
            cause = known.cause if cause is None else cause
            if self._leaves_estimates_of(known):
                fields.update((name, getattr(known, name)) for name in _TIMES)
        return {
            **fields,
            **self._seats(known),
            "destination": airport(self.destination).code,
            "status": status,
            "cause": cause or "",
            "announced_at": self.announced_at or (known and known.announced_at),
        }

    def _times(self) -> tuple[datetime, datetime, datetime, datetime]:
        """With no estimate of its own, arrival slips as much as departure."""
        # In UTC, because Python compares and subtracts two times in one zone by the wall clock.
        departs, arrives = self.departs.astimezone(UTC), self.arrives.astimezone(UTC)
        leaves = (self.estimated_departs or departs).astimezone(UTC)
        lands = (self.estimated_arrives or arrives + (leaves - departs)).astimezone(UTC)
        return departs, arrives, leaves, lands

    def _leaves_estimates_of(self, known: Flight) -> bool:
        """To say "scheduled" with no estimate is to say that the flight is on time."""
        silent = self.estimated_departs is None and self.estimated_arrives is None
        same_schedule = self._times()[:2] == (known.departs, known.arrives)
        return silent and same_schedule and self.status != Flight.Status.SCHEDULED

    def _seats(self, known: Flight | None) -> dict[str, int]:
        seats = {name: getattr(known, name, 0) for name in SEATS}
        if self.seats_free is None:
            return {**seats, "seats_counted": bool(known and known.seats_counted)}
        told = {name: count for name in SEATS[1:] if (count := getattr(self, name)) is not None}
        room = self.seats_free - sum(told.values())
        for name in SEATS[1:]:
            if name not in told:
                seats[name] = min(seats[name], room)
                room -= seats[name]
        return {**seats, **told, "seats_free": self.seats_free, "seats_counted": True}


@dataclass
class Changes:
    """What some reports do to the desk's flights."""

    added: list[Flight] = field(default_factory=list)
    changed: list[tuple[Flight, list[str]]] = field(default_factory=list)
    unchanged: list[Flight] = field(default_factory=list)

    @property
    def flights(self) -> list[Flight]:
        return [*self.added, *(flight for flight, _ in self.changed), *self.unchanged]


def save_report(report: FlightReport, *, actor: Actor) -> tuple[Flight, bool]:
    """Create or update the flight, and say whether it is new."""
    report.check()
    changes = save_reports([report], actor=actor)
    return changes.flights[0], bool(changes.added)


@transaction.atomic
def save_reports(reports: Sequence[FlightReport], *, actor: Actor) -> Changes:
    """Save checked reports, each of a different flight."""
    _lock_names(report.identity for report in reports)
    changes = rehearse(reports)
    lock(Space.FLIGHT, *(flight.pk for flight, _ in changes.changed))

    bulk.insert(changes.added)
    added = ((flight, {"status": flight.status}) for flight in changes.added)
    events.record_many("flight.added", added, actor=actor)
    changed = ((each, {"status": each.status, "fields": names}) for each, names in changes.changed)
    events.record_many("flight.changed", changed, actor=actor)

    now = timezone.now()
    for flight, names in changes.changed:
        flight.updated_at = now
        flight.changed_at = flight.changed_at if set(names).isdisjoint(_NEWS) else now
    names = list({name for _, each in changes.changed for name in each})
    bulk.update((flight for flight, _ in changes.changed), [*names, "updated_at", "changed_at"])
    feed.hear(actor=actor)
    return changes


def uncounted() -> QuerySet[Flight]:
    """Flights that could take passengers, if the desk were told how many."""
    to_come = Flight.objects.filter(seats_counted=False, estimated_departs__gt=timezone.now())
    return to_come.exclude(status=Flight.Status.CANCELLED)


@transaction.atomic
def count_seats(seats: int, *, actor: Actor) -> int:
    """Give each of the `uncounted` flights so many free seats, and say how many there were."""
    actor.require(Role.ADMIN, Role.LEAD)
    wanted = set(uncounted().values_list(*IDENTITY))
    _lock_names(wanted)
    now, flights = timezone.now(), [each for each in uncounted() if identity(each) in wanted]
    for flight in flights:
        flight.seats_free, flight.seats_counted, flight.updated_at = seats, True, now
    bulk.update(flights, ["seats_free", "seats_counted", "updated_at"])
    changed = ((each, {"status": each.status, "fields": ["seats_free"]}) for each in flights)
    events.record_many("flight.changed", changed, actor=actor)
    return len(flights)


def rehearse(reports: Sequence[FlightReport]) -> Changes:
    """What `save_reports` would answer now. It saves nothing."""
    identities = [report.identity for report in reports]
    known, changes = find(identities), Changes()
    for report, key in zip(reports, identities, strict=True):
        if (flight := known.get(key)) is None:
            changes.added.append(_new_flight(report))
        elif names := _amend(flight, report):
            changes.changed.append((flight, names))
        else:
            changes.unchanged.append(flight)
    return changes


def find(identities: Iterable[Identity], *only: str) -> dict[Identity, Flight]:
    """If fields are named, only those and the identity are read."""
    only = only and ("id", *IDENTITY, *only)
    found = {}
    # Sorted, a batch names few carriers and numbers, so little is read that was not asked for.
    for batch in bulk.batches(sorted(set(identities)), 2_000):
        carriers, numbers, _, days = map(set, zip(*batch, strict=True))
        near = Flight.objects.filter(
            carrier__in=carriers,
            number__in=numbers,
            date__range=(min(days), max(days)),
        )
        wanted, read = set(batch), bulk.load(near, *only)
        found.update({key: flight for flight in read if (key := identity(flight)) in wanted})
    return found


def describe(flight: Identity) -> str:
    carrier, number, origin, day = flight
    return f"{carrier} {number} from {origin} on {day}"


def _lock_names(identities: Iterable[Identity]) -> None:
    """Only the holder of its name writes a flight. Its own lock is for those who seat people."""
    lock(Space.NAME, *(f"flight {each}" for each in identities))


def _new_flight(report: FlightReport) -> Flight:
    """If it comes already disrupted, only the report can say when its passengers were told."""
    now, named = timezone.now(), dict(zip(IDENTITY, report.identity, strict=True))
    flight = bulk.new(Flight, **named, **report.as_fields(None), updated_at=now)
    if flight.status != Flight.Status.SCHEDULED or flight.estimated_arrives != flight.arrives:
        flight.changed_at = now
    return flight


def _amend(flight: Flight, report: FlightReport) -> list[str]:
    fields = report.as_fields(flight)
    # A row that was exported and then edited still has the time of the announcement before.
    cancels = fields["status"] == Flight.Status.CANCELLED
    untold = report.announced_at is None or (cancels and report.announced_at == flight.announced_at)
    if untold and _must_be_announced(flight, fields):
        fields["announced_at"] = timezone.now()
    names = [name for name in _REPORTED if getattr(flight, name) != fields[name]]
    for name in names:
        setattr(flight, name, fields[name])
    return names


def _must_be_announced(flight: Flight, fields: dict[str, Any]) -> bool:
    if fields["status"] == Flight.Status.CANCELLED:
        return not flight.is_cancelled
    return any(getattr(flight, name) != fields[name] for name in ("destination", *_TIMES))
