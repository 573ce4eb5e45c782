"""Making and ending offers. An offer changes nothing and shows nothing until it is sent."""

from collections.abc import Iterable, Sequence

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from rebooking import entitlements, holds, search, trips
from rebooking.core import events, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind
from rebooking.core.money import Money
from rebooking.core.policy import UNSENT_HOLD_TIME
from rebooking.models import Booking, Flight, Leg, Offer, Segment

Kind, Ground = Offer.Kind, Offer.Ground

FLIGHT_CHANGED = "This flight has changed since it was offered."


@transaction.atomic
def offer_itineraries(
    booking: Booking, itineraries: Sequence[Sequence[int]], *, actor: Actor
) -> list[Offer]:
    """Offer each list of flights, best first, in place of the journey that needs changing."""
    booking = Booking.lock(booking.pk)
    if not 1 <= len(itineraries) <= holds.MOST_ITINERARIES:
        raise Invalid(f"Offer between 1 and {holds.MOST_ITINERARIES} itineraries.")
    if len({tuple(flight_ids) for flight_ids in itineraries}) < len(itineraries):
        raise Invalid("The same itinerary is listed twice.")
    journey = trips.journey_to_change(booking)
    if journey is None:
        raise Refusal("This booking has no flight left that can be changed.")
    if not journey.is_broken and actor.kind != ActorKind.STAFF:
        raise Refusal("This trip is not disrupted, so only staff can offer to change it.")
    holds.lock_flights(flight_id for flight_ids in itineraries for flight_id in flight_ids)
    return [_offer_itinerary(booking, journey, flight_ids, actor) for flight_ids in itineraries]


def obstacle(offer: Offer) -> str:
    """Why the offer's terms no longer stand, in words for the passenger; or nothing if they do."""
    segments = set(offer.segments.all())
    if not segments <= set(trips.segments_ahead(offer.booking)):
        return "Your trip has changed since this was offered."
    if problem := entitlements.obstacle(offer):
        return problem
    legs = Leg.objects.filter(offer=offer)
    if legs.filter(_flight_changed()).exists():
        return FLIGHT_CHANGED
    if legs.filter(departs__lte=timezone.now() + search.CHECK_IN_CLOSES).exists():
        return "Check-in for this flight has closed."
    return ""


def withdraw(offers: Iterable[Offer], *, because: str, actor: Actor) -> None:
    """End those of the offers that are still open. The caller holds their booking's lock."""
    for offer in offers:
        still_open = Offer.objects.filter(pk=offer.pk, state__in=Offer.OPEN)
        if still_open.update(state=Offer.State.WITHDRAWN, withdrawn_because=because):
            events.record("offer.withdrawn", offer, actor=actor)
            holds.release(offer, actor=actor)


def expire_due() -> None:
    due = Offer.objects.filter(state__in=Offer.LIVE, expires_at__lte=timezone.now())
    work.each(due.order_by("expires_at")[: work.BATCH], _expire)


def withdraw_where_flights_changed() -> None:
    legs = Leg.objects.filter(_flight_changed(), offer__state__in=Offer.LIVE)
    work.each(legs.select_related("offer")[: work.BATCH], _withdraw_for_flight)


@transaction.atomic
def _expire(offer: Offer) -> None:
    Booking.lock(offer.booking_id)
    due = Offer.objects.filter(pk=offer.pk, state__in=Offer.LIVE, expires_at__lte=timezone.now())
    if due.update(state=Offer.State.EXPIRED):
        events.record("offer.expired", offer, actor=DESK)
        holds.release(offer, actor=DESK)


@transaction.atomic
def _withdraw_for_flight(leg: Leg) -> None:
    Booking.lock(leg.offer.booking_id)
    withdraw([leg.offer], because=FLIGHT_CHANGED, actor=DESK)


def _flight_changed() -> Q:
    as_offered = Q(departs=F("flight__estimated_departs"), arrives=F("flight__estimated_arrives"))
    return Q(flight__status=Flight.Status.CANCELLED) | ~as_offered


def _offer_itinerary(
    booking: Booking, journey: trips.Journey, flight_ids: Sequence[int], actor: Actor
) -> Offer:
    boardable = search.boardable(booking).in_bulk(flight_ids)
    if not flight_ids or not boardable.keys() >= set(flight_ids):
        raise Refusal("One of those flights is full, cancelled or about to leave.", code="no_seats")
    flights = [boardable[flight_id] for flight_id in flight_ids]
    if not search.mends(journey, flights):
        raise Invalid("Those flights do not replace this journey.")
    free = Money(0, booking.currency)
    ground = Ground.DISRUPTION if journey.is_broken else Ground.GOODWILL
    offer = create(booking, Kind.ITINERARY, ground, free, journey.segments, "", actor)
    Leg.objects.bulk_create(
        Leg(
            offer=offer, flight=each, departs=each.estimated_departs, arrives=each.estimated_arrives
        )
        for each in flights
    )
    holds.try_to_hold(offer, actor=actor)
    return offer


def create(
    booking: Booking,
    kind: Offer.Kind,
    ground: Offer.Ground,
    amount: Money,
    segments: list[Segment],
    note: str,
    actor: Actor,
    basis: str = "",
) -> Offer:
    """For callers that have checked the terms, and hold the booking's lock."""
    offer = Offer.objects.create(
        booking=booking,
        kind=kind,
        ground=ground,
        note=note,
        basis=basis,
        release=actor.name if actor.kind == ActorKind.ASSISTANT else "",
        amount_minor=amount.minor,
        currency=amount.currency,
        party_size=booking.passengers.count(),
        made_by_kind=actor.kind,
        made_by=actor.staff,
        expires_at=timezone.now() + UNSENT_HOLD_TIME.get(),
    )
    offer.segments.add(*segments)
    events.record("offer.made", offer, actor=actor, offer_kind=kind, amount=amount.minor)
    return offer
