"""Tracing each journey of a booking: as it was sold, as last agreed, and as it stands.

A report that drops a flight does not say why: the passenger may have flown it, changed it or been
refunded. If it was already disrupted, its rights remain and staff decide what is left of them.
`with_removed_flights` includes such flights.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile

from rebooking.bookings import diversions, trips
from rebooking.core.phrases import phrase
from rebooking.core.policy_travel import Transfers
from rebooking.entitlements.law.terms import Finding
from rebooking.entitlements.records import Records
from rebooking.models import Booking, Flight, Offer, Segment
from rebooking.models.groups import Group
from rebooking.models.rights import Head

State = Segment.State
REFUNDED = (State.GIVEN_UP, State.REFUNDED_ELSEWHERE)
_NOTICEABLY = timedelta(minutes=15)
_MUCH_EARLIER = timedelta(hours=-1)


_SAME_EVENT = timedelta(hours=1)
"""Reports this close together count as one event, whichever came first."""

_MIN_SHIFT_TO_DISRUPT = timedelta(hours=1)


@dataclass(frozen=True)
class Wait:
    """The longest wait on a journey, and the flight that it is for."""

    flight: Flight
    since: datetime
    until: datetime | None
    """None while they have no onward flight."""


@dataclass
class History:
    """One group's journey, with the segments that it had at each stage."""

    group: Group
    original: list[Segment]
    """The baseline for compensation. A voluntary change starts a new one."""
    agreed: list[Segment]
    """The baseline for a refund. Accepting other flights settles the previous disruption."""
    current: list[Segment]
    """The segments that it ends with, whether booked or refunded."""
    replaced: list[Segment]
    """Every segment that was replaced on the way from `original` to `current`."""
    missed: list[Segment]
    """The current segments whose connection cannot be made."""
    could_have_stayed: bool
    """They accepted other flights, although the original ones could still be flown."""

    @property
    def anchor(self) -> Flight:
        """The journey's first original flight, which identifies it in claims and rulings."""
        return self.original[0].flight

    @cached_property
    def flight_ids(self) -> set[int]:
        return {segment.flight_id for segment in (*self.replaced, *self.current)}

    @property
    def is_untouched(self) -> bool:
        if any(segment.flight.diverted_to for segment in self.current):
            return False
        return not (
            self.replaced or self.lost or self.lowered or any(map(schedule_shift, self.current))
        )

    @property
    def is_in_doubt(self) -> bool:
        """Whether the airline removed one of its unflown flights, without saying why."""
        was_swapped = any(segment.state == State.REMOVED for segment in self.replaced)
        return was_swapped or any(map(was_dropped, self.current))

    @property
    def lowered(self) -> list[Segment]:
        """The segments whose cabin a report lowered, without saying who chose that."""
        return [segment for segment in self.current if segment.downgraded_from]

    @property
    def stayed_away(self) -> list[Segment]:
        """The segments reported as no-shows, once their flights have left."""
        return [segment for segment in self.current if segment.no_show and segment.flight.has_left]

    @property
    def since_last_flown(self) -> list[Segment]:
        """The segments after the last one that is reported as flown."""
        return list(takewhile(lambda segment: not segment.flown, reversed(self.current)))[::-1]

    @property
    def reported_unflown(self) -> list[Segment]:
        """Like `stayed_away`, but also counting `flown: false`.

        That is weaker evidence, so it counts only after the last flight has left and no seat can be
        lost.
        """
        if not self.current[-1].flight.has_left:
            return []
        return [segment for segment in self.since_last_flown if segment.is_reported_unflown]

    @cached_property
    def lost(self) -> list[Segment]:
        """The current segments that they cannot take: cancelled, denied, diverted or missed."""
        return [segment for segment in self.current if is_lost(segment) or segment in self.missed]

    @property
    def travels(self) -> bool | None:
        """Whether they made the journey. None until its last flight lands or they give it up."""
        if any(segment.state in REFUNDED for segment in self.current):
            return False
        # A no-show on or after a lost flight was not their choice: they may be stranded.
        could_take = takewhile(lambda segment: segment not in self.lost, self.since_last_flown)
        if any(segment in self.stayed_away for segment in could_take):
            return False
        last = self.current[-1]
        is_booked = self.is_booked(last) or was_removed_after_leaving(last)
        is_open = self.lost or not is_booked
        has_arrived = not is_open and last.flight.has_landed
        return True if (last.flown and not is_lost(last)) or has_arrived else None

    def is_booked(self, segment: Segment) -> bool:
        """Whether the segment counts as booked.

        A frozen one still does if its refund rests only on `flown: false`, so that no other right
        is lost.
        """
        is_in_doubt = any(not unflown.no_show for unflown in self.reported_unflown)
        return segment.state == State.ACTIVE or (segment.state == State.FROZEN and is_in_doubt)

    def is_broken(self, transfers: Transfers) -> bool:
        """Whether they may change it for free, at once or after withdrawing a refund."""
        moved = [segment.pk for segment in self.current if segment not in self.agreed]
        journeys = trips.journeys(map(_unfrozen, self.current), transfers, moved=moved)
        return any(journey.is_broken for journey in journeys)

    def as_ruled(self, head: Head, finding: Finding, records: Records) -> Finding:
        """Return staff's latest ruling if the finding is a question for them, else the finding."""
        if finding.owed is not None:
            return finding
        for ruling in reversed(records.rulings[self.current[0].booking_id]):
            is_its_own = ruling.flight_id in self.flight_ids
            if is_its_own and (ruling.head, ruling.question) == (head, finding.rule):
                return Finding(
                    bool(ruling.amount_minor), phrase("As decided by our staff"), ruling.amount
                )
        return finding

    def since(self, baseline: list[Segment]) -> list[Segment]:
        """Return every segment that matters when comparing the journey with `baseline`."""
        if baseline is self.original:
            return [*self.replaced, *self.current]
        return list(dict.fromkeys([*baseline, *self.current]))

    def wait(self, baseline: list[Segment]) -> Wait:
        """Return where the journey is held up longest, compared with `baseline`."""
        promised = {segment.flight.origin: segment.promised_departure for segment in baseline}
        promised[self.current[0].flight.origin] = baseline[0].promised_departure
        if self.lost:
            first = self.lost[0]
            since = promised.get(first.flight.origin, first.promised_departure)
            return Wait(first.flight, since, None)
        flights = [segment.flight for segment in self.current if segment.flight.origin in promised]
        shifts = {flight: flight.estimated_departs - promised[flight.origin] for flight in flights}
        leaves_early = shifts[flights[0]] < _MUCH_EARLIER
        worst = flights[0] if leaves_early else max(flights, key=shifts.__getitem__)
        return Wait(worst, promised[worst.origin], worst.estimated_departs)

    def lateness(self, baseline: list[Segment]) -> timedelta | None:
        """Return how late it arrives compared with `baseline`, or None if it cannot be flown."""
        arrives = self.current[-1].flight.estimated_arrives
        return None if self.lost else arrives - baseline[-1].promised_arrival


def of_booking(booking: Booking, records: Records) -> list[History]:
    """Return `of_group` for each of the booking's groups."""
    return [history for group in records.groups[booking.pk] for history in of_group(group, records)]


def of_group(group: Group, records: Records) -> list[History]:
    """Return the history of each of the group's journeys, ignoring removed flights."""
    return ending_in(group, booked_or_refunded(group.segments), records.replaced, records)


def with_removed_flights(group: Group, records: Records) -> list[History]:
    """Like `of_group`, but including the removed flights that still affect what is owed."""
    segments = group.segments
    superseded = {old for segment in segments for old in records.replaced[segment.pk]}
    removed = [s for s in segments if s.state == Segment.State.REMOVED and s not in superseded]
    standing = booked_or_refunded(segments)
    disrupted = [segment for segment in removed if _was_disrupted(segment, records)]
    restored, swaps = [], {}
    for stretch in trips.in_journeys(in_order(removed), records.transfers):
        is_disrupted = any(segment in disrupted for segment in stretch)
        new = [
            segment for segment in swapped_for(stretch, records) if not records.replaced[segment.pk]
        ]
        if new and is_disrupted:
            swaps.update({segment.pk: stretch for segment in new if not segment.from_offer_id})
        elif not new and any(_removed_together(stretch[0], other) for other in disrupted):
            restored += stretch
        else:
            restored += filter(was_removed_after_leaving, stretch)
    replaced = records.replaced
    if swaps:
        replaced = defaultdict(
            list, {segment.pk: replaced[segment.pk] for segment in segments} | swaps
        )
    return ending_in(group, in_order([*standing, *restored]), replaced, records)


def booked_or_refunded(segments: Iterable[Segment]) -> list[Segment]:
    """Return the segments that histories end with, in order."""
    return in_order(
        segment for segment in segments if segment.state in (*Segment.CURRENT, *REFUNDED)
    )


def before_changes_by_choice(group: Group, records: Records) -> Iterator[History]:
    """Yield each rebooked journey that was later changed voluntarily, as it was before that."""
    segments = sorted(group.segments, key=lambda segment: segment.pk)
    for at, chosen in enumerate(segments):
        if _by_choice(chosen):
            gone = {old for earlier in segments[:at] for old in records.replaced[earlier.pk]}
            stood = (earlier for earlier in segments[:at] if earlier.state != State.REMOVED)
            promised = in_order(_as_promised(earlier) for earlier in stood if earlier not in gone)
            left = set(records.replaced[chosen.pk])
            for history in ending_in(group, promised, records.replaced, records):
                if history.replaced and left.intersection(history.current):
                    yield history


def ending_in(
    group: Group, standing: list[Segment], replaced: Mapping[int, list[Segment]], records: Records
) -> list[History]:
    """Build the histories that end with the segments `standing`.

    `replaced` maps each segment's id to the segments that it replaced.
    """

    def traced(some: Iterable[Segment], stops: Callable[[Segment], bool]) -> list[Segment]:
        found = set()
        for segment in some:
            earlier = [] if stops(segment) else replaced[segment.pk]
            found.update(traced(earlier, stops) if earlier else [segment])
        return in_order(found)

    def replaced_by(some: Iterable[Segment]) -> list[Segment]:
        earlier = {old for new in some if not _by_choice(new) for old in replaced[new.pk]}
        return in_order(earlier.union(replaced_by(earlier))) if earlier else []

    histories = []
    originals = {segment: traced([segment], _by_choice) for segment in standing}
    for journey in trips.in_journeys(traced(standing, _by_choice), records.transfers):
        if current := [segment for segment in standing if originals[segment][0] in journey]:
            original = traced(current, _by_choice)
            agreed = traced(current, lambda segment: segment.from_offer_id is not None)
            history = History(
                group=group,
                original=original,
                agreed=agreed,
                current=current,
                replaced=replaced_by(current),
                missed=trips.missed_connections(current, records.transfers),
                could_have_stayed=agreed != original and _can_be_flown(original, records),
            )
            histories.append(history)
    return histories


def disrupting_segments(segments: list[Segment]) -> list[Segment]:
    """Return the segments that caused the disruption: those with the most serious problem."""
    kinds = (
        (segment for segment in segments if segment.denied_boarding and not segment.flown),
        (segment for segment in segments if is_lost(segment) or diversions.was_diverted(segment)),
        (segment for segment in segments if schedule_shift(segment) >= _NOTICEABLY),
        (segment for segment in segments if segment.state == State.MOVED),
        filter(schedule_shift, segments),
    )
    return next(filter(None, map(list, kinds)), segments[:1])


def notified_at(segment: Segment) -> datetime:
    """Return when the passenger was told of the segment's disruption.

    The carrier must prove notice. With none on record, it is when the desk last heard of a change.
    """
    flight = segment.flight
    has_changed = flight.is_diverted or schedule_shift(segment)
    if flight.is_cancelled or (has_changed and not segment.denied_boarding):
        return flight.announced_at or flight.changed_at or flight.updated_at
    return segment.booking.changed_at


def was_removed_after_leaving(segment: Segment) -> bool:
    """Whether the airline removed the segment only after it was flown.

    Reservation systems purge flown flights, and that does not affect any right.
    """
    if segment.state != State.REMOVED or is_lost(segment):
        return False
    if segment.flown or segment.removed_at is None:
        return segment.flown
    return segment.removed_at >= segment.flight.left_by and not segment.no_show


def was_dropped(segment: Segment) -> bool:
    """Whether the airline removed the segment before they could fly it."""
    return segment.state == State.REMOVED and not was_removed_after_leaving(segment)


def is_lost(segment: Segment) -> bool:
    """Whether the flight was cancelled, they were denied boarding, or they are diverted."""
    if segment.state == State.ACTIVE and diversions.was_diverted(segment):
        return True
    return not segment.flown and (segment.flight.is_cancelled or segment.denied_boarding)


def schedule_shift(segment: Segment) -> timedelta:
    """Return how far the departure or arrival has moved from what was promised, early or late."""
    flight = segment.flight
    return max(
        abs(flight.estimated_arrives - segment.promised_arrival),
        abs(flight.estimated_departs - segment.promised_departure),
    )


def in_order(segments: Iterable[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda segment: (segment.promised_departure, segment.pk))


def has_removed_flights(group: Group) -> bool:
    return any(segment.state == Segment.State.REMOVED for segment in group.segments)


def swapped_for(stretch: list[Segment], records: Records) -> list[Segment]:
    """Return the segments that the airline seems to have booked in place of these removed ones."""
    if all(segment.flown for segment in stretch):
        return []
    standing = booked_or_refunded(records.beside(stretch[0]))
    newest = max(segment.pk for segment in stretch)
    return [
        segment for segment in same_way(stretch, standing, records.transfers) if segment.pk > newest
    ]


def same_way(stretch: list[Segment], others: list[Segment], transfers: Transfers) -> list[Segment]:
    """Return the journey just after or before `stretch`, if it shares an origin or destination."""
    origins = transfers.around(stretch[0].flight.origin)
    destinations = transfers.around(stretch[-1].flight.destination)
    journeys, departs = trips.in_journeys(others, transfers), stretch[0].promised_departure
    earlier = [journey for journey in journeys if journey[0].promised_departure < departs]
    for journey in (*journeys[len(earlier) :][:1], *earlier[-1:]):
        if journey[0].flight.origin in origins or journey[-1].flight.destination in destinations:
            return journey
    return []


def _unfrozen(segment: Segment) -> Segment:
    if segment.state == State.FROZEN:
        segment = copy(segment)
        segment.state = State.ACTIVE
    return segment


def _as_promised(segment: Segment) -> Segment:
    """Copy a segment as it was promised, without what happened after the passenger changed it."""
    flight = copy(segment.flight)
    flight.status, flight.diverted_to = Flight.Status.SCHEDULED, ""
    flight.estimated_departs = segment.promised_departure
    flight.estimated_arrives = segment.promised_arrival
    left = copy(segment)
    left.flight, left.state, left.flown, left.denied_boarding = flight, State.REPLACED, False, False
    left.no_show, left.unflown_at, left.downgraded_from = False, None, ""
    return left


def _can_be_flown(segments: list[Segment], records: Records) -> bool:
    has_none = any(map(trips.falls_short, segments))
    return not (has_none or trips.missed_connections(segments, records.transfers))


def _by_choice(segment: Segment) -> bool:
    """Whether the segment comes from a voluntary change.

    That includes an undisrupted return that was moved along with a broken journey.
    """
    if (offer := segment.from_offer) is None:
        return False
    came_along = offer.is_on_return(segment.promised_departure) and not offer.return_is_broken
    return offer.ground != Offer.Ground.DISRUPTION or came_along


def _was_disrupted(segment: Segment, records: Records) -> bool:
    """Whether the flight was disrupted before it was removed.

    Later trouble does not affect them.
    """
    if records.replaced[segment.pk] or segment.denied_boarding:
        return True
    flight, removed_at = segment.flight, segment.removed_at
    if not (flight.is_cancelled or schedule_shift(segment) >= _MIN_SHIFT_TO_DISRUPT):
        return False
    if not (flight.announced_at and removed_at) or was_removed_after_leaving(segment):
        return True
    return flight.announced_at <= removed_at + _SAME_EVENT


def _removed_together(segment: Segment, other: Segment) -> bool:
    """Whether the two segments were removed at about the same time."""
    if not (segment.removed_at and other.removed_at):
        return segment == other
    return abs(segment.removed_at - other.removed_at) <= _SAME_EVENT
