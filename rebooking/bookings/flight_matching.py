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
    from rebooking.bookings.flights import FlightReport

Identity = tuple[str, int, str, date]
"""A carrier, a number, an origin and a local day."""

DAY = timedelta(days=1)
SAME_TIME = timedelta(hours=1)
"""A timetable, or an estimate, drifts by this much and still means the same departure."""
CERTAIN_WITHIN = timedelta(hours=6)
"""A timetable rarely has one number leave one airport on two days with so little time between."""
MAX_POSTPONEMENT = timedelta(hours=18)
"""Moved further than this, a flight looks like its neighbour in a daily timetable."""

_ALWAYS_READ = ("id", "carrier", "number", "origin", "date", "departs", "estimated_departs")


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
    """The desk's flights on and beside some days, by first scheduled, current and expected day."""

    def __init__(self, identities: Iterable[Identity], *only: str) -> None:
        """If fields are named, only those, the identity and the departure are read."""
        self._by_day: dict[Identity, list[Flight]] = defaultdict(list)
        self._by_expected_day: dict[Identity, list[Flight]] = defaultdict(list)
        fields = only and tuple(dict.fromkeys((*_ALWAYS_READ, *only)))
        for flight in {flight.id: flight for flight in _load(identities, fields)}.values():
            self.add(flight)

    def add(self, flight: Flight) -> None:
        for day in {flight.date, flight.departure_day}:
            self._by_day[flight.carrier, flight.number, flight.origin, day].append(flight)
        if flight.estimated_departs != flight.departs:
            day = flight.local_departs.date()
            self._by_expected_day[flight.carrier, flight.number, flight.origin, day].append(flight)

    def named(self, identity: Identity) -> list[Flight]:
        """The flights that leave on that day or were first scheduled to, the likeliest first."""
        found, day = self._by_day.get(identity, []), identity[-1]
        if len(found) < 2:
            return found
        return sorted(found, key=lambda flight: (flight.departure_day != day, flight.date != day))

    def exact(self, report: "FlightReport") -> Flight | None:
        """The flight that is scheduled for the very time reported, unless another may be too."""
        named, day = self.named(report.identity), report.identity[-1]
        found = [
            flight
            for flight in named
            if flight.departs == report.departs_utc and report.original_date in (None, flight.date)
        ]
        if not found or (len(found) > 1 and not _is_plain(report)):
            return None
        if report.original_date or any(flight.date == day for flight in named):
            return found[0]
        # Retimed by a whole day, it leaves when this day's own flight would.
        usual = _gap_to_usual_time(report, found[0])
        return found[0] if usual is not None and usual > SAME_TIME else None

    def around(self, identity: Identity) -> list[Flight]:
        carrier, number, origin, day = identity
        found: dict[int, Flight] = {}
        for near in (day - DAY, day, day + DAY):
            for index in (self._by_day, self._by_expected_day):
                for flight in index.get((carrier, number, origin, near), ()):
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
    return None


def _by_time(report: "FlightReport", timetable: Timetable, claimed: set[int]) -> _Choice:
    day, around = report.identity[-1], timetable.around(report.identity)
    own = _own_flight(report, around)
    rivals = [
        flight
        for flight in around
        if flight.date != day and _may_have_moved(report, flight, own, claimed)
    ]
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
        f"{_describe(report)} is almost a day from the flight that the desk has.",
        {day: _retimed(own), **_neighbour(report, own)},
    )


def _own_flight(report: "FlightReport", around: list[Flight]) -> Flight | None:
    """The flight that was first scheduled for the day of the reported departure.

    One that was brought forward to the day before does not count against the next in its series.
    """
    day = report.identity[-1]
    found = (
        flight
        for flight in around
        if flight.date == day
        and (flight.departure_day >= day or _gap(report, flight) < MAX_POSTPONEMENT)
    )
    return min(found, key=lambda flight: _gap(report, flight), default=None)


def _may_have_moved(
    report: "FlightReport", flight: Flight, own: Flight | None, claimed: set[int]
) -> bool:
    """Whether another day's flight may be the one that is reported."""
    if report.is_history:
        return False
    later_by = report.departs_utc - flight.departs
    is_near, is_on_its_day = abs(later_by) <= CERTAIN_WITHIN, flight.departure_day == flight.date
    gap, own_gap = _gap(report, flight), _gap_to_own(report, flight, own)
    if not _is_free(flight, claimed):
        # It has a row of its own, but that may be an old one that was left in the file.
        is_expected = own is not None and gap <= SAME_TIME < _gap(report, own)
        return is_on_its_day and (is_near or is_expected)
    if own_gap is not None and own_gap <= SAME_TIME and own_gap < gap:
        return False
    if not _same_route(report, flight):
        return is_near
    if gap <= CERTAIN_WITHIN:
        return True
    # Further off, it takes a sign of a postponement.
    if later_by < timedelta(0) or gap >= DAY:
        return False
    if own:
        return report.departs_utc < own.departs and not (_is_plain(report) and _is_plain(flight))
    awaits_a_time = _is_delayed_without_estimate(flight) and is_on_its_day
    return _is_delayed_without_estimate(report) or (awaits_a_time and gap < MAX_POSTPONEMENT)


def _is_certain(report: "FlightReport", rival: Flight, own: Flight | None) -> bool:
    """Whether the report is near another day's flight, and far nearer than to the day's own."""
    if rival.is_cancelled and report.status != Flight.Status.CANCELLED:
        return False  # It may be an extra flight, put on for the cancelled one's passengers.
    if report.status == Flight.Status.DELAYED and report.identity[-1] < rival.departure_day:
        return False  # No flight is delayed to the day before.
    gap, own_gap = _gap(report, rival), _gap_to_own(report, rival, own)
    return (
        _same_route(report, rival)
        and (gap <= SAME_TIME or abs(report.departs_utc - rival.departs) <= CERTAIN_WITHIN)
        and own_gap is not None
        and own_gap > gap + CERTAIN_WITHIN
    )


def _is_plain(flight: "Flight | FlightReport") -> bool:
    """Whether nothing says that it is delayed or cancelled."""
    is_on_time = flight.estimated_departs in (None, flight.departs)
    return is_on_time and flight.status in (None, Flight.Status.SCHEDULED)


def _is_delayed_without_estimate(flight: "Flight | FlightReport") -> bool:
    """Such a delay is either in the scheduled time itself, or has yet to be given a time."""
    return (
        flight.status == Flight.Status.DELAYED
        and flight.estimated_departs in (None, flight.departs)
        and flight.estimated_arrives in (None, flight.arrives)
    )


def _same_route(report: "FlightReport", flight: Flight) -> bool:
    return report.destination_code == flight.destination


def _is_free(flight: Flight, claimed: set[int]) -> bool:
    return flight.pk is not None and flight.pk not in claimed


def _gap(report: "FlightReport", flight: Flight) -> timedelta:
    """The time to its scheduled or its estimated departure, whichever is nearer."""
    return min(abs(report.departs_utc - at) for at in (flight.departs, flight.estimated_departs))


def _gap_to_own(report: "FlightReport", rival: Flight, own: Flight | None) -> timedelta | None:
    return _gap(report, own) if own else _gap_to_usual_time(report, rival)


def _gap_to_usual_time(report: "FlightReport", flight: Flight) -> timedelta | None:
    """The time to when the day's own flight would leave, if `flight` is one of a daily series.

    It is unknown if the desk first heard of `flight` after it had been retimed to another day.
    """
    first = (flight.first_departs or flight.departs).astimezone(flight.origin_airport.zone)
    if first.date() != flight.date:
        return None
    return abs(report.departs_utc - datetime.combine(report.identity[-1], first.timetz()))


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
            Q(date__range=(first, last))
            | Q(departs__range=leaving)
            | Q(estimated_departs__range=leaving),
            carrier__in=carriers,
            number__in=numbers,
            origin__in=origins,
        )
        yield from bulk.load(near, *fields)
