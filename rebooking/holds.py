"""Seat inventory. Callers hold the booking's lock, and the flights' locks before taking seats."""

from collections.abc import Iterable

from django.db.models import (
    Expression,
    ExpressionWrapper,
    F,
    IntegerField,
    OuterRef,
    QuerySet,
    Subquery,
    Sum,
)
from django.db.models.functions import Coalesce

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.policy import SCARCE_SEATS
from rebooking.models import Flight, Hold, Offer, Segment

MOST_ITINERARIES = 3

_OUT = Hold.objects.exclude(state=Hold.State.RELEASED)


def lock_flights(flight_ids: Iterable[int]) -> None:
    """Lock every flight that a transaction will need in one call, so that the order is fixed."""
    lock(Space.FLIGHT, *flight_ids)


def seats_left(out: QuerySet[Hold] = _OUT) -> Expression:
    """A flight's free seats less those that are `out`, to annotate a query of flights with."""
    total = out.filter(flight=OuterRef("pk")).values("flight").annotate(total=Sum("seats"))
    left = F("seats_free") - Coalesce(Subquery(total.values("total")), 0)
    return ExpressionWrapper(left, IntegerField())


def out_to_others(booking_id: int) -> QuerySet[Hold]:
    """Seats that this booking cannot have. Those merely held for it, it can."""
    return _OUT.exclude(state=Hold.State.HELD, offer__booking_id=booking_id)


def has_room(offer: Offer) -> bool:
    if offer.is_held:
        # The airline may have cut the free seats since. Then the first to accept keep theirs.
        return _fewest_left(offer, _OUT.filter(state=Hold.State.TAKEN)) >= offer.party_size
    return _fewest_left(offer, out_to_others(offer.booking_id)) >= offer.party_size


def try_to_hold(offer: Offer, *, actor: Actor) -> None:
    """Hold the whole party on every leg, or nobody. An unheld offer is subject to availability."""
    held = Hold.objects.filter(offer__booking_id=offer.booking_id, state=Hold.State.HELD)
    others = held.values("offer").distinct().count()
    if others >= MOST_ITINERARIES or held.filter(flight__in=_flight_ids(offer)).exists():
        return
    must_stay_free = SCARCE_SEATS.get() if others else 0
    if _fewest_left(offer, _OUT) - offer.party_size >= must_stay_free:
        _set_aside(offer, Hold.State.HELD)
        events.record("seats.held", offer, actor=actor, seats=offer.party_size)


def take(offer: Offer) -> None:
    if not has_room(offer):
        raise Refusal("Sorry, that flight has just filled up. Nothing changed.", code="no_seats")
    if not offer.holds.filter(state=Hold.State.HELD).update(state=Hold.State.TAKEN):
        _set_aside(offer, Hold.State.TAKEN)


def release(offer: Offer, *, actor: Actor) -> None:
    if offer.holds.filter(state=Hold.State.HELD).update(state=Hold.State.RELEASED):
        events.record("seats.released", offer, actor=actor, seats=offer.party_size)


def give_back(segments: Iterable[Segment]) -> None:
    """Return the seats that the desk gave out for segments which nobody will now fly."""
    for segment in segments:
        if segment.from_offer_id is not None:
            taken = _OUT.filter(offer=segment.from_offer_id, flight=segment.flight_id)
            taken.update(state=Hold.State.RELEASED)


def _flight_ids(offer: Offer) -> list[int]:
    return [leg.flight_id for leg in offer.legs.all()]


def _fewest_left(offer: Offer, out: QuerySet[Hold]) -> int:
    flights = Flight.objects.filter(pk__in=_flight_ids(offer)).annotate(left=seats_left(out))
    return int(min(flights.values_list("left", flat=True)))


def _set_aside(offer: Offer, state: Hold.State) -> None:
    Hold.objects.bulk_create(
        Hold(offer=offer, flight_id=flight_id, seats=offer.party_size, state=state)
        for flight_id in _flight_ids(offer)
    )
