"""Flights, as the reservation system reports them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from rebooking.bookings import feed
from rebooking.bookings.flight_matching import Identity, Question, Timetable, match
from rebooking.core import bulk, events, history
from rebooking.core.actors import Actor
from rebooking.core.airports import airport
from rebooking.core.errors import Invalid
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.models import Flight

MOST_SEATS = 100_000
SEATS = ("seats_free", "seats_premium", "seats_business", "seats_first")
MAX_DAYS_MOVED = 7

_TIMES = ("departs", "arrives", "estimated_departs", "estimated_arrives")
_NEWS = ("destination", *_TIMES, "status", "cause")
_REPORTED = (*_NEWS, *SEATS, "seats_counted", "announced_at")
_Times = tuple[datetime, datetime, datetime, datetime]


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
    original_date: date | None = None
    """The local day that it was first scheduled for, which says outright which flight is meant."""
    is_row: bool = False
    """A file's row has a cell for everything, so there even a new status or time keeps the rest."""
    is_history: bool = False
    """It comes from On-Time data, which never gives a delay as a new time of departure."""

    @property
    def local_departs(self) -> datetime:
        return self.departs.astimezone(airport(self.origin).zone)

    @property
    def departs_utc(self) -> datetime:
        # Python compares and subtracts two times in one zone by the wall clock.
        return self.departs.astimezone(UTC)

    @property
    def destination_code(self) -> str:
        return airport(self.destination).code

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
        if self.original_date and abs(self.original_date - self.identity[-1]).days > MAX_DAYS_MOVED:
            raise Invalid(f"original_date must be within {MAX_DAYS_MOVED} days of the departure.")

    def as_flight(self) -> Flight:
        """The unsaved flight, once the report has been checked."""
        self.check()
        return self.as_new_flight()

    def as_new_flight(self) -> Flight:
        """If it comes already disrupted, only the report can say when its passengers were told."""
        now, (carrier, number, origin, _) = timezone.now(), self.identity
        fields = self.as_fields(None)
        flight = bulk.new(
            Flight, carrier=carrier, number=number, origin=origin, **fields, updated_at=now
        )
        flight.counted_at = now if flight.seats_counted else None
        if flight.status != Flight.Status.SCHEDULED or flight.estimated_arrives != flight.arrives:
            flight.changed_at = now
        return flight

    def as_fields(self, known: Flight | None) -> dict[str, Any]:
        """The flight as it stands after this report."""
        status = self.status or (known.status if known else Flight.Status.SCHEDULED)
        times, cause = self._times(), self.cause
        if known and self._keeps_estimates(known, status):
            times = self._times_with_estimates_of(known)
        if known and cause is None and self._keeps_cause(known, status):
            cause = known.cause
        return {
            **dict(zip(_TIMES, times, strict=True)),
            **self._seats(known),
            "date": known.date if known else self.original_date or self.identity[-1],
            "destination": self.destination_code,
            "status": status,
            "cause": cause or "",
            "announced_at": self.announced_at or (known and known.announced_at),
        }

    def _times(self) -> _Times:
        """With no estimate of its own, arrival slips as much as departure."""
        departs, arrives = self.departs_utc, self.arrives.astimezone(UTC)
        leaves = (self.estimated_departs or departs).astimezone(UTC)
        lands = (self.estimated_arrives or arrives + (leaves - departs)).astimezone(UTC)
        return departs, arrives, leaves, lands

    def _keeps_cause(self, known: Flight, status: str) -> bool:
        """A flight that is back on schedule has nothing for a cause to explain."""
        return status == known.status or (self.is_row and status != Flight.Status.SCHEDULED)

    def _keeps_estimates(self, known: Flight, status: str) -> bool:
        if (known.estimated_departs, known.estimated_arrives) == (known.departs, known.arrives):
            return False
        same_schedule = self._times()[:2] == (known.departs, known.arrives)
        if not self.is_row:
            # To say "scheduled" with no estimate is to say that the flight is on time.
            is_on_time = self.status == Flight.Status.SCHEDULED
            return same_schedule and status == known.status and not is_on_time
        is_overtaken = not same_schedule and self.departs_utc >= known.estimated_departs
        return status in (known.status, Flight.Status.DELAYED) and not is_overtaken

    def _times_with_estimates_of(self, known: Flight) -> _Times:
        """The known estimates fill in for those left out, as far as they fit the ones given."""
        departs, arrives, leaves, lands = reported = self._times()
        if self.estimated_departs is None:
            leaves = known.estimated_departs
        if self.estimated_arrives is None and leaves == known.estimated_departs:
            lands = known.estimated_arrives + (arrives - departs) - (known.arrives - known.departs)
        shortest = timedelta(0) if self.estimated_arrives is None else (arrives - departs) / 2
        return (departs, arrives, leaves, lands) if lands - leaves > shortest else reported

    def _seats(self, known: Flight | None) -> dict[str, int]:
        seats = {name: getattr(known, name) for name in SEATS} if known else dict.fromkeys(SEATS, 0)
        if self.seats_free is None:
            return {**seats, "seats_counted": bool(known and known.seats_counted)}
        told = {name: count for name in SEATS[1:] if (count := getattr(self, name)) is not None}
        room = seats["seats_free"] = self.seats_free
        for name in told | dict.fromkeys(SEATS[1:]):  # The cabins that it counts come first.
            seats[name] = min(told.get(name, seats[name]), room)
            room -= seats[name]
        return {**seats, "seats_counted": True}


class Amendment(NamedTuple):
    flight: Flight
    was: dict[str, Any]
    """The fields that changed, with their old values."""


@dataclass
class Changes:
    """What some reports do to the desk's flights."""

    added: list[Flight] = field(default_factory=list)
    changed: list[Amendment] = field(default_factory=list)
    unchanged: list[Flight] = field(default_factory=list)
    matches: list[Flight | Question] = field(default_factory=list)
    """For each report in turn, its flight or the question that kept it out."""

    @property
    def flights(self) -> list[Flight]:
        return [*self.added, *(flight for flight, _ in self.changed), *self.unchanged]


def save_report(report: FlightReport, *, actor: Actor) -> tuple[Flight, bool]:
    """Create or update the flight, and say whether it is new."""
    report.check()
    changes = save_reports([report], actor=actor)
    return changes.flights[0], bool(changes.added)


@transaction.atomic
def save_reports(
    reports: Sequence[FlightReport],
    *,
    actor: Actor,
    taken: Collection[int] = (),
    skip_questions: bool = False,
) -> Changes:
    """Save checked reports, each of a different flight. `taken` is as for `match`."""
    _lock_names(report.identity[:3] for report in reports)
    changes = rehearse(reports, taken)
    for found in changes.matches:
        if isinstance(found, Question) and not skip_questions:
            raise found
    lock(Space.FLIGHT, *(flight.pk for flight, _ in changes.changed))

    recounted = {
        found.pk
        for report, found in zip(reports, changes.matches, strict=True)
        if report.seats_free is not None and isinstance(found, Flight) and found.pk
    }
    note_counted(flight.pk for flight in changes.unchanged if flight.pk in recounted)
    bulk.insert(changes.added)
    added = ((flight, {"status": flight.status}) for flight in changes.added)
    events.record_many("flight.added", added, actor=actor)
    changed = (
        (it, {"status": it.status, "fields": list(was), **history.former_name(was)})
        for it, was in changes.changed
    )
    events.record_many("flight.changed", changed, actor=actor)

    now = timezone.now()
    for flight, was in changes.changed:
        flight.updated_at = now
        flight.first_departs = flight.first_departs or was.get("departs")
        flight.counted_at = now if flight.pk in recounted else flight.counted_at
        flight.changed_at = flight.changed_at if was.keys().isdisjoint(_NEWS) else now
    names = {name for _, was in changes.changed for name in was}
    if "departs" in names:
        names.add("first_departs")
    stamps = ("updated_at", "changed_at", "counted_at")
    bulk.update((flight for flight, _ in changes.changed), [*names, *stamps])
    feed.hear(actor=actor)
    return changes


def note_counted(flight_ids: Iterable[int]) -> None:
    """Record that these flights' seats have just been reported, whether or not they changed."""
    for batch in bulk.batches(sorted(flight_ids)):
        Flight.objects.filter(bulk.Among(F("pk"), batch)).update(counted_at=timezone.now())


def uncounted() -> QuerySet[Flight]:
    """Flights that could take passengers, if the desk were told how many."""
    to_come = Flight.objects.filter(seats_counted=False, estimated_departs__gt=timezone.now())
    return to_come.exclude(status=Flight.Status.CANCELLED)


@transaction.atomic
def count_seats(seats: int, *, actor: Actor) -> int:
    """Give each of the `uncounted` flights so many free seats, and say how many there were."""
    actor.require(Role.ADMIN, Role.LEAD)
    wanted = set(uncounted().values_list("carrier", "number", "origin"))
    _lock_names(wanted)
    now = timezone.now()
    flights = [it for it in uncounted() if (it.carrier, it.number, it.origin) in wanted]
    for flight in flights:
        flight.seats_free, flight.seats_counted, flight.updated_at = seats, True, now
    bulk.update(flights, ["seats_free", "seats_counted", "updated_at"])
    note_counted(flight.pk for flight in flights)
    changed = ((each, {"status": each.status, "fields": ["seats_free"]}) for each in flights)
    events.record_many("flight.changed", changed, actor=actor)
    return len(flights)


def rehearse(reports: Sequence[FlightReport], taken: Collection[int] = ()) -> Changes:
    """What `save_reports` would answer now. It saves nothing."""
    changes = Changes(matches=match(reports, taken))
    for report, flight in zip(reports, changes.matches, strict=True):
        if isinstance(flight, Question):
            continue
        if flight.pk is None:
            changes.added.append(flight)
        elif was := _amend(flight, report):
            changes.changed.append(Amendment(flight, was))
        else:
            changes.unchanged.append(flight)
    return changes


def compare_at_same_time(reports: Sequence[FlightReport]) -> list[tuple[Flight | None, bool]]:
    """For each, the flight that leaves at the reported time, and whether the report is news.

    It is a quick first look, which saves nothing.
    """
    timetable = Timetable(report.identity for report in reports)
    found = zip(map(timetable.exact, reports), reports, strict=True)
    return [(flight, flight is None or _is_news(flight, report)) for flight, report in found]


def describe(flight: Identity) -> str:
    carrier, number, origin, day = flight
    return f"{carrier} {number} from {origin} on {day}"


def _lock_names(names: Iterable[tuple[str, int, str]]) -> None:
    """Lock a carrier's number at an origin for all days, since a report may mean another day's.

    Only the holder of its name writes a flight. Its own lock is for those who seat people.
    """
    lock(Space.NAME, *(f"flight {name}" for name in set(names)))


def _is_news(flight: Flight, report: FlightReport) -> bool:
    return not report.as_fields(flight).items() <= vars(flight).items()


def _amend(flight: Flight, report: FlightReport) -> dict[str, Any]:
    fields = report.as_fields(flight)
    # A row that was exported and then edited still has the time of the announcement before.
    cancels = fields["status"] == Flight.Status.CANCELLED
    untold = report.announced_at is None or (cancels and report.announced_at == flight.announced_at)
    if untold and _must_be_announced(flight, fields):
        fields["announced_at"] = timezone.now()
    was = {name: old for name in _REPORTED if (old := getattr(flight, name)) != fields[name]}
    for name in was:
        setattr(flight, name, fields[name])
    return was


def _must_be_announced(flight: Flight, fields: dict[str, Any]) -> bool:
    if fields["status"] == Flight.Status.CANCELLED:
        return not flight.is_cancelled
    return any(getattr(flight, name) != fields[name] for name in ("destination", *_TIMES))
