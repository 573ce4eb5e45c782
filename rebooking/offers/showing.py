"""Showing offers to the passenger, and letting them renew or decline one.

Showing an offer starts its time to accept and creates its token, so the agent must never import
this module.
"""

from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import ActorKind
from rebooking.core.phrases import phrase
from rebooking.core.policy import HOLD_TIME
from rebooking.core.queries import sorted_by
from rebooking.models import AcceptanceToken, Booking, Hold, Leg, Offer
from rebooking.offers import holds, lifecycle
from rebooking.offers.itinerary_rules import CHECK_IN_CLOSES

DECLINED = phrase("You said no to these flights. You have lost none of your rights.")


class AllOffersWithdrawn(Stale):
    code = "offers_withdrawn"


def show(booking: Booking, sent: Iterable[Offer], *, actor: Actor) -> list[Offer]:
    """Show those of a reply's offers that still stand, and withdraw the rest.

    Raises `AllOffersWithdrawn` if none stands. The caller holds the booking's lock.
    """
    if not (wanted := {offer.pk for offer in sent}):
        return []
    every = sorted_by(booking.offers.all(), "id")
    sent = [offer for offer in every if offer.pk in wanted]
    problems = _lock_and_check(booking, sent)
    standing = [offer for offer in sent if not problems[offer]]
    if sent and not standing:
        raise AllOffersWithdrawn(f"None of this reply's offers still stands. {problems[sent[0]]}")
    others = [offer for offer in every if offer.state in Offer.OPEN and offer not in standing]
    gave_way = _replace_earlier(booking, standing, others, actor=actor)
    for offer, problem in problems.items():
        if problem:
            lifecycle.withdraw([offer], because=problem, actor=actor)
    new_care = (offer for offer in standing if offer.is_care and offer.shown_at is None)
    if claims := list(filter(None, map(entitlements.claim_of, new_care))):
        lifecycle.withdraw_earlier_care(claims, actor=actor)
        left = set(booking.offers.filter(state__in=Offer.OPEN))
        standing = [offer for offer in standing if offer in left]
    _put_best_first(standing, actor=actor)
    starting = [offer for offer in standing if offer.present_state != Offer.State.SHOWN]
    for offer in starting:
        offer.shown_by = offer.shown_by or actor.staff
    _start_clocks(starting, "offer.shown", actor=actor)
    for offer in standing if gave_way else starting:
        _try_to_hold(offer, actor=actor)
    return standing


@transaction.atomic
def renew(offer: Offer, *, actor: Actor) -> Offer:
    """Give an expired offer a new deadline and token.

    It needs no new review, as its terms are fixed.
    """
    booking = Booking.lock(offer.booking_id)
    offer = booking.offers.get(pk=offer.pk)
    if offer.shown_at is None:
        raise Refusal(phrase("This offer has not been sent."))
    if offer.present_state != Offer.State.SHOWN:
        if problem := _lock_and_check(booking, [offer])[offer]:
            raise Stale(
                phrase("{problem} Write to us for other options.", problem=problem),
                code="offer_withdrawn",
            )
        _start_clocks([offer], "offer.renewed", actor=actor)
        _try_to_hold(offer, actor=actor)
    return offer


@transaction.atomic
def decline(offer: Offer, *, actor: Actor) -> None:
    """Withdraw an itinerary that the passenger does not want, releasing its seats.

    Recovery plans will not offer these flights to this booking again.
    """
    offer = Booking.lock(offer.booking_id).offers.get(pk=offer.pk)
    if offer.withdrawn_because == DECLINED:
        return
    if offer.kind != Offer.Kind.ITINERARY or offer.shown_at is None:
        raise Refusal(phrase("Only flights that you have been offered can be declined."))
    if offer.state in Offer.TAKEN_UP:
        raise Stale(phrase("This offer has already been accepted, so nothing changed."))
    if offer.state == Offer.State.WITHDRAWN:
        raise Stale(phrase("This offer has already been withdrawn, so nothing changed."))
    events.record("offer.declined", offer, actor=actor)
    lifecycle.withdraw([offer], because=DECLINED, actor=actor)


def _replace_earlier(
    booking: Booking, sent: list[Offer], others: list[Offer], *, actor: Actor
) -> bool:
    """Withdraw those of the `others` that `sent` supersedes, and return whether there were any.

    A new refund supersedes all others for any of its passengers, and a new itinerary all others for
    the same journey. An itinerary that is shown again, or that holds no seats, supersedes only the
    assistant's. So asking about flights never costs a seat that staff, a recovery plan or the
    passenger's own search set aside.
    """
    others = [old for old in others if any(_is_rival(old, offer) for offer in sent)]
    kinds = {offer.kind for offer in sent if offer.shown_at is None and offer.may_hold}
    earlier = [old for old in others if old.kind == Offer.Kind.REFUND and old.kind in kinds]
    flights = [old for old in others if old.kind == Offer.Kind.ITINERARY]
    if Offer.Kind.ITINERARY not in kinds:
        flights = [it for it in flights if it.shown_at and it.made_by_kind == ActorKind.ASSISTANT]
    if flights:
        itineraries = (offer for offer in sent if offer.kind == Offer.Kind.ITINERARY)
        replaced = (segment for offer in itineraries for segment in offer.replaced)
        earlier += holds.for_same_journey(booking, flights, replaced)
    lifecycle.withdraw(earlier, because=lifecycle.SUPERSEDED, actor=actor)
    return bool(earlier)


def _is_rival(one: Offer, other: Offer) -> bool:
    return one.kind == other.kind and one.shares_passengers_with(other)


def _put_best_first(sent: list[Offer], *, actor: Actor) -> None:
    """Release the other new itineraries' holds if the best has none, so that it is held first.

    It may have gone without because of earlier offers, which have just been withdrawn. If the
    booking's other journeys have all the holds that it may have, the last of those gives way.
    """
    new = [offer for offer in sent if offer.kind == Offer.Kind.ITINERARY and offer.shown_at is None]
    new = [offer for offer in new if offer.may_hold]
    if new and not new[0].is_held:
        holds.release(new[1:], actor=actor)
        _forget_holds(new[1:])
        held = list(new[0].booking.offers.filter(holds__state=Hold.State.HELD).distinct())
        spare = [
            offer
            for at, offer in enumerate(held if len(held) >= holds.MAX_ITINERARIES else ())
            if offer not in sent
            and offer.shares_passengers_with(new[0])
            and holds.for_same_journey(offer.booking, held[:at], offer.replaced)
        ]
        if spare:
            holds.release(spare[-1:], actor=actor)


def _lock_and_check(booking: Booking, sent: list[Offer]) -> dict[Offer, str]:
    """Lock the offers' flights, and return why each offer no longer stands, or nothing."""
    itineraries = [offer for offer in sent if offer.kind == Offer.Kind.ITINERARY]
    if itineraries:
        legs = Leg.objects.filter(offer__in=itineraries).order_by()
        holds.lock_flights(legs.values_list("flight", flat=True))
        Offer.load_legs(itineraries)
        Offer.load_holds(itineraries)
    Offer.load_replaced(booking, [offer for offer in sent if offer not in itineraries])
    still_open = [
        offer for offer in sent if not (offer.state in Offer.TAKEN_UP or offer.withdrawn_because)
    ]
    obstacles = lifecycle.obstacles(still_open)
    with_room = holds.with_room(itineraries, for_booking=booking.pk)
    return {offer: _problem(offer, obstacles.get(offer, ""), offer in with_room) for offer in sent}


def _forget_holds(itineraries: Iterable[Offer]) -> None:
    """Drop the holds that `_lock_and_check` loaded, which have changed."""
    for offer in itineraries:
        offer.refresh_from_db(fields=["holds"])


def _problem(offer: Offer, obstacle: str, has_room: bool) -> str:
    if offer.state in Offer.TAKEN_UP:
        return phrase("This offer has already been accepted.")
    if problem := offer.why_withdrawn or obstacle:
        return problem
    if offer.kind == Offer.Kind.ITINERARY and not has_room:
        return lifecycle.FILLED_UP
    if lifecycle.has_stale_seat_count(offer):
        feed.check_fresh()
        return lifecycle.COUNT_IS_OLD
    return ""


def _start_clocks(offers: list[Offer], event: str, *, actor: Actor) -> None:
    """Mark the offers as shown, set their deadlines and create their tokens."""
    now = timezone.now()
    for offer in offers:
        deadlines = [leg.departs - CHECK_IN_CLOSES for leg in offer.every_leg]
        offer.state = Offer.State.SHOWN
        offer.shown_at = offer.shown_at or now
        offer.expires_at = min([now + feed.offer_lifetime(HOLD_TIME), *deadlines])
        offer.save(update_fields=["state", "shown_at", "shown_by", "expires_at"])
    AcceptanceToken.objects.bulk_create(
        AcceptanceToken(offer=offer, expires_at=offer.expires_at) for offer in offers
    )
    started = ((offer, {"expires_at": offer.expires_at.isoformat()}) for offer in offers)
    events.record_many(event, started, actor=actor)


def _try_to_hold(offer: Offer, *, actor: Actor) -> None:
    if offer.kind == Offer.Kind.ITINERARY and offer.may_hold and not offer.is_held:
        holds.try_to_hold(offer, actor=actor)
        _forget_holds([offer])
