"""The door for bookings. Nothing else writes to a booking, its passengers or its segments.

It opens for an acceptance token, for consent recorded by named staff, for a refund that the law
makes automatic, and for the reservation system's own update (`updates`). A refund's segments then
follow the request that the consent opened. Where a reservation system is connected, new flights and
flights given up both wait for its word (`confirmations`).
"""

from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed, signals
from rebooking.core import events, policy_kinds
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Expired, Invalid, Refusal, Stale
from rebooking.core.models import Role
from rebooking.door import confirmations, new_flights
from rebooking.models import Acceptance, Booking, Confirmation, Offer, Segment, offers
from rebooking.offers import holds, lifecycle, money_offers, tokens

State = Segment.State
STAFF_CHANNELS = (Acceptance.Channel.PHONE, Acceptance.Channel.IN_PERSON, Acceptance.Channel.CHAT)


@dataclass(frozen=True)
class Redemption:
    acceptance: Acceptance
    is_repeat: bool


@transaction.atomic
@policy_kinds.read_once()
def redeem(
    text: str, *, channel: Acceptance.Channel, actor: Actor, on: Booking | None = None
) -> Redemption:
    """Accept the offer that a token is bound to. `on` is the booking whose page it came from."""
    token = tokens.find(text)
    if on is not None and on.pk != token.offer.booking_id:
        raise tokens.invalid_token()
    offer = Booking.lock(token.offer.booking_id).offers.get(pk=token.offer_id)
    if offer.state in Offer.TAKEN_UP:
        return Redemption(offer.acceptance, is_repeat=True)
    if offer.state != Offer.State.WITHDRAWN and token.expires_at <= timezone.now():
        raise Expired("This offer has expired, so nothing changed. You can renew it.")
    acceptance = _accept(Acceptance(offer=offer, token=token, channel=channel), actor)
    return Redemption(acceptance, is_repeat=False)


@transaction.atomic
def record_consent(offer: Offer, *, channel: Acceptance.Channel, actor: Actor) -> Acceptance:
    """Accept an offer that the passenger has been shown, on their word to a member of staff."""
    staff = actor.require(Role.REVIEWER, Role.LEAD)
    if channel not in STAFF_CHANNELS:
        raise Invalid("Say how the passenger gave their consent.")
    offer = Booking.lock(offer.booking_id).offers.get(pk=offer.pk)
    return _accept(Acceptance(offer=offer, recorded_by=staff, channel=channel), actor)


@transaction.atomic
def accept_by_law(offer: Offer) -> Acceptance:
    """Take up a refund that the law makes automatic, for a passenger who has stayed silent."""
    offer = Booking.lock(offer.booking_id).offers.get(pk=offer.pk)
    feed.check_fresh()
    if problem := entitlements.why_not_automatic(offer):
        raise Refusal(problem, code="not_automatic")
    return _accept(Acceptance(offer=offer, channel=Acceptance.Channel.LAW), DESK)


def give_up(refund: Offer, *, actor: Actor) -> None:
    """The refund's payment is starting.

    Only now is it past withdrawing, so only now is the reservation system asked to confirm.
    """
    has_flights = _move(refund, State.FROZEN, State.GIVEN_UP, "flights.given_up", actor)
    if (has_flights or _was_dropped_unasked(refund)) and (within := confirmations.time_to_answer()):
        confirmations.request(refund, within=within, actor=actor)


def refreeze(refund: Offer, *, actor: Actor) -> None:
    """Its payment was called back before any money moved."""
    _move(refund, State.GIVEN_UP, State.FROZEN, "flights.frozen", actor)


def restore(refund: Offer, *, actor: Actor) -> None:
    """The refund was rejected or withdrawn."""
    confirmations.withdraw_for(refund, actor=actor)
    _move(refund, State.FROZEN, State.ACTIVE, "flights.restored", actor)


def undo_restore(refund: Offer, *, actor: Actor) -> None:
    """Freeze a rejected refund's flights again, since the passenger has had money for them."""
    if refund.segments.filter(state=State.ACTIVE).exists():
        offers.check_not_confirming(refund.booking)
        because = "You have had money back for these flights."
        lifecycle.withdraw(lifecycle.excluded_by(refund), because=because, actor=actor)
        _move(refund, State.ACTIVE, State.FROZEN, "flights.frozen", actor)


def _accept(acceptance: Acceptance, actor: Actor) -> Acceptance:
    offer = acceptance.offer
    holds.lock_flights(offer.legs.values_list("flight", flat=True))
    if problem := offer.withdrawn_because or lifecycle.why_unavailable(offer):
        raise Stale(f"{problem} Nothing changed.", code="offer_withdrawn")
    if offer.present_state != Offer.State.SHOWN:
        raise Stale(f"This offer is {offer.present_state}, so nothing changed.")
    if lifecycle.has_stale_seat_count(offer):
        raise Stale(f"{lifecycle.COUNT_IS_OLD} Nothing changed.", code=feed.FeedStale.code)

    is_itinerary = offer.kind == Offer.Kind.ITINERARY
    within = confirmations.time_to_answer() if is_itinerary else None
    acceptance.save()
    offer.state = Offer.State.CONFIRMING if within else Offer.State.ACCEPTED
    offer.save(update_fields=["state"])
    events.record(
        f"offer.accepted_{acceptance.how}", acceptance, actor=actor, channel=acceptance.channel
    )

    lifecycle.withdraw(lifecycle.excluded_by(offer), because=lifecycle.CHOSE_ANOTHER, actor=actor)
    if within:
        holds.take(offer)  # Taken seats never lapse, however long the answer takes.
        confirmations.request(offer, within=within, actor=actor)
    elif is_itinerary:
        new_flights.rebook(offer, actor=actor)
    else:
        _move(offer, State.ACTIVE, State.FROZEN, "flights.frozen", actor)
    money_offers.withdraw_duplicates(offer, actor=actor)
    signals.offer_accepted.send(Offer, offer=offer, actor=actor)
    return acceptance


def _was_dropped_unasked(refund: Offer) -> bool:
    """An airline that has dropped the flights from the booking may also have refunded them."""
    asked = refund.confirmations.filter(state__in=Confirmation.STANDING)
    return refund.segments.filter(state=State.REMOVED).exists() and not asked.exists()


def _move(offer: Offer, old: Segment.State, new: Segment.State, event: str, actor: Actor) -> bool:
    if moved := offer.segments.filter(state=old).update(state=new):
        events.record(event, offer, actor=actor)
    return bool(moved)
