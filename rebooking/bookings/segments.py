"""Matching reported flights with a booking's segments.

A report that still lists a flight which has been replaced or refunded is behind the times. That
flight stays closed and whatever replaced it stays booked. Only news that it was flown or refunded
is taken up, since that must stop a payment. Once the airline has removed the replacement, it is no
longer behind, and may book the old flight again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone

from rebooking.bookings import moves, pricing
from rebooking.bookings.parties import PartyChanges
from rebooking.bookings.reports import ReportedSegment, amend
from rebooking.core import bulk
from rebooking.core.errors import Invalid
from rebooking.models import Cabin, Segment

State = Segment.State
AMENDABLE = (
    *(*Segment.PRICE_PARTS, "own_prices", "cabin", "downgraded_from"),
    *("state", "removed_at", "flown", "no_show", "unflown_at", "denied_boarding"),
)
REFUNDED = (State.GIVEN_UP, State.REFUNDED_ELSEWHERE)
_CLOSING = (State.MOVED, State.REFUNDED_ELSEWHERE)
_SIGNIFICANT_CHANGE = timedelta(hours=3)  # The least in 14 CFR 260.2.


@dataclass(slots=True)
class SegmentChanges:
    added: list[Segment] = field(default_factory=list)
    amended: list[Segment] = field(default_factory=list)
    vacated: list[Segment] = field(default_factory=list)
    replacements: list[tuple[Segment, Segment]] = field(default_factory=list)
    old_values: dict[int, dict[str, object]] = field(default_factory=dict)
    """By amended segment's id, its fields that change, each with its old value."""

    def __bool__(self) -> bool:
        return bool(self.added or self.amended)

    def close(self, segment: Segment, state: str) -> None:
        if segment.state in Segment.CURRENT:
            self.vacated.append(segment)
        removed_at = timezone.now() if state == State.REMOVED else None
        self.amend(segment, {"state": state, "removed_at": removed_at})

    def amend(self, segment: Segment, facts: Mapping[str, object]) -> None:
        if (old := amend(segment, facts)) and segment.pk:
            if segment.pk not in self.old_values:
                self.amended.append(segment)
            self.old_values[segment.pk] = old | self.old_values.get(segment.pk, {})


def compare_segments(
    reported: Sequence[ReportedSegment],
    known: list[Segment],
    replaced: Mapping[int, list[int]],
    party: PartyChanges,
    same_currency: bool,
) -> SegmentChanges:
    """`replaced` gives, by segment, those that it came in place of."""
    changes = SegmentChanges()
    averages = {segment.pk: pricing.average(segment) for segment in known}
    for uneven in (segment for segment in known if segment.own_prices):
        changes.amend(uneven, pricing.for_new_party(uneven, party))
    flight_of = {segment.pk: segment.flight_id for segment in known}
    earlier = {each.pk: set(_earlier_flights(each.pk, replaced, flight_of)) for each in known}
    current = {each.flight_id: each for each in known if each.state in Segment.CURRENT}
    closed = _closed(known, earlier, reported)
    was_moved = State.MOVED in [each.state for each in known] + [each.state for each in reported]
    behind: dict[int, str | None] = {}
    booked: list[moves.Leg] = []
    moved: list[moves.Leg] = []

    for report in reported:
        segment = current.pop(report.flight.pk, None)
        if segment is None and report.flight.pk in closed:
            _hear_of_closed(closed[report.flight.pk], report, changes)
            behind[report.flight.pk] = report.state
            continue
        if segment is None:
            segment = bulk.new(Segment, flight_id=report.flight.pk, fare_minor=0)
            segment.promised_departure = report.flight.departs
            segment.promised_arrival = report.flight.arrives
            changes.added.append(segment)
        facts = _boarding(segment, report) | _cabin(segment, report)
        if _newly_says_unflown(segment, report, was_moved=was_moved):
            facts["unflown_at"] = timezone.now()
        # A replacement that cost nothing more still carries what was paid at first.
        if not (earlier.get(segment.pk) and same_currency and pricing.is_free(report)):
            average = averages.get(segment.pk) if same_currency else None
            facts |= pricing.as_reported(report, segment, average, party)
        changes.amend(segment, facts)
        if report.state in _CLOSING:
            changes.close(segment, report.state)
        (moved if report.state == State.MOVED else booked).append(moves.Leg(segment, report.flight))

    for segment in current.values():
        said = {behind[flight] for flight in earlier[segment.pk] if flight in behind}
        if not said:
            changes.close(segment, State.REMOVED)
        elif State.REFUNDED_ELSEWHERE in said:
            changes.close(segment, State.REFUNDED_ELSEWHERE)
        elif said == {State.MOVED} and changes.added:
            # The airline moved them without knowing that the desk had, and has the last word.
            changes.close(segment, State.MOVED)
            moved.append(moves.Leg(segment, segment.flight))
    for old, new in moves.pair(moved, booked) if moved else ():
        _replace(old, new, changes)
    return changes


def _earlier_flights(
    pk: int, replaced: Mapping[int, list[int]], flight_of: dict[int, int]
) -> Iterator[int]:
    for old in replaced.get(pk, ()):
        yield flight_of[old]
        yield from _earlier_flights(old, replaced, flight_of)


def _closed(
    known: list[Segment], earlier: dict[int, set[int]], reported: Sequence[ReportedSegment]
) -> dict[int, Segment]:
    """By flight, the segments that listing that flight does not book again."""
    if all(each.state in Segment.CURRENT for each in known):
        return {}
    moving = {report.flight.pk for report in reported if report.state == State.MOVED}
    superseded = {
        flight
        for each in known
        if each.state in REFUNDED
        or (each.state in Segment.CURRENT and each.flight_id not in moving)
        for flight in earlier[each.pk]
    }
    return {
        each.flight_id: each
        for each in known
        if each.state in REFUNDED
        or (each.state in (State.REPLACED, State.MOVED) and each.flight_id in superseded | moving)
    }


def _hear_of_closed(segment: Segment, report: ReportedSegment, changes: SegmentChanges) -> None:
    flown = segment.flown or bool(report.flown)
    no_show = False if flown else report.no_show
    changes.amend(
        segment, {"flown": flown, "no_show": no_show, "denied_boarding": report.denied_boarding}
    )
    if report.state == State.REFUNDED_ELSEWHERE:
        changes.close(segment, State.REFUNDED_ELSEWHERE)


def _boarding(segment: Segment, report: ReportedSegment) -> dict[str, object]:
    flown = segment.flown if report.flown is None else report.flown
    if flown and report.no_show:
        raise Invalid(f"{report.flight} cannot be both flown and a no-show. Set one to false.")
    no_show = False if flown else report.no_show
    return {"flown": flown, "no_show": no_show, "denied_boarding": report.denied_boarding}


def _newly_says_unflown(segment: Segment, report: ReportedSegment, *, was_moved: bool) -> bool:
    """Whether this is the first bare `flown: false` since a much changed flight left.

    Many systems send it by default, so of any other flight it must not count as a change.
    """
    flight = report.flight
    if report.flown is not False or report.no_show is not None or not flight.has_left:
        return False
    if segment.unflown_at and segment.unflown_at >= flight.estimated_departs:
        return False
    late = flight.estimated_arrives - segment.promised_arrival
    early = segment.promised_departure - flight.estimated_departs
    return was_moved or max(late, early) >= _SIGNIFICANT_CHANGE


def _cabin(segment: Segment, report: ReportedSegment) -> dict[str, object]:
    """Remember the cabin that they had, for as long as they are in a lower one."""
    if not (segment.pk and report.cabin):
        return {"cabin": report.cabin}
    had = segment.downgraded_from or segment.cabin
    is_lower = Cabin.values.index(report.cabin) < Cabin.values.index(had)
    return {"cabin": report.cabin, "downgraded_from": had if is_lower else ""}


def _replace(old: list[Segment], new: list[Segment], changes: SegmentChanges) -> None:
    changes.replacements += [(each, gone) for each in new for gone in old]
    if all(segment.is_free for segment in new):
        for each, share in zip(new, Segment.price_shares(old, len(new)), strict=True):
            changes.amend(each, share)
