"""Splitting a booking into journeys, and deciding which of them are broken.

A journey is the flights in one direction. A broken one can be rebooked free. Only the functions
that take a booking, its id or a queryset run queries.

The groups of a divided party are followed one by one. Those with the same flights in one direction
share that journey.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import dropwhile, pairwise
from operator import attrgetter
from typing import TypeVar

from django.db.models import QuerySet, TextChoices

from rebooking.bookings import diversions
from rebooking.core.airports import Airport, airport
from rebooking.core.phrases import phrase_in
from rebooking.core.policy_travel import Transfers
from rebooking.models import Booking, Flight, Passenger, Segment
from rebooking.models.bookings import cabin_of
from rebooking.models.groups import by_group, seats_for
from rebooking.models.rights import Breakage

Key = TypeVar("Key")

# Any trip that some law would refund must count as broken. `entitlements` decides what is owed.
_LATE_DOMESTIC = timedelta(hours=3)  # 14 CFR 260.2, and Canada's APPR s.17.
_LATE_INTERNATIONAL = timedelta(hours=6)
_LATE_LEAVING = timedelta(hours=5)  # EU261 and UK261, Art. 6.
_EARLY = timedelta(hours=1)  # The same, by Azurair.
_MAX_STOP = timedelta(hours=24)
MARGIN = timedelta(minutes=15)
"""How far estimates must recover before a journey stops being broken, since they fluctuate."""


class Trouble(TextChoices):
    """The ways in which a journey can be broken."""

    CANCELLED = "cancelled", phrase_in("trouble", "Cancelled")
    DENIED_BOARDING = "denied_boarding", phrase_in("trouble", "Denied boarding")
    MISSED_CONNECTION = "missed_connection", phrase_in("trouble", "Missed connection")
    DELAYED = "delayed", phrase_in("trouble", "Long delay")
    EARLIER = "earlier", phrase_in("trouble", "Moved earlier")
    MOVED = "moved", phrase_in("trouble", "Moved by the airline")
    DIVERTED = "diverted", phrase_in("trouble", "Diverted")


BY_ESTIMATES = (Trouble.MISSED_CONNECTION, Trouble.DELAYED, Trouble.EARLIER)


@dataclass(frozen=True)
class Journey:
    """The flights still to fly in one direction, with the booking's flights before and after."""

    segments: list[Segment]
    previous: Flight | None
    following: Flight | None
    trouble: Trouble | None
    booked_with: frozenset[str]
    """The carriers that were first booked, even if the desk has since rebooked onto others."""
    near_trouble: Trouble | None = None
    """The trouble that it would have if its estimates were worse by `MARGIN`."""
    alongside: list[Segment] = field(default_factory=list)
    """The segments that other groups have on the same flights."""
    only: Collection[Passenger] = ()
    """If any are named, it is about these passengers alone."""

    @cached_property
    def passengers(self) -> list[Passenger]:
        groups, only = self.groups, set(self.only)
        return [one for one in self._party if one.group in groups and (not only or one in only)]

    @property
    def is_for_all(self) -> bool:
        """Whether its passengers are everyone on the booking."""
        return len(self.passengers) == len(self._party)

    @cached_property
    def _party(self) -> list[Passenger]:
        return self.segments[0].booking.party()

    @property
    def seats(self) -> int:
        return seats_for(self.passengers)

    @property
    def every_segment(self) -> list[Segment]:
        return [*self.segments, *self.alongside]

    @property
    def groups(self) -> set[int]:
        return {segment.group for segment in self.every_segment}

    def for_every_group(self, some: Iterable[Segment]) -> list[Segment]:
        """Return each group's segments on the same flights as `some`."""
        flights = {segment.flight_id for segment in some}
        return [segment for segment in self.every_segment if segment.flight_id in flights]

    @cached_property
    def origin(self) -> Airport:
        """Where new flights must leave from. After a diversion, that is where they landed."""
        if self.diverted and self.diverted.diverted_to:
            return airport(self.diverted.diverted_to)
        return self.segments[0].flight.origin_airport

    @property
    def diverted(self) -> Flight | None:
        """The flight that they were on, if it was diverted."""
        first = self.segments[0].flight
        return first if self.trouble == Trouble.DIVERTED and first.is_diverted else None

    @cached_property
    def destination(self) -> Airport:
        return self.segments[-1].flight.destination_airport

    @property
    def departs(self) -> datetime:
        return self.segments[0].flight.departs

    @property
    def cabin(self) -> str:
        return cabin_of(self.segments)

    @property
    def is_broken(self) -> bool:
        return self.trouble is not None

    @property
    def is_borderline(self) -> bool:
        """Whether it is broken only because its estimates have recovered by less than `MARGIN`."""
        return self.is_broken and self.near_trouble is not None


def journeys_of(booking: Booking, only: Collection[Passenger] = ()) -> list[Journey]:
    """Return the booking's remaining journeys in order, or `only` those of some passengers."""
    groups = {passenger.group for passenger in only}
    segments = [s for s in booking.every_segment() if not only or s.group in groups]
    was_moved = any(segment.state == Segment.State.MOVED for segment in segments)
    moved = moved_among(booking.segments.all()) if was_moved else set()
    found = journeys(segments, Transfers.current(), moved=moved)
    found = with_borderline_breaks({booking.pk: found})[booking.pk]
    return [replace(journey, only=only) for journey in found] if only else found


def with_borderline_breaks(trips: dict[Key, list[Journey]]) -> dict[Key, list[Journey]]:
    """Keep a journey broken if estimates broke it and have recovered by less than `MARGIN`.

    It keeps its offers and its free change. The margin does not affect what the law owes.
    """
    near = {key: found for key, found in trips.items() if any(j.near_trouble for j in found)}
    if not near:
        return trips
    ids = {found[0].segments[0].booking_id for found in near.values()}
    standing = Breakage.objects.filter(booking__in=ids, stands=True, trouble__in=BY_ESTIMATES)
    broken = set(standing.values_list("booking", "flight"))

    def judged(journey: Journey) -> Journey:
        was_broken = any((s.booking_id, s.flight_id) in broken for s in journey.segments)
        trouble = journey.trouble or (journey.near_trouble if was_broken else None)
        return replace(journey, trouble=trouble)

    return trips | {key: list(map(judged, found)) for key, found in near.items()}


def trouble_of(legs: list[Segment], transfers: Transfers) -> Trouble | None:
    """Return the trouble that these flights have, whether or not they are still booked."""
    return _trouble(legs, missed_connections(legs, transfers), ())


def trouble_within_margin(legs: list[Segment], transfers: Transfers) -> Trouble | None:
    """Return the trouble that these flights have or are within `MARGIN` of, booked or not."""
    return _trouble(legs, missed_connections(legs, transfers, MARGIN), (), MARGIN)


def journey_to_change(booking: Booking) -> Journey | None:
    """Return the booking's first broken journey or, if none is broken, its next one."""
    return first_to_change(journeys_of(booking))


def segments_ahead(booking: Booking) -> list[Segment]:
    """Return the booking's segments that are still to be flown. See `ahead`."""
    return ahead(booking.current_segments(), Transfers.current())


def moved_among(segments: QuerySet[Segment]) -> set[int]:
    """Return the ids of the segments that the airline booked in place of others."""
    moved = segments.filter(replaces__state=Segment.State.MOVED)
    return set(moved.values_list("pk", flat=True))


def later_than(journey: Journey, found: Sequence[Journey]) -> Journey | None:
    """Return its passengers' last journey, usually the way home, or None if this is the last."""
    return next(reversed(_after(journey, found)), None)


def movable_return(journey: Journey, found: Sequence[Journey]) -> Journey | None:
    """Return the journey after a broken one, which may be moved with it for free.

    `found` has the journeys of the same passengers.
    """
    back = next(iter(_after(journey, found)), None)
    is_theirs = back is not None and back.groups == journey.groups
    return back if journey.is_broken and is_theirs else None


def stay_between(journey: Journey, back: Journey) -> timedelta:
    """Return how long they were to stay between a journey and the next, as booked."""
    return back.segments[0].promised_departure - journey.segments[-1].promised_arrival


def _after(journey: Journey, found: Sequence[Journey]) -> list[Journey]:
    theirs = (other for other in found if other.groups & journey.groups)
    return list(dropwhile(lambda other: other.segments != journey.segments, theirs))[1:]


def first_to_change(found: Iterable[Journey]) -> Journey | None:
    """Return the first broken journey or, if none is broken, the next one."""
    return min(found, key=lambda journey: not journey.is_broken, default=None)


def journeys(
    segments: Iterable[Segment], transfers: Transfers, *, moved: Collection[int] = ()
) -> list[Journey]:
    """Build one booking's remaining journeys from all of its segments, with flights loaded."""
    trips = [_journeys_of_group(theirs, transfers, moved) for theirs in by_group(segments)]
    if len(trips) == 1:
        return trips[0]
    alike: dict[object, list[Journey]] = {}
    for journey in (journey for trip in trips for journey in trip):
        seats = [(segment.flight_id, segment.cabin) for segment in journey.segments]
        alike.setdefault((*seats, journey.trouble, journey.near_trouble), []).append(journey)
    return sorted(map(_shared, alike.values()), key=lambda shared: _as_booked(shared.segments[0]))


def _shared(alike: list[Journey]) -> Journey:
    """Join several groups' journeys on the same flights. New flights must suit all their trips."""
    earlier = [journey.previous for journey in alike if journey.previous]
    later = [journey.following for journey in alike if journey.following]
    return replace(
        alike[0],
        alongside=[segment for journey in alike[1:] for segment in journey.segments],
        previous=max(earlier, key=lambda flight: flight.estimated_arrives, default=None),
        following=min(later, key=lambda flight: flight.estimated_departs, default=None),
    )


def _journeys_of_group(
    segments: list[Segment], transfers: Transfers, moved: Collection[int]
) -> list[Journey]:
    trip = _in_order(segments)
    stretches = in_journeys(_ahead(trip, transfers), transfers)
    missed = missed_connections(trip, transfers)
    nearly_missed = missed_connections(trip, transfers, MARGIN)
    found = []
    for at, legs in enumerate(stretches):
        trouble = _trouble(legs, missed, moved)
        earlier = _taken(trip[: trip.index(legs[0])])
        later = _taken(segment for journey in stretches[at + 1 :] for segment in journey)
        found.append(
            Journey(
                legs,
                previous=max(earlier, key=lambda flight: flight.estimated_arrives, default=None),
                following=next(iter(later), None),
                trouble=trouble,
                booked_with=_booked_with(legs, segments),
                near_trouble=None if trouble else _trouble(legs, nearly_missed, moved, MARGIN),
            )
        )
    return found


def ahead(segments: Iterable[Segment], transfers: Transfers) -> list[Segment]:
    """Return the segments still to be flown, except those frozen by a waiting refund.

    A flight that left after the trip broke still counts, since they could not have boarded it. So
    does one that was diverted, since it has not got them there.
    """
    trips = map(_in_order, by_group(segments))
    return [segment for trip in trips for segment in _ahead(trip, transfers)]


def _ahead(trip: list[Segment], transfers: Transfers) -> list[Segment]:
    missed = missed_connections(trip, transfers)
    last_flown = max((at for at, segment in enumerate(trip) if segment.flown), default=-1)
    if last_flown >= 0 and diversions.is_stranded(trip[last_flown]):
        last_flown -= 1
    rest = dropwhile(
        lambda segment: (
            segment.flight.has_left
            and not (
                segment.denied_boarding or segment in missed or diversions.is_stranded(segment)
            )
        ),
        trip[last_flown + 1 :],
    )
    return [segment for segment in rest if segment.state == Segment.State.ACTIVE]


def in_journeys(segments: Iterable[Segment], transfers: Transfers) -> list[list[Segment]]:
    """Split ordered segments into journeys, one group after another.

    A journey ends where the trip turns back or stops for over a day.
    """
    stretches: list[list[Segment]] = []
    for segment in sorted(segments, key=attrgetter("group")):
        if stretches and _continues(stretches[-1], segment, transfers):
            stretches[-1].append(segment)
        else:
            stretches.append([segment])
    return stretches


def missed_connections(
    segments: Sequence[Segment], transfers: Transfers, margin: timedelta = timedelta(0)
) -> list[Segment]:
    """Return the onward segments that can no longer be caught.

    A connection below the airport's minimum is not missed if it was sold that short.
    """
    missed = []
    for inbound, onward in pairwise(sorted(segments, key=attrgetter("group"))):
        first, second = inbound.flight, onward.flight
        if inbound.group != onward.group:
            continue
        if first.is_cancelled or second.is_cancelled or onward.flown:
            continue
        as_sold = onward.promised_departure - inbound.promised_arrival
        needed = min(transfers.needed(first.destination, second.origin) + margin, as_sold)
        if second.estimated_departs - first.estimated_arrives < needed:
            missed.append(onward)
    return missed


def is_broken(segment: Segment) -> bool:
    """Whether the flight is disrupted, and the passenger cannot have flown it anyway."""
    boarded = segment.flight.has_left and not segment.denied_boarding
    is_unflown = not (segment.flown or boarded) or diversions.is_stranded(segment)
    return was_disrupted(segment) and is_unflown


def was_disrupted(segment: Segment) -> bool:
    """Whether this flight was cancelled, overbooked, diverted or very late.

    Connections are not considered.
    """
    return falls_short(segment) or _arrives_very_late(segment)


def falls_short(segment: Segment) -> bool:
    """Whether this flight does not get them to its destination, however late."""
    is_unseated = segment.flight.is_cancelled or segment.denied_boarding
    return is_unseated or diversions.was_diverted(segment)


def _trouble(
    legs: list[Segment],
    missed: list[Segment],
    moved: Collection[int],
    margin: timedelta = timedelta(0),
) -> Trouble | None:
    if diversions.is_stranded(legs[0]) and legs[0] not in missed:
        return Trouble.DIVERTED
    if any(segment.flight.is_cancelled for segment in legs):
        return Trouble.CANCELLED
    if any(segment.denied_boarding for segment in legs):
        return Trouble.DENIED_BOARDING
    if any(segment in missed for segment in legs):
        return Trouble.MISSED_CONNECTION
    if any(map(diversions.is_stranded, legs)):
        return Trouble.DIVERTED
    if any(segment.pk in moved for segment in legs):
        return Trouble.MOVED
    shifts = [segment.flight.estimated_departs - segment.promised_departure for segment in legs]
    stops = [
        legs[0].flight.origin_airport,
        *(segment.flight.destination_airport for segment in legs),
    ]
    latest = max(*shifts, *(segment.lateness for segment in legs))
    in_canada = any(stop.country == "CA" for stop in stops)
    if max(shifts) + margin >= _LATE_LEAVING or (in_canada and latest + margin >= _LATE_DOMESTIC):
        return Trouble.DELAYED
    if any(_arrives_very_late(segment, margin) for segment in legs):
        return Trouble.DELAYED
    return Trouble.EARLIER if min(shifts) - margin < -_EARLY else None


def _arrives_very_late(segment: Segment, margin: timedelta = timedelta(0)) -> bool:
    ends = (segment.flight.origin_airport, segment.flight.destination_airport)
    domestic = all(end.in_united_states for end in ends)
    return segment.lateness + margin >= (_LATE_DOMESTIC if domestic else _LATE_INTERNATIONAL)


def _in_order(segments: Iterable[Segment]) -> list[Segment]:
    """Sort the current segments by departure as booked.

    The desk connects flights by estimated times, so the scheduled order may be wrong.
    """
    return sorted(
        (segment for segment in segments if segment.state in Segment.CURRENT),
        key=lambda segment: (_as_booked(segment)[0], segment.pk),
    )


def _as_booked(segment: Segment) -> tuple[datetime, datetime]:
    if segment.from_offer_id:
        return segment.promised_departure, segment.promised_arrival
    return segment.flight.departs, segment.flight.arrives


def _continues(journey: list[Segment], segment: Segment, transfers: Transfers) -> bool:
    previous, flight = journey[-1], segment.flight
    if previous.group != segment.group:
        return False
    near_its_end = transfers.around(flight.destination)
    turns_back = any(earlier.flight.origin in near_its_end for earlier in journey)
    connects = _as_booked(segment)[0] - _as_booked(previous)[1] <= _MAX_STOP
    return flight.origin == previous.flight.destination and connects and not turns_back


def _taken(segments: Iterable[Segment]) -> list[Flight]:
    return [
        segment.flight
        for segment in segments
        if not (segment.flight.is_cancelled or segment.denied_boarding)
    ]


def _booked_with(legs: list[Segment], segments: list[Segment]) -> frozenset[str]:
    booked = [segment for segment in legs if not segment.from_offer_id]
    if len(booked) < len(legs):
        replaced = (old for old in segments if old.state == Segment.State.REPLACED)
        booked += [old for old in replaced if not old.from_offer_id]
    return frozenset(segment.flight.carrier for segment in booked or legs)
