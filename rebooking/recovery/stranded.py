"""Finding the bookings that need new flights, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, F, Max, Q, QuerySet

from rebooking.bookings import parties, trips
from rebooking.bookings.trips import Journey, Trouble
from rebooking.core import bulk
from rebooking.core.policy import DIVIDE_PARTIES
from rebooking.core.policy_travel import Transfers
from rebooking.models import Booking, Cabin, Flight, Leg, Offer, Passenger, Segment
from rebooking.models.recovery import Reason
from rebooking.offers.showing import DECLINED
from rebooking.recovery.problem import UNPLACED_MINUTES

UNPLACED = timedelta(minutes=UNPLACED_MINUTES)
WEIGHT_OF_A_STEP = 0.25
"""What each tier, and each cabin above economy, adds to a passenger's weight of one."""

_HIGHEST_TIER = 20
_IS_RULED_OUT = Q(offer__withdrawn_because=DECLINED) | Q(offer__state=Offer.State.UNCONFIRMED)
_CABIN_STEPS = {cabin: steps for steps, cabin in enumerate(Cabin.values)}
_NO_WAY_THERE = (
    Trouble.CANCELLED,
    Trouble.DENIED_BOARDING,
    Trouble.MISSED_CONNECTION,
    Trouble.DIVERTED,
)


@dataclass(frozen=True, slots=True)
class StrandedBooking:
    """A booking's passengers who need new flights, and their first broken journey.

    A divided booking may have several.
    """

    booking: Booking
    journey: Journey
    size: int
    tier: int
    needs_assistance: bool
    declined: frozenset[tuple[int, ...]]
    infants: int = 0
    adults: int = 0
    passenger_ids: Sequence[int] = ()
    """Empty if it is everyone on the booking."""
    back: Journey | None = None
    """The next journey, if it may move with this one."""
    every_segment: Sequence[Segment] = ()
    """The booking's segments, in any state."""

    @property
    def seats(self) -> int:
        return self.size - self.infants

    def is_for(self, passenger: Passenger) -> bool:
        return not self.passenger_ids or passenger.pk in self.passenger_ids

    @property
    def weight(self) -> float:
        steps = min(self.tier, _HIGHEST_TIER) + _CABIN_STEPS[self.journey.cabin]
        return 1 + WEIGHT_OF_A_STEP * steps

    @property
    def due(self) -> datetime:
        """When they were promised to arrive."""
        return self.journey.segments[-1].promised_arrival

    @property
    def has_a_way_there(self) -> bool:
        """Whether their own flights still get them there, however late."""
        return self.journey.trouble not in _NO_WAY_THERE

    @property
    def delay_if_left(self) -> timedelta:
        """Their delay if they get no new flights."""
        if self.has_a_way_there:
            return min(self.journey.segments[-1].lateness, UNPLACED)
        return UNPLACED


@dataclass(frozen=True, slots=True)
class Skipped:
    """A booking's passengers whom a plan gives no flights to, and why."""

    booking: Booking
    size: int
    reason: Reason


class _Counts(NamedTuple):
    """What a plan needs to know about some passengers."""

    size: int
    tier: int
    assisted: int
    minors: int
    infants: int
    adults: int


_NOBODY = _Counts(0, 0, 0, 0, 0, 0)


def troubled(now: datetime, back: timedelta = UNPLACED) -> QuerySet[Segment]:
    """Return the segments, in any state, that are not as promised and at most `back` past."""
    return Segment.objects.filter(
        Q(flight__status__in=(Flight.Status.CANCELLED, Flight.Status.DIVERTED))
        | Q(denied_boarding=True)
        | ~Q(promised_departure=F("flight__estimated_departs"))
        | ~Q(promised_arrival=F("flight__estimated_arrives")),
        promised_arrival__gt=now - back,
    )


def affected(now: datetime) -> QuerySet[Booking]:
    """Return the bookings that may be broken. `read` decides which of them are."""
    current = troubled(now).filter(state__in=Segment.CURRENT)
    moved = Segment.objects.filter(state=Segment.State.MOVED, promised_arrival__gt=now - UNPLACED)
    return Booking.objects.filter(
        Q(pk__in=current.values("booking")) | Q(pk__in=moved.values("booking"))
    )


def offered_flights(now: datetime) -> QuerySet[Offer]:
    """Return the itinerary offers that are still live."""
    return Offer.objects.filter(state__in=Offer.LIVE, kind=Offer.Kind.ITINERARY, expires_at__gt=now)


def split_plannable(
    bookings: QuerySet[Booking], transfers: Transfers, now: datetime
) -> tuple[list[StrandedBooking], list[Skipped]]:
    """Split the broken bookings into those to plan for and those to skip, oldest first."""
    segments = Segment.objects.filter(booking__in=bookings)
    flights = Flight.objects.filter(pk__in=segments.values("flight")).in_bulk()
    trip: dict[int, list[Segment]] = defaultdict(list)
    for segment in bulk.load(segments):
        segment.flight = flights[segment.flight_id]
        trip[segment.booking_id].append(segment)
    moved, declined = trips.moved_among(segments), declined_by(bookings)
    counts = _counts(bookings)
    divided = passengers_of(pk for pk, groups in counts.items() if len(groups) > 1)
    live = offered_flights(now).filter(booking__in=bookings, may_hold=True)
    offered: dict[int, list[Offer]] = defaultdict(list)
    for offer in bulk.load(live, "booking_id", "passenger_ids"):
        offered[offer.booking_id].append(offer)
    may_divide = bool(divided) and DIVIDE_PARTIES.get()

    cases, left_alone = [], []
    for booking in bulk.load(bookings.order_by("pk")):
        theirs, groups, party = trip[booking.pk], counts[booking.pk], divided.get(booking.pk, [])
        if booking.is_confirming:
            left_alone.append(Skipped(booking, _sum(groups, groups).size, Reason.CONFIRMING))
            continue
        if waiting := {s.group for s in theirs if s.state == Segment.State.FROZEN}:
            left_alone.append(Skipped(booking, _sum(groups, waiting).size, Reason.REFUND_WAITING))
        found = trips.journeys(
            (segment for segment in theirs if segment.group not in waiting), transfers, moved=moved
        )
        for journey in _first_broken(found):
            size, tier, assisted, minors, infants, adults = _sum(groups, journey.groups)
            if not size:
                continue
            aboard = [passenger for passenger in party if passenger.group in journey.groups]
            some = aboard if len(aboard) < len(party) else []
            if any(not some or any(map(o.is_for, some)) for o in offered.get(booking.pk, ())):
                left_alone.append(Skipped(booking, size, Reason.LIVE_OFFER))
            elif booking.charged_back:
                left_alone.append(Skipped(booking, size, Reason.CHARGED_BACK))
            elif minors:
                left_alone.append(Skipped(booking, size, Reason.UNACCOMPANIED))
            elif some and (
                not may_divide
                or parties.who_is_left_alone(party, theirs, [some], journey.every_segment)
            ):
                left_alone.append(Skipped(booking, size, Reason.KEPT_TOGETHER))
            else:
                case = StrandedBooking(
                    booking,
                    journey,
                    size,
                    tier,
                    needs_assistance=bool(assisted),
                    declined=declined.get(booking.pk, frozenset()),
                    infants=infants,
                    adults=adults,
                    passenger_ids=tuple(passenger.pk for passenger in some),
                    back=trips.movable_return(journey, found) if journey.following else None,
                    every_segment=theirs,
                )
                cases.append(case)
    return cases, left_alone


def passengers_of(booking_ids: Iterable[int]) -> dict[int, list[Passenger]]:
    """Return the passengers of these bookings, in order, by booking id."""
    found = defaultdict(list)
    for passenger in bulk.load_among(Passenger.objects.all(), "booking", set(booking_ids)):
        found[passenger.booking_id].append(passenger)
    return found


def _first_broken(journeys: list[Journey]) -> Iterator[Journey]:
    """Yield the broken journeys that none of their passengers has an earlier broken one before."""
    served: set[int] = set()
    for journey in journeys:
        if journey.is_broken:
            if served.isdisjoint(journey.groups):
                yield journey
            served |= journey.groups


def _counts(bookings: QuerySet[Booking]) -> dict[int, dict[int, _Counts]]:
    """Count the passengers of each booking, by group."""
    passengers = Passenger.objects.filter(booking__in=bookings).order_by()
    rows = passengers.values_list("booking", "group").annotate(
        size=Count("pk"),
        top_tier=Max("tier"),
        assisted=Count("pk", filter=~Q(assistance="")),
        minors=Count("pk", filter=Q(unaccompanied=True)),
        infants=Count("pk", filter=Q(type=Passenger.Type.INFANT)),
        adults=Count("pk", filter=Q(type=Passenger.Type.ADULT)),
    )
    found: dict[int, dict[int, _Counts]] = defaultdict(dict)
    for booking_id, group, *counts in rows:
        found[booking_id][group] = _Counts(*counts)
    return found


def _sum(counts: dict[int, _Counts], groups: Collection[int]) -> _Counts:
    some = [counts.get(group, _NOBODY) for group in groups] or [_NOBODY]
    if len(some) == 1:
        return some[0]
    total = _Counts(*map(sum, zip(*some, strict=True)))
    return total._replace(tier=max(one.tier for one in some))


def declined_to_divide(booking_ids: Iterable[int]) -> set[int]:
    """Return those of the bookings that have said no to a division. A plan does not ask again."""
    legs = Leg.objects.filter(_IS_RULED_OUT).values_list("offer__booking", "passenger_ids")
    return {pk for pk, whose in bulk.among(legs, "offer__booking", set(booking_ids)) if whose}


def declined_by(bookings: QuerySet[Booking]) -> dict[int, frozenset[tuple[int, ...]]]:
    """Return, by booking id, the flight ids of each itinerary that it must not be offered again.

    Those are the ones that it declined, and any that the reservation system did not confirm.
    """
    legs = Leg.objects.filter(_IS_RULED_OUT, offer__booking__in=bookings)
    flights: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for booking_id, offer_id, flight_id in legs.values_list("offer__booking", "offer", "flight"):
        flights[booking_id][offer_id].append(flight_id)
    return {pk: frozenset(map(tuple, by_offer.values())) for pk, by_offer in flights.items()}
