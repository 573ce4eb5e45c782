"""Reading a booking as journeys, and telling which of them is broken.

Only the functions that take a booking or a queryset ask the database anything.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import dropwhile, pairwise

from django.db.models import QuerySet, TextChoices

from rebooking.core.airports import Airport
from rebooking.core.policy_travel import Transfers
from rebooking.models import Booking, Flight, Segment
from rebooking.models.bookings import cabin_of
from rebooking.models.rights import Breakage

# A trip that any regime would refund must count as broken. What is owed is for `entitlements`.
_LATE_AT_HOME = timedelta(hours=3)  # 14 CFR 260.2, and Canada's APPR s.17.
_LATE_ABROAD = timedelta(hours=6)
_LATE_LEAVING = timedelta(hours=5)  # EU261 and UK261, Art. 6.
_EARLY = timedelta(hours=1)  # The same, by Azurair.
_LONGEST_STOP = timedelta(hours=24)
MARGIN = timedelta(minutes=15)
"""Estimates wobble, so a journey that they broke is mended only once it clears the line by this."""


class Trouble(TextChoices):
    CANCELLED = "cancelled", "Cancelled"
    DENIED_BOARDING = "denied_boarding", "Denied boarding"
    MISSED_CONNECTION = "missed_connection", "Missed connection"
    DELAYED = "delayed", "Long delay"
    EARLIER = "earlier", "Moved earlier"
    MOVED = "moved", "Moved by the airline"


BY_ESTIMATES = (Trouble.MISSED_CONNECTION, Trouble.DELAYED, Trouble.EARLIER)


@dataclass(frozen=True)
class Journey:
    """The flights still ahead in one direction, and the flights on either side of them."""

    segments: list[Segment]
    previous: Flight | None
    following: Flight | None
    trouble: Trouble | None
    booked_with: frozenset[str]
    """The carriers that were booked, whichever the desk has put them on since."""
    near_trouble: Trouble | None = None
    """The trouble that its estimates have just cleared, by less than `MARGIN`."""

    @cached_property
    def origin(self) -> Airport:
        return self.segments[0].flight.origin_airport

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
        """Whether it counts as broken only until its estimates clear the line by `MARGIN`."""
        return self.is_broken and self.near_trouble is not None


def journeys_of(booking: Booking) -> list[Journey]:
    segments = booking.every_segment()
    was_moved = any(segment.state == Segment.State.MOVED for segment in segments)
    moved = moved_among(booking.segments.all()) if was_moved else set()
    found = journeys(segments, Transfers.current(), moved=moved)
    return with_borderline_breaks({booking.pk: found})[booking.pk]


def with_borderline_breaks(by_booking: dict[int, list[Journey]]) -> dict[int, list[Journey]]:
    """The same journeys, but one that estimates broke and have barely mended is still broken.

    That keeps its offers and its free change. What the law owes goes by the estimates alone.
    """
    near = [pk for pk, found in by_booking.items() if any(j.near_trouble for j in found)]
    if not near:
        return by_booking
    standing = Breakage.objects.filter(booking__in=near, stands=True, trouble__in=BY_ESTIMATES)
    broken = set(standing.values_list("booking", "flight"))

    def judged(journey: Journey) -> Journey:
        was_broken = any((s.booking_id, s.flight_id) in broken for s in journey.segments)
        trouble = journey.trouble or (journey.near_trouble if was_broken else None)
        return replace(journey, trouble=trouble)

    return by_booking | {pk: list(map(judged, by_booking[pk])) for pk in near}


def trouble_within_margin(group: list[Segment], transfers: Transfers) -> Trouble | None:
    """What is wrong, or nearly wrong, with one journey's flights, booked or not."""
    return _trouble(group, missed_connections(group, transfers, MARGIN), (), MARGIN)


def journey_to_change(booking: Booking) -> Journey | None:
    return first_to_change(journeys_of(booking))


def segments_ahead(booking: Booking) -> list[Segment]:
    return ahead(booking.current_segments(), Transfers.current())


def moved_among(segments: QuerySet[Segment]) -> set[int]:
    """The ids of those that the airline put in place of others."""
    moved = segments.filter(replaces__state=Segment.State.MOVED)
    return set(moved.values_list("pk", flat=True))


def later_than(journey: Journey, found: Sequence[Journey]) -> Journey | None:
    """The last journey, usually the way home, unless that is this one."""
    return found[-1] if found[-1] is not journey else None


def movable_return(journey: Journey, found: Sequence[Journey]) -> Journey | None:
    """The intact journey after a broken one, which may move with it for free.

    One that is broken itself is changed on its own, which keeps its rights.
    """
    after = (later for earlier, later in pairwise(found) if earlier.segments == journey.segments)
    back = next(after, None)
    return back if journey.is_broken and back and not back.is_broken else None


def first_to_change(found: Iterable[Journey]) -> Journey | None:
    """The first broken journey or, if none is broken, the next one."""
    return min(found, key=lambda journey: not journey.is_broken, default=None)


def journeys(
    segments: Iterable[Segment], transfers: Transfers, *, moved: Collection[int] = ()
) -> list[Journey]:
    """What is left of one booking, from its segments in any state, each with its flight."""
    segments = list(segments)
    trip = _in_order(segments)
    groups = in_journeys(ahead(trip, transfers), transfers)
    missed = missed_connections(trip, transfers)
    nearly_missed = missed_connections(trip, transfers, MARGIN)
    found = []
    for at, group in enumerate(groups):
        trouble = _trouble(group, missed, moved)
        earlier = _taken(trip[: trip.index(group[0])])
        later = _taken(segment for each in groups[at + 1 :] for segment in each)
        found.append(
            Journey(
                group,
                previous=max(earlier, key=lambda flight: flight.estimated_arrives, default=None),
                following=next(iter(later), None),
                trouble=trouble,
                booked_with=_booked_with(group, segments),
                near_trouble=None if trouble else _trouble(group, nearly_missed, moved, MARGIN),
            )
        )
    return found


def ahead(segments: Iterable[Segment], transfers: Transfers) -> list[Segment]:
    """What the passenger has still to fly, less anything that a waiting refund has frozen.

    A flight that left after their trip broke counts as ahead: they were not there to board it.
    """
    trip = _in_order(segments)
    missed = missed_connections(trip, transfers)
    last_flown = max((at for at, segment in enumerate(trip) if segment.flown), default=-1)
    rest = dropwhile(
        lambda segment: (
            segment.flight.has_left and not (segment.denied_boarding or segment in missed)
        ),
        trip[last_flown + 1 :],
    )
    return [segment for segment in rest if segment.state == Segment.State.ACTIVE]


def in_journeys(segments: Iterable[Segment], transfers: Transfers) -> list[list[Segment]]:
    """Segments that are in order, parted where the trip turns back or stops for over a day."""
    groups: list[list[Segment]] = []
    for segment in segments:
        if groups and _continues(groups[-1], segment, transfers):
            groups[-1].append(segment)
        else:
            groups.append([segment])
    return groups


def missed_connections(
    segments: Sequence[Segment], transfers: Transfers, margin: timedelta = timedelta(0)
) -> list[Segment]:
    """The onward flights that cannot be caught. A tight connection that was sold so is not one."""
    missed = []
    for inbound, onward in pairwise(segments):
        first, second = inbound.flight, onward.flight
        if first.is_cancelled or second.is_cancelled or onward.flown:
            continue
        as_sold = onward.promised_departure - inbound.promised_arrival
        needed = min(transfers.needed(first.destination, second.origin) + margin, as_sold)
        if second.estimated_departs - first.estimated_arrives < needed:
            missed.append(onward)
    return missed


def is_broken(segment: Segment) -> bool:
    """Disrupted, and not something that the passenger may have put up with and flown."""
    boarded = segment.flight.has_left and not segment.denied_boarding
    return was_disrupted(segment) and not (segment.flown or boarded)


def was_disrupted(segment: Segment) -> bool:
    """By this flight alone. A journey can also break between its flights: see `Journey`."""
    return segment.flight.is_cancelled or segment.denied_boarding or _arrives_very_late(segment)


def _trouble(
    group: list[Segment],
    missed: list[Segment],
    moved: Collection[int],
    margin: timedelta = timedelta(0),
) -> Trouble | None:
    if any(segment.flight.is_cancelled for segment in group):
        return Trouble.CANCELLED
    if any(segment.denied_boarding for segment in group):
        return Trouble.DENIED_BOARDING
    if any(segment in missed for segment in group):
        return Trouble.MISSED_CONNECTION
    if any(segment.pk in moved for segment in group):
        return Trouble.MOVED
    shifts = [each.flight.estimated_departs - each.promised_departure for each in group]
    stops = [group[0].flight.origin_airport, *(each.flight.destination_airport for each in group)]
    latest = max(*shifts, *(segment.lateness for segment in group))
    in_canada = any(airport.country == "CA" for airport in stops)
    if max(shifts) + margin >= _LATE_LEAVING or (in_canada and latest + margin >= _LATE_AT_HOME):
        return Trouble.DELAYED
    if any(_arrives_very_late(segment, margin) for segment in group):
        return Trouble.DELAYED
    return Trouble.EARLIER if min(shifts) - margin < -_EARLY else None


def _arrives_very_late(segment: Segment, margin: timedelta = timedelta(0)) -> bool:
    ends = (segment.flight.origin_airport, segment.flight.destination_airport)
    domestic = all(airport.in_united_states for airport in ends)
    return segment.lateness + margin >= (_LATE_AT_HOME if domestic else _LATE_ABROAD)


def _in_order(segments: Iterable[Segment]) -> list[Segment]:
    """The desk connects flights by their estimated times, which may not be the scheduled order."""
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
    near_its_end = transfers.around(flight.destination)
    turns_back = any(earlier.flight.origin in near_its_end for earlier in journey)
    connects = _as_booked(segment)[0] - _as_booked(previous)[1] <= _LONGEST_STOP
    return flight.origin == previous.flight.destination and connects and not turns_back


def _taken(segments: Iterable[Segment]) -> list[Flight]:
    return [
        each.flight for each in segments if not (each.flight.is_cancelled or each.denied_boarding)
    ]


def _booked_with(group: list[Segment], segments: list[Segment]) -> frozenset[str]:
    booked = [segment for segment in group if not segment.from_offer_id]
    if len(booked) < len(group):
        replaced = (each for each in segments if each.state == Segment.State.REPLACED)
        booked += [each for each in replaced if not each.from_offer_id]
    return frozenset(segment.flight.carrier for segment in booked or group)
