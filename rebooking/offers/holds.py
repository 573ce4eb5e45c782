"""Seat inventory: counting free seats, and holding, taking and releasing them for offers.

Seats that are held or taken are "out". Callers hold the booking's lock, and also the flights' locks
before they hold or take seats.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any, Protocol

from django.db.models import (
    Expression,
    ExpressionWrapper,
    F,
    IntegerField,
    Max,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
)
from django.db.models.functions import Coalesce
from django.db.models.lookups import GreaterThanOrEqual

from rebooking.bookings import trips
from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.phrases import phrase
from rebooking.core.policy import SCARCE_SEATS
from rebooking.models import Booking, Cabin, Flight, Hold, Leg, Offer, Segment
from rebooking.models.flights import cabins_up_to

MAX_ITINERARIES = 3

_OUT = Hold.objects.filter(state__in=Hold.OUT)
_MAX_IDS_IN_QUERY = 500
_SeatsOut = tuple[int, str, str, int]
_AIRCRAFT = Coalesce(OuterRef("operator_flight"), OuterRef("pk"), output_field=IntegerField())
_SEATS_IN: dict[str, F | Expression] = {
    Cabin.ECONOMY: F("seats_free") - F("seats_premium") - F("seats_business") - F("seats_first"),
    Cabin.PREMIUM: F("seats_premium"),
    Cabin.BUSINESS: F("seats_business"),
    Cabin.FIRST: F("seats_first"),
}


class HasSeats(Protocol):
    """A `Flight`, or a lighter row with the same seat fields."""

    @property
    def pk(self) -> int: ...
    @property
    def aircraft_id(self) -> int: ...
    @property
    def seats_free(self) -> int: ...
    @property
    def seats_premium(self) -> int: ...
    @property
    def seats_business(self) -> int: ...
    @property
    def seats_first(self) -> int: ...


def lock_flights(flight_ids: Iterable[int]) -> None:
    """Lock flights. Pass all that the transaction needs in one call, so that the order is fixed.

    A codeshare's aircraft is locked as well. It cannot change once the flight is locked.
    """
    flight_ids = list(flight_ids)
    lock(Space.FLIGHT, *flight_ids)
    aircraft = Flight.objects.values_list("operator_flight", flat=True)
    lock(Space.AIRCRAFT, *filter(None, bulk.among(aircraft, "pk", flight_ids)))


def seats_left(out: QuerySet[Hold] = _OUT) -> Expression:
    """Return an expression for a flight's free seats less those in `out`, for `annotate`."""
    return _less(F("seats_free"), out.filter(flight=_AIRCRAFT))


def has_seats(party: int, cabins: Iterable[str], out: QuerySet[Hold], *, has_codeshares: bool) -> Q:
    """Return a filter for flights with room in one of the cabins.

    `free_seats` gives the exact count. The query is cheaper on a desk with no codeshares.
    """
    out = out.filter(flight=_AIRCRAFT) if has_codeshares else out.filter(flight=OuterRef("pk"))
    somewhere = Q()
    for cabin in cabins:
        somewhere |= Q(GreaterThanOrEqual(_less(_SEATS_IN[cabin], out.filter(cabin=cabin)), party))
    return Q(somewhere, seats_free__gte=party)


def free_seats(
    flights: Iterable[HasSeats], *, for_booking: int = 0, counting: Collection[str] = Hold.OUT
) -> dict[int, dict[str, int]]:
    """Return the available seats by flight id and cabin. No cabin has more than its whole flight.

    Seats that are only held for the booking `for_booking` count as available.
    """
    by_id = {flight.pk: flight for flight in flights}
    holds = unavailable_to(for_booking) if for_booking else _OUT
    out = _summed(holds.filter(flight__in={flight.aircraft_id for flight in by_id.values()}))
    return _less_those_out(by_id.values(), (row for row in out if row[2] in counting))


def seats_by_cabin(flights: Collection[HasSeats], out: QuerySet[Hold]) -> dict[int, dict[str, int]]:
    """Like `free_seats`, but for a whole timetable, and subtracting the holds in `out`."""
    named = out.filter(flight__in=[flight.aircraft_id for flight in flights])
    return _less_those_out(flights, _summed(named if len(flights) <= _MAX_IDS_IN_QUERY else out))


def best_cabin(free: Mapping[str, int], booked: str, party: int) -> str | None:
    """Return the highest cabin, up to the booked one, that seats the whole party."""
    return next((cabin for cabin in cabins_up_to(booked) if free[cabin] >= party), None)


def unavailable_to(booking_id: int) -> QuerySet[Hold]:
    """Return the holds that this booking cannot use: all that are out, except its own held ones."""
    theirs = Offer.objects.filter(booking=booking_id).order_by()
    return _OUT.exclude(state=Hold.State.HELD, offer__in=theirs)


def has_room(offer: Offer) -> bool:
    """Whether every flight of an accepted offer still has seats for its passengers.

    Any other seats that the booking holds by then are for its other passengers.
    """
    Offer.load_legs([offer])
    return bool(with_room([offer]))


def with_room(itineraries: Collection[Offer], *, for_booking: int = 0) -> set[Offer]:
    """Return those of the itineraries that have seats for their passengers on every leg.

    Seats that are held for the booking `for_booking` count as available. The caller has locked the
    flights, and then called `Offer.load_legs`.
    """
    held = {offer for offer in itineraries if offer.is_held}

    def fitting(offers: set[Offer], **which: Any) -> set[Offer]:
        free = free_seats((leg.flight for offer in offers for leg in offer.every_leg), **which)
        return {offer for offer in offers if _spare(offer.every_leg, free) >= 0}

    # The airline may have cut the seats since they were held. The first to accept keep theirs.
    found = fitting(held, counting=[Hold.State.TAKEN]) if held else set()
    if unheld := set(itineraries) - held:
        found |= fitting(unheld, for_booking=for_booking)
    return found


def without_room() -> QuerySet[Hold, tuple[int, int]]:
    """Return (offer id, booking id) for each hold that no longer fits, after its seats were cut."""
    held = Hold.objects.filter(state=Hold.State.HELD)
    largest = held.order_by().values_list("flight", "cabin").annotate(Max("seats"))
    wanted = {(flight_id, cabin): seats for flight_id, cabin, seats in largest}
    flights = list(Flight.objects.filter(pk__in=held.values("flight"))) if wanted else []
    free = seats_by_cabin(flights, Hold.objects.filter(state=Hold.State.TAKEN))
    too_large = [
        Q(flight=flight_id, cabin=cabin, seats__gt=free[flight_id][cabin])
        for (flight_id, cabin), seats in wanted.items()
        if flight_id in free and seats > free[flight_id][cabin]
    ]
    # Only 100 at a time, since SQLite limits the depth of a condition.
    found = held.filter(reduce(or_, too_large[:100])) if too_large else held.none()
    return found.values_list("offer", "offer__booking")


def for_same_journey(
    booking: Booking, offers: Collection[Offer], segments: Iterable[Segment]
) -> list[Offer]:
    """Return those of the offers that change a journey which one of these segments is in.

    Two itineraries for one journey may replace no segment in common.
    """
    theirs = set(segments)
    if any(theirs.isdisjoint(offer.replaced) for offer in offers):
        for journey in trips.journeys_of(booking):
            if not theirs.isdisjoint(journey.every_segment):
                theirs.update(journey.every_segment)
    return [offer for offer in offers if not theirs.isdisjoint(offer.replaced)]


class Holder:
    """Holds seats for one booking on some flights, which it counts once. The caller locks them."""

    def __init__(self, booking_id: int, flights: list[Flight]) -> None:
        self._booking_id, self._flights = booking_id, flights
        self._held = list(Hold.objects.filter(offer__booking=booking_id, state=Hold.State.HELD))
        self._free = free_seats(flights)  # It holds no flight twice, so these counts stay true.

    def available(self) -> dict[int, dict[str, int]]:
        """Return `free_seats` for this booking, which may use the seats that it already holds."""
        return free_seats(self._flights, for_booking=self._booking_id) if self._held else self._free

    def try_to_hold(self, offers: Iterable[Offer], *, actor: Actor) -> None:
        """For each offer in turn, hold seats for all of its passengers, or nobody.

        An offer with no hold is subject to availability.
        """
        before, holding = len(self._held), []
        earlier = list(Offer.objects.filter(pk__in={hold.offer_id for hold in self._held}))
        for offer in offers:
            if self._can_hold(offer, earlier):
                earlier.append(offer)
                self._held += _holds_for(offer, Hold.State.HELD)
                holding.append((offer, {"seats": offer.seats}))
        Hold.objects.bulk_create(self._held[before:])
        events.record_many("seats.held", holding, actor=actor)

    def _can_hold(self, offer: Offer, others: list[Offer]) -> bool:
        """Whether it may hold seats beside the `others` that do.

        Scarce seats go only to a journey's best offer. A division is proposed because seats are
        scarce, so it may have them too, unless the offers before it have scarce seats themselves.
        """
        if not offer.may_hold:
            return False
        legs = offer.every_leg
        flights = {hold.flight_id for hold in self._held}
        if len(others) >= MAX_ITINERARIES or any(leg.flight.aircraft_id in flights for leg in legs):
            return False
        spare = _spare(legs, self._free)
        if spare < 0 or not others or spare >= SCARCE_SEATS.get():
            return spare >= 0
        rivals = for_same_journey(offer.booking, others, offer.replaced)
        return not rivals or (offer.divides and not self._has_scarce_seats(rivals))

    def _has_scarce_seats(self, offers: list[Offer]) -> bool:
        held = [hold for hold in self._held if hold.offer_id in {offer.pk for offer in offers}]
        free = free_seats(Flight.objects.filter(pk__in=[hold.flight_id for hold in held]))
        # A hold that is not saved yet is not in that count.
        left = (free[it.flight_id][it.cabin] - (0 if it.pk else it.seats) for it in held)
        return min(left) < SCARCE_SEATS.get()


def try_to_hold(offer: Offer, *, actor: Actor) -> None:
    """Hold seats for all of the offer's passengers on every leg, or none.

    An offer with no hold is still made, subject to availability.
    """
    Offer.load_legs([offer])
    flights = [leg.flight for leg in offer.every_leg]
    Holder(offer.booking_id, flights).try_to_hold([offer], actor=actor)


def take(offer: Offer) -> None:
    """Take the seats of an accepted offer. Raises a `Refusal` if they have gone."""
    if not has_room(offer):
        raise Refusal(
            phrase("Sorry, that flight has just filled up. Nothing changed."), code="no_seats"
        )
    if not offer.holds.filter(state=Hold.State.HELD).update(state=Hold.State.TAKEN):
        Hold.objects.bulk_create(_holds_for(offer, Hold.State.TAKEN))


def release(offers: Collection[Offer], *, actor: Actor) -> None:
    """Release any seats that are held for these offers."""
    held = Hold.objects.filter(offer__in=offers, state=Hold.State.HELD)
    if holding := set(held.values_list("offer", flat=True)):
        held.update(state=Hold.State.RELEASED)
        released = (offer for offer in offers if offer.pk in holding)
        events.record_many(
            "seats.released",
            ((offer, {"seats": offer.seats}) for offer in released),
            actor=actor,
        )


def put_back(offer: Offer, *, actor: Actor) -> None:
    """Release the seats that were taken for a change that the airline did not confirm."""
    offer.holds.update(state=Hold.State.RELEASED)
    events.record("seats.released", offer, actor=actor, seats=offer.seats)


def given_out(offer_id: int, flight_id: int) -> QuerySet[Hold]:
    """Return the seats that an accepted offer took on a flight's aircraft."""
    aircraft = Flight.objects.filter(pk=flight_id).values_list(
        Coalesce("operator_flight", "pk", output_field=IntegerField())
    )
    return Hold.objects.filter(offer=offer_id, flight__in=aircraft, state__in=Hold.GIVEN_OUT)


def give_back(segments: Iterable[Segment]) -> None:
    """Release the seats that the desk gave out for segments that will not be flown."""
    for segment in segments:
        if segment.from_offer_id is not None:
            taken = given_out(segment.from_offer_id, segment.flight_id)
            taken.filter(group=segment.group).update(state=Hold.State.RELEASED)


def assign(leg: Leg, seats: Mapping[int, int]) -> None:
    """Share out a leg's taken seats among the groups that fly it, given the seats of each."""
    taken = given_out(leg.offer_id, leg.flight_id)
    if seats.keys() - {0} and (hold := taken.first()):
        (first, count), *others = seats.items()
        taken.update(group=first, seats=max(hold.seats - sum(seats.values()), 0) + count)
        for hold.group, hold.seats in others:
            hold.pk = None
            hold.save(force_insert=True)


def _summed(out: QuerySet[Hold]) -> QuerySet[Hold, Any]:
    return out.values_list("flight", "cabin", "state").annotate(Sum("seats"))


def _less_those_out(
    flights: Iterable[HasSeats], out: Iterable[_SeatsOut]
) -> dict[int, dict[str, int]]:
    gone: dict[int, Counter[str]] = defaultdict(Counter)
    for flight_id, cabin, _, seats in out:
        gone[flight_id][cabin] += seats
    return {flight.pk: _by_cabin(flight, gone[flight.aircraft_id]) for flight in flights}


def _less(seats: F | Expression, out: QuerySet[Hold]) -> Expression:
    total = out.values("flight").annotate(total=Sum("seats"))
    return ExpressionWrapper(seats - Coalesce(Subquery(total.values("total")), 0), IntegerField())


def _by_cabin(flight: HasSeats, gone: Counter[str]) -> dict[str, int]:
    seats: dict[str, int] = {
        Cabin.PREMIUM: flight.seats_premium,
        Cabin.BUSINESS: flight.seats_business,
        Cabin.FIRST: flight.seats_first,
    }
    seats[Cabin.ECONOMY] = flight.seats_free - sum(seats.values())
    in_all = flight.seats_free - gone.total()
    return {cabin: max(min(count - gone[cabin], in_all), 0) for cabin, count in seats.items()}


def _spare(legs: Iterable[Leg], free: Mapping[int, Mapping[str, int]]) -> int:
    """Return the seats that would be left on the fullest flight."""
    return min(free[leg.flight_id][leg.cabin] - leg.seats for leg in legs)


def _holds_for(offer: Offer, state: Hold.State) -> list[Hold]:
    return [
        Hold(
            offer=offer,
            state=state,
            flight_id=leg.flight.aircraft_id,
            cabin=leg.cabin,
            seats=leg.seats,
        )
        for leg in offer.every_leg
    ]
