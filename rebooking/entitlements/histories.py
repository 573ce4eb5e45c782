"""Each journey of a booking: as sold, as the passenger last agreed to it, and as it is now."""

# MERGED: Journeys with flights that the airline has taken off the booking. A report that leaves a
# MERGED: flight out does not say why. The passenger may have flown it, changed it or been
# MERGED: refunded. If it was disrupted by then, its rights last, and staff say what is left of
# MERGED: them.

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile

from django.utils import timezone

from rebooking.bookings import trips
from rebooking.core.policy_travel import Transfers
from rebooking.entitlements.law.terms import Finding
from rebooking.entitlements.records import Records
from rebooking.models import Booking, Flight, Offer, Segment
from rebooking.models.rights import Head

State = Segment.State
_REFUNDED = (State.GIVEN_UP, State.REFUNDED_ELSEWHERE)
_NOTICEABLY = timedelta(minutes=15)
_MUCH_EARLIER = timedelta(hours=-1)


_SAME_NEWS = timedelta(hours=1)
"""Reports this close together describe one event, in whichever order they come."""

_DISRUPTED_FROM = timedelta(hours=1)


@dataclass(frozen=True)
class Wait:
    """Where a journey is held up longest."""

    flight: Flight
    since: datetime
    until: datetime | None
    """None while there is no way on."""


@dataclass
class History:
    original: list[Segment]
    """What compensation is measured against. A change of the passenger's own starts afresh."""
    agreed: list[Segment]
    """What a refund is measured against: accepting other flights settles the last disruption."""
    current: list[Segment]
    replaced: list[Segment]
    missed: list[Segment]
    could_have_stayed: bool
    """They accepted other flights, though the original ones could still be flown."""

    @property
    def anchor(self) -> Flight:
        """What claims and rulings are filed under."""
        return self.original[0].flight

    @cached_property
    def flight_ids(self) -> set[int]:
        return {segment.flight_id for segment in (*self.replaced, *self.current)}

    @property
    def is_untouched(self) -> bool:
        return not (
            self.replaced or self.lost or self.lowered or any(map(schedule_shift, self.current))
        )

    @property
    def is_in_doubt(self) -> bool:
        """Whether the airline removed an unflown flight of it, without saying why."""
        was_swapped = any(segment.state == State.REMOVED for segment in self.replaced)
        return was_swapped or any(map(was_dropped, self.current))

    @property
    def lowered(self) -> list[Segment]:
        """The flights on which a report lowered their cabin, without saying who chose it."""
        return [segment for segment in self.current if segment.downgraded_from]

    @property
    def stayed_away(self) -> list[Segment]:
        """The flights that the airline reports as having left without them."""
        return [segment for segment in self.current if segment.no_show and segment.flight.has_left]

    @property
    def since_last_flown(self) -> list[Segment]:
        """Its flights after the last that is reported as flown."""
        return list(takewhile(lambda segment: not segment.flown, reversed(self.current)))[::-1]

    @property
    def reported_unflown(self) -> list[Segment]:
        """Like `stayed_away`, but on weaker evidence, so only once no seat is left to lose."""
        if not self.current[-1].flight.has_left:
            return []
        return [segment for segment in self.since_last_flown if segment.is_reported_unflown]

    @cached_property
    def lost(self) -> list[Segment]:
        """The flights that it still rests on, and that they cannot take."""
        return [each for each in self.current if is_lost(each) or each in self.missed]

    @property
    def travels(self) -> bool | None:
        """None until they have arrived or given the journey up. Landing counts as arriving."""
        if any(segment.state in _REFUNDED for segment in self.current):
            return False
        # A no-show on or after a lost flight is no choice of theirs: they may be stranded.
        could_take = takewhile(lambda segment: segment not in self.lost, self.since_last_flown)
        if any(segment in self.stayed_away for segment in could_take):
            return False
        last = self.current[-1]
        is_booked = self.is_booked(last) or was_removed_after_leaving(last)
        is_open = self.lost or not is_booked
        has_arrived = not is_open and last.flight.estimated_arrives <= timezone.now()
        return True if last.flown or has_arrived else None

    def is_booked(self, segment: Segment) -> bool:
        """A waiting refund that rests on `flown: false` takes no other right away."""
        is_in_doubt = any(not unflown.no_show for unflown in self.reported_unflown)
        return segment.state == State.ACTIVE or (segment.state == State.FROZEN and is_in_doubt)

    def is_broken(self, transfers: Transfers) -> bool:
        """Whether they may choose other flights for it free, now or on withdrawing a refund."""
        moved = [segment.pk for segment in self.current if segment not in self.agreed]
        journeys = trips.journeys(map(_unfrozen, self.current), transfers, moved=moved)
        return any(journey.is_broken for journey in journeys)

    def as_ruled(self, head: Head, finding: Finding, records: Records) -> Finding:
        """The finding or, if it is a question that staff have answered, their latest answer."""
        if finding.owed is not None:
            return finding
        for ruling in reversed(records.rulings[self.current[0].booking_id]):
            is_its_own = ruling.flight_id in self.flight_ids
            if is_its_own and (ruling.head, ruling.question) == (head, finding.rule):
                return Finding(bool(ruling.amount_minor), "As decided by our staff", ruling.amount)
        return finding

    def since(self, baseline: list[Segment]) -> list[Segment]:
        """Every segment whose fate counts, when measuring from this baseline."""
        if baseline is self.original:
            return [*self.replaced, *self.current]
        return list(dict.fromkeys([*baseline, *self.current]))

    def wait(self, baseline: list[Segment]) -> Wait:
        promised = {each.flight.origin: each.promised_departure for each in baseline}
        promised[self.current[0].flight.origin] = baseline[0].promised_departure
        if self.lost:
            first = self.lost[0]
            since = promised.get(first.flight.origin, first.promised_departure)
            return Wait(first.flight, since, None)
        flights = [each.flight for each in self.current if each.flight.origin in promised]
        shifts = {each: each.estimated_departs - promised[each.origin] for each in flights}
        leaves_early = shifts[flights[0]] < _MUCH_EARLIER
        worst = flights[0] if leaves_early else max(flights, key=shifts.__getitem__)
        return Wait(worst, promised[worst.origin], worst.estimated_departs)

    def lateness(self, baseline: list[Segment]) -> timedelta | None:
        arrives = self.current[-1].flight.estimated_arrives
        return None if self.lost else arrives - baseline[-1].promised_arrival


def of_booking(booking: Booking, records: Records) -> list[History]:
    return ending_in(booked_or_refunded(records.segments[booking.pk]), records.replaced, records)


def booked_or_refunded(segments: Iterable[Segment]) -> list[Segment]:
    """Those that are booked or were refunded: the last flights of their journeys' histories."""
    return in_order(each for each in segments if each.state in (*Segment.CURRENT, *_REFUNDED))


def before_changes_by_choice(booking: Booking, records: Records) -> Iterator[History]:
    """Each rebooked journey that the passenger went on to change, as it stood until they did."""
    segments = sorted(records.segments[booking.pk], key=lambda segment: segment.pk)
    for at, chosen in enumerate(segments):
        if _by_choice(chosen):
            gone = {old for each in segments[:at] for old in records.replaced[each.pk]}
            stood = (each for each in segments[:at] if each.state != State.REMOVED)
            promised = in_order(_as_promised(each) for each in stood if each not in gone)
            left = set(records.replaced[chosen.pk])
            for history in ending_in(promised, records.replaced, records):
                if history.replaced and left.intersection(history.current):
                    yield history


def ending_in(
    standing: list[Segment], replaced: Mapping[int, list[Segment]], records: Records
) -> list[History]:
    """`replaced` gives, by segment, those that it came in place of."""

    def traced(some: Iterable[Segment], stops: Callable[[Segment], bool]) -> list[Segment]:
        found = set()
        for segment in some:
            earlier = [] if stops(segment) else replaced[segment.pk]
            found.update(traced(earlier, stops) if earlier else [segment])
        return in_order(found)

    def replaced_by(some: Iterable[Segment]) -> list[Segment]:
        earlier = {old for each in some if not _by_choice(each) for old in replaced[each.pk]}
        return in_order(earlier.union(replaced_by(earlier))) if earlier else []

    histories = []
    originals = {segment: traced([segment], _by_choice) for segment in standing}
    for journey in trips.in_journeys(traced(standing, _by_choice), records.transfers):
        if current := [each for each in standing if originals[each][0] in journey]:
            original = traced(current, _by_choice)
            agreed = traced(current, lambda segment: segment.from_offer_id is not None)
            history = History(
                original=original,
                agreed=agreed,
                current=current,
                replaced=replaced_by(current),
                missed=trips.missed_connections(current, records.transfers),
                could_have_stayed=agreed != original and _has_a_way(original, records),
            )
            histories.append(history)
    return histories


def disrupting_segments(segments: list[Segment]) -> list[Segment]:
    """Those whose flights explain the disruption: the gravest kind that there is."""
    kinds = (
        (each for each in segments if each.denied_boarding and not each.flown),
        filter(is_lost, segments),
        (each for each in segments if schedule_shift(each) >= _NOTICEABLY),
        (each for each in segments if each.state == State.MOVED),
        filter(schedule_shift, segments),
    )
    return next(filter(None, map(list, kinds)), segments[:1])


def notified_at(segment: Segment) -> datetime:
    """The carrier must prove notice, so with none on record it dates from the desk's last news."""
    flight = segment.flight
    if flight.is_cancelled or (schedule_shift(segment) and not segment.denied_boarding):
        return flight.announced_at or flight.changed_at or flight.updated_at
    return segment.booking.changed_at


def was_removed_after_leaving(segment: Segment) -> bool:
    """Reservation systems purge flights that have been flown. That takes no right away."""
    if segment.state != State.REMOVED or is_lost(segment):
        return False
    if segment.flown or segment.removed_at is None:
        return segment.flown
    return segment.removed_at >= segment.flight.estimated_departs and not segment.no_show


def was_dropped(segment: Segment) -> bool:
    """Removed by the airline before they could fly it."""
    return segment.state == State.REMOVED and not was_removed_after_leaving(segment)


def _unfrozen(segment: Segment) -> Segment:
    if segment.state == State.FROZEN:
        segment = copy(segment)
        segment.state = State.ACTIVE
    return segment


def _as_promised(segment: Segment) -> Segment:
    """A copy that knows nothing of what became of its flight after the passenger left it."""
    flight = copy(segment.flight)
    flight.status = Flight.Status.SCHEDULED
    flight.estimated_departs = segment.promised_departure
    flight.estimated_arrives = segment.promised_arrival
    left = copy(segment)
    left.flight, left.state, left.flown, left.denied_boarding = flight, State.REPLACED, False, False
    left.no_show, left.unflown_at, left.downgraded_from = False, None, ""
    return left


def _has_a_way(segments: list[Segment], records: Records) -> bool:
    has_none = any(each.flight.is_cancelled or each.denied_boarding for each in segments)
    return not (has_none or trips.missed_connections(segments, records.transfers))


def is_lost(segment: Segment) -> bool:
    return not segment.flown and (segment.flight.is_cancelled or segment.denied_boarding)


def schedule_shift(segment: Segment) -> timedelta:
    flight = segment.flight
    return max(
        abs(flight.estimated_arrives - segment.promised_arrival),
        abs(flight.estimated_departs - segment.promised_departure),
    )


def _by_choice(segment: Segment) -> bool:
    """An intact return that moved along with a broken journey counts as a choice too."""
    offer = segment.from_offer
    return offer is not None and (
        offer.ground != Offer.Ground.DISRUPTION or offer.is_on_return(segment.promised_departure)
    )


def in_order(segments: Iterable[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda segment: (segment.promised_departure, segment.pk))


def has_removed_flights(booking: Booking, records: Records) -> bool:
    return any(segment.state == Segment.State.REMOVED for segment in records.segments[booking.pk])


def with_removed_flights(booking: Booking, records: Records) -> list[History]:
    """Like `histories.of`, with the removed flights that still bear on what is owed."""
    segments = records.segments[booking.pk]
    superseded = {old for segment in segments for old in records.replaced[segment.pk]}
    removed = [s for s in segments if s.state == Segment.State.REMOVED and s not in superseded]
    standing = booked_or_refunded(segments)
    disrupted = [segment for segment in removed if _was_disrupted(segment, records)]
    restored, swaps = [], {}
    for stretch in trips.in_journeys(in_order(removed), records.transfers):
        is_disrupted = any(segment in disrupted for segment in stretch)
        new = [each for each in swapped_for(stretch, records) if not records.replaced[each.pk]]
        if new and is_disrupted:
            swaps.update({segment.pk: stretch for segment in new if not segment.from_offer_id})
        elif not new and any(_went_with(stretch[0], other) for other in disrupted):
            restored += stretch
        else:
            restored += filter(was_removed_after_leaving, stretch)
    replaced = records.replaced
    if swaps:
        replaced = defaultdict(list, {each.pk: replaced[each.pk] for each in segments} | swaps)
    return ending_in(in_order([*standing, *restored]), replaced, records)


def swapped_for(stretch: list[Segment], records: Records) -> list[Segment]:
    """The flights that the airline seems to have booked in place of these removed ones."""
    if all(segment.flown for segment in stretch):
        return []
    standing = booked_or_refunded(records.segments[stretch[0].booking_id])
    newest = max(segment.pk for segment in stretch)
    return [each for each in same_way(stretch, standing, records.transfers) if each.pk > newest]


def same_way(stretch: list[Segment], others: list[Segment], transfers: Transfers) -> list[Segment]:
    """The journey just after or just before the stretch, if it has the same start or end."""
    origins = transfers.around(stretch[0].flight.origin)
    destinations = transfers.around(stretch[-1].flight.destination)
    journeys, departs = trips.in_journeys(others, transfers), stretch[0].promised_departure
    earlier = [journey for journey in journeys if journey[0].promised_departure < departs]
    for journey in (*journeys[len(earlier) :][:1], *earlier[-1:]):
        if journey[0].flight.origin in origins or journey[-1].flight.destination in destinations:
            return journey
    return []


def _was_disrupted(segment: Segment, records: Records) -> bool:
    """By the time of its removal. What befalls a flight after that is nothing to the passenger."""
    if records.replaced[segment.pk] or segment.denied_boarding:
        return True
    flight, removed_at = segment.flight, segment.removed_at
    if not (flight.is_cancelled or schedule_shift(segment) >= _DISRUPTED_FROM):
        return False
    if not (flight.announced_at and removed_at) or was_removed_after_leaving(segment):
        return True
    return flight.announced_at <= removed_at + _SAME_NEWS


def _went_with(segment: Segment, other: Segment) -> bool:
    if not (segment.removed_at and other.removed_at):
        return segment == other
    return abs(segment.removed_at - other.removed_at) <= _SAME_NEWS
