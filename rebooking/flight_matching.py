"""Deciding which of the desk's flights a report or a booking means.

A flight keeps the `date` that it was first scheduled for, even when it is retimed to another day.
So the day of departure alone does not name it: 00:45 on Tuesday may be Monday's 23:30, running
late, while Tuesday has a 23:30 of its own. What the times do not settle becomes a `Question`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING

from django.db.models import Q

from rebooking.core import bulk, times
from rebooking.core.errors import Refusal
from rebooking.models import Flight

if TYPE_CHECKING:
    from rebooking.flights import FlightReport

Identity = tuple[str, int, str, date]
"""A carrier, a number, an origin and a local day."""

DAY = timedelta(days=1)
CERTAIN_WITHIN = timedelta(hours=6)
"""No timetable has one number leave one airport on two days with so little time between."""
MAX_ADVANCE = timedelta(hours=12)
MAX_POSTPONEMENT = timedelta(hours=18)
"""Moved further than these, a flight looks like its neighbour in a daily timetable."""

_ALWAYS_READ = ("id", "carrier", "number", "origin", "date", "departs")


class Question(Refusal):
    """A report that could mean more than one flight. Its `original_date` would settle it."""

    code = "ambiguous_flight"

    def __init__(self, doubt: str, choices: dict[date, str]) -> None:
        self.doubt, self.choices = doubt, dict(sorted(choices.items()))
        answers = ", or ".join(f"{day} if it is {what}" for day, what in self.choices.items())
        super().__init__(f"{doubt} Give its original_date: {answers}.")


_Choice = Flight | Question | None
"""None is a flight that the desk does not have."""


class Timetable:
    """The desk's flights on and beside some days, by first scheduled day and by day of leaving."""

    def __init__(self, identities: Iterable[Identity], *only: str) -> None:
        """If fields are named, only those, the identity and `departs` are read."""
        self._by_day: dict[Identity, list[Flight]] = defaultdict(list)
        fields = only and tuple(dict.fromkeys((*_ALWAYS_READ, *only)))
        for flight in {flight.id: flight for flight in _load(identities, fields)}.values():
            self.add(flight)

    def add(self, flight: Flight) -> None:
        for day in {flight.date, flight.departure_day}:
            self._by_day[flight.carrier, flight.number, flight.origin, day].append(flight)

    def named(self, identity: Identity) -> list[Flight]:
        """The flights that leave on that day or were first scheduled to, the likeliest first."""
        found, day = self._by_day.get(identity, []), identity[-1]
        if len(found) < 2:
            return found
        return sorted(found, key=lambda flight: (flight.departure_day != day, flight.date != day))

    def exact(self, report: "FlightReport") -> Flight | None:
        """The flight that leaves at the very time that is reported."""
        for flight in self.named(report.identity):
            if flight.departs == report.departs_utc and report.original_date in (None, flight.date):
                return flight
        return None

    def around(self, identity: Identity) -> list[Flight]:
        carrier, number, origin, day = identity
        found: dict[int, Flight] = {}
        for near in (day - DAY, day, day + DAY):
            for flight in self._by_day.get((carrier, number, origin, near), ()):
                found[id(flight)] = flight  # An unsaved flight has no hash.
        return list(found.values())


def match(
    reports: Sequence["FlightReport"], taken: Collection[int] = ()
) -> list[Flight | Question]:
    """For each report, its flight: one of the desk's, or a new and unsaved one.

    No flight is given to two reports, and those that fit best choose first. `taken` has the ids of
    flights that other rows of the same file have accounted for.
    """
    wanted = [report.identity for report in reports]
    wanted += [_original_identity(report) for report in reports if report.original_date]
    timetable, claimed = Timetable(wanted), set(taken)
    matches: dict[int, Flight | Question] = {}
    undecided = []
    for at, report in enumerate(reports):
        flight = timetable.exact(report)
        if flight and flight.pk not in claimed:
            matches[at] = flight
            claimed.add(flight.pk)
        else:
            gaps = [_gap(report, flight) for flight in timetable.around(report.identity)]
            fit = not report.original_date, min(gaps, default=DAY), report.status == "delayed"
            undecided.append((fit, at))
    for _, at in sorted(undecided):
        report = reports[at]
        choose = _by_original_date if report.original_date else _by_time
        found = choose(report, timetable, claimed)
        if found is None:
            found = report.as_new_flight()
            timetable.add(found)
        elif isinstance(found, Flight):
            claimed.add(found.pk)
        matches[at] = found
    return [matches[at] for at in range(len(reports))]


def _by_original_date(report: "FlightReport", timetable: Timetable, claimed: set[int]) -> _Choice:
    original = _original_identity(report)
    if dated := [flight for flight in timetable.named(original) if flight.date == original[-1]]:
        flight = min(dated, key=lambda flight: _gap(report, flight))
        return flight if _is_free(flight, claimed) else _listed_twice(report, flight)
    # The desk may have first heard of it after it was retimed, and so have it under the new day.
    for flight in timetable.named(report.identity):
        allowed = CERTAIN_WITHIN if flight.status == Flight.Status.DELAYED else timedelta(0)
        is_undated = flight.date == flight.departure_day
        if is_undated and _gap(report, flight) <= allowed and _is_free(flight, claimed):
            return flight
    return None


def _by_time(report: "FlightReport", timetable: Timetable, claimed: set[int]) -> _Choice:
    day, own, rivals = report.identity[-1], None, []
    for flight in timetable.around(report.identity):
        if flight.date != day:
            if _may_have_moved(report, flight, claimed):
                rivals.append(flight)
        elif flight.departure_day < day and _gap(report, flight) >= MAX_POSTPONEMENT:
            continue  # It was brought forward to the day before, and this is the next one.
        elif own is None or _gap(report, flight) < _gap(report, own):
            own = flight
    if own and _is_free(own, claimed):
        rivals = [rival for rival in rivals if _is_as_likely(report, rival, own)]

    if len(rivals) == 1 and _is_free(rivals[0], claimed) and _is_certain(report, rivals[0], own):
        return rivals[0]
    if rivals:
        choices = {rival.date: _retimed(rival) for rival in rivals}
        choices[day] = _retimed(own) if own else "another flight"
        return Question(f"{_describe(report)} could be another day's flight, retimed.", choices)
    if own is None:
        return None
    if not _is_free(own, claimed):
        return _listed_twice(report, own)
    if _gap(report, own) < MAX_POSTPONEMENT or own.departure_day != day:
        return own
    return Question(
        f"{_describe(report)} is almost a day from the flight that the desk has. If that one was "
        "itself retimed from another day, report it with its original_date first.",
        {day: _retimed(own), **_neighbour(report, own)},
    )


def _may_have_moved(report: "FlightReport", flight: Flight, claimed: set[int]) -> bool:
    """Whether another day's flight may be the one that is reported."""
    later_by = report.departs_utc - flight.departs
    if abs(later_by) <= CERTAIN_WITHIN:
        return True
    if report.is_history or not _is_free(flight, claimed):
        return False
    limit = DAY if _says_postponed(report) else MAX_POSTPONEMENT
    return -MAX_ADVANCE <= later_by < limit and _same_route(report, flight)


def _is_as_likely(report: "FlightReport", rival: Flight, own: Flight) -> bool:
    """Whether another day's flight competes with the day's own."""
    if rival.departs < report.departs_utc < own.departs and _says_postponed(report):
        return True  # No flight is delayed to an earlier time.
    if own.departs < report.departs_utc < rival.departs:
        return _gap(report, rival) <= min(CERTAIN_WITHIN, _gap(report, own))
    return _gap(report, rival) <= _gap(report, own)


def _is_certain(report: "FlightReport", rival: Flight, own: Flight | None) -> bool:
    # A flight that has already moved far into another day may be near that day's own flight.
    begins = datetime.combine(rival.date, time.min, rival.origin_airport.zone)
    return (
        _gap(report, rival) <= CERTAIN_WITHIN
        and begins - CERTAIN_WITHIN <= report.departs_utc <= begins + DAY + CERTAIN_WITHIN
        and _same_route(report, rival)
        and (own is None or _gap(report, own) > 2 * CERTAIN_WITHIN)
    )


def _says_postponed(report: "FlightReport") -> bool:
    """A delay with no estimate can only be in the time of departure itself."""
    estimate = report.estimated_departs or report.departs
    return report.status == Flight.Status.DELAYED and estimate == report.departs


def _same_route(report: "FlightReport", flight: Flight) -> bool:
    return report.destination_code == flight.destination


def _is_free(flight: Flight, claimed: set[int]) -> bool:
    return flight.pk is not None and flight.pk not in claimed


def _gap(report: "FlightReport", flight: Flight) -> timedelta:
    return abs(report.departs_utc - flight.departs)


def _original_identity(report: "FlightReport") -> Identity:
    carrier, number, origin, day = report.identity
    return carrier, number, origin, report.original_date or day


def _listed_twice(report: "FlightReport", flight: Flight) -> Question:
    return Question(
        f"{_describe(report)} is a second row for the flight of {times.day(flight.date)}. Remove "
        "one of the two, unless this is another day's flight.",
        _neighbour(report, flight),
    )


def _neighbour(report: "FlightReport", flight: Flight) -> dict[date, str]:
    if report.departs_utc < flight.departs:
        return {flight.date - DAY: "the flight of the day before, running late"}
    return {flight.date + DAY: "the flight of the day after, brought forward"}


def _retimed(flight: Flight) -> str:
    return f"the flight of {times.moment(flight.departs.astimezone(flight.origin_airport.zone))}"


def _describe(report: "FlightReport") -> str:
    carrier, number, origin, _ = report.identity
    return f"{carrier} {number} from {origin} on {times.moment(report.local_departs)}"


def _load(identities: Iterable[Identity], fields: tuple[str, ...]) -> Iterator[Flight]:
    # Sorted, a batch names few carriers and numbers, so little is read that was not asked for.
    for batch in bulk.batches(sorted(set(identities)), 2_000):
        carriers, numbers, origins, days = map(set, zip(*batch, strict=True))
        first, last = min(days) - DAY, max(days) + DAY
        # A local day begins up to 14 hours before the UTC one, and ends up to 12 hours after it.
        leaving = (
            datetime.combine(first - DAY, time(10), UTC),
            datetime.combine(last + DAY, time(12), UTC),
        )
        near = Flight.objects.filter(
            Q(date__range=(first, last)) | Q(departs__range=leaving),
            carrier__in=carriers,
            number__in=numbers,
            origin__in=origins,
        )
        yield from bulk.load(near, *fields)
