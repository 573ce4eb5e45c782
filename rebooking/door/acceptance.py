"""Accepting an offer: the only way that the desk itself changes a booking.

There are three ways in, and all go through `_accept`: `redeem` for the passenger's token,
`record_consent` for consent given to staff, and `accept_by_law` for an automatic refund.

Accepting a refund freezes its segments. `approvals` then calls `give_up`, `refreeze`, `restore` or
`undo_restore` as the refund request moves on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed, signals
from rebooking.core import events, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Expired, Invalid, Refusal, Stale
from rebooking.core.models import Role
from rebooking.core.phrases import phrase
from rebooking.door import confirmations, dividing, new_flights
from rebooking.models import Acceptance, Booking, Confirmation, Offer, Segment
from rebooking.models.offers import check_not_confirming
from rebooking.offers import holds, lifecycle, money_offers, tokens

State = Segment.State
STAFF_CHANNELS = (Acceptance.Channel.PHONE, Acceptance.Channel.IN_PERSON, Acceptance.Channel.CHAT)

_NOTHING_CHANGED = phrase("{problem} Nothing changed.")


@dataclass(frozen=True)
class Redemption:
    """The result of `redeem`. `is_repeat` means that the offer had already been accepted."""

    acceptance: Acceptance
    is_repeat: bool


@transaction.atomic
@policy.read_once()
def redeem(
    text: str, *, channel: Acceptance.Channel, actor: Actor, on: Booking | None = None
) -> Redemption:
    """Accept the offer that the token `text` is bound to. Repeating it returns the first result.

    Pass `on` to require that the token belongs to that booking.
    """
    token = tokens.find(text)
    if on is not None and on.pk != token.offer.booking_id:
        raise tokens.invalid_token()
    offer = Booking.lock(token.offer.booking_id).offers.get(pk=token.offer_id)
    if offer.state in Offer.TAKEN_UP:
        return Redemption(offer.acceptance, is_repeat=True)
    if offer.state != Offer.State.WITHDRAWN and token.expires_at <= timezone.now():
        raise Expired(phrase("This offer has expired, so nothing changed. You can renew it."))
    acceptance = _accept(Acceptance(offer=offer, token=token, channel=channel), actor)
    return Redemption(acceptance, is_repeat=False)


@transaction.atomic
def record_consent(offer: Offer, *, channel: Acceptance.Channel, actor: Actor) -> Acceptance:
    """Accept an offer that the passenger was shown, and agreed to with a member of staff."""
    staff = actor.require(Role.REVIEWER, Role.LEAD)
    if channel not in STAFF_CHANNELS:
        raise Invalid("Say how the passenger gave their consent.")
    offer = Booking.lock(offer.booking_id).offers.get(pk=offer.pk)
    return _accept(Acceptance(offer=offer, recorded_by=staff, channel=channel), actor)


@transaction.atomic
def accept_by_law(offer: Offer) -> Acceptance:
    """Accept a refund that the law makes automatic, for a passenger who has not responded."""
    offer = Booking.lock(offer.booking_id).offers.get(pk=offer.pk)
    feed.check_fresh()
    if problem := entitlements.why_not_automatic(offer):
        raise Refusal(problem, code="not_automatic")
    return _accept(Acceptance(offer=offer, channel=Acceptance.Channel.LAW), DESK)


def give_up(*refunds: Offer, actor: Actor) -> None:
    """Give up each refund's flights, because its payment is starting.

    The reservation system is asked to confirm at this point, since until then the passenger could
    withdraw the refund.
    """
    moved = _move_segments(refunds, State.FROZEN, State.GIVEN_UP, "flights.given_up", actor)
    if within := confirmations.time_to_answer():
        for refund in refunds:
            if refund.pk in moved or _was_dropped_unasked(refund):
                confirmations.request(refund, within=within, actor=actor)


def refreeze(refund: Offer, *, actor: Actor) -> None:
    """Freeze a refund's flights again, because its payment was recalled before money moved."""
    _move_segments([refund], State.GIVEN_UP, State.FROZEN, "flights.frozen", actor)


def restore(refund: Offer, *, actor: Actor) -> None:
    """Give the passenger their flights back, because the refund was rejected or withdrawn."""
    confirmations.withdraw_for(refund, actor=actor)
    _move_segments([refund], State.FROZEN, State.ACTIVE, "flights.restored", actor)
    dividing.remove_empty_groups(refund.booking)


def undo_restore(refund: Offer, *, actor: Actor) -> None:
    """Freeze a rejected refund's flights again, because it turns out to have been paid."""
    if refund.segments.filter(state=State.ACTIVE).exists():
        check_not_confirming(refund.booking)
        because = phrase("You have had money back for these flights.")
        lifecycle.withdraw(lifecycle.excluded_by(refund), because=because, actor=actor)
        _move_segments([refund], State.ACTIVE, State.FROZEN, "flights.frozen", actor)


def _accept(acceptance: Acceptance, actor: Actor) -> Acceptance:
    """Check that the offer still stands, record the acceptance and change the booking.

    The caller holds the booking's lock.
    """
    offer = acceptance.offer
    is_itinerary = offer.kind == Offer.Kind.ITINERARY
    if is_itinerary:
        holds.lock_flights(offer.legs.values_list("flight", flat=True))
    if problem := offer.why_withdrawn or lifecycle.why_unavailable(offer):
        raise Stale(_NOTHING_CHANGED.format(problem=problem), code="offer_withdrawn")
    if offer.present_state != Offer.State.SHOWN:
        raise Stale(f"This offer is {offer.present_state}, so nothing changed.")
    if lifecycle.has_stale_seat_count(offer):
        problem = _NOTHING_CHANGED.format(problem=lifecycle.COUNT_IS_OLD)
        raise Stale(problem, code=feed.FeedStale.code)

    within = confirmations.time_to_answer() if is_itinerary else None
    acceptance.save()
    offer.state = Offer.State.CONFIRMING if within else Offer.State.ACCEPTED
    offer.save(update_fields=["state"])
    events.record(
        f"offer.accepted_{acceptance.how}", acceptance, actor=actor, channel=acceptance.channel
    )

    dividing.separate_parts(offer, actor=actor)
    lifecycle.withdraw(lifecycle.excluded_by(offer), because=lifecycle.CHOSE_ANOTHER, actor=actor)
    if within:
        holds.take(offer)  # Unlike held seats, these cannot expire during the wait.
        confirmations.request(offer, within=within, actor=actor)
    elif is_itinerary:
        new_flights.rebook(offer, actor=actor)
    elif _move_segments([offer], State.ACTIVE, State.FROZEN, "flights.frozen", actor):
        lifecycle.withdraw_care_no_longer_owed(offer.booking_id)
    money_offers.withdraw_duplicates(offer, actor=actor)
    # `approvals` opens the request for any money, and `review` confirms to the passenger.
    signals.offer_accepted.send(Offer, offer=offer, actor=actor)
    return acceptance


def _was_dropped_unasked(refund: Offer) -> bool:
    """Whether the airline removed the refund's flights, and has not been asked to confirm it.

    It must be asked, since it may also have refunded them.
    """
    asked = refund.confirmations.filter(state__in=Confirmation.STANDING)
    return refund.segments.filter(state=State.REMOVED).exists() and not asked.exists()


def _move_segments(
    offers: Sequence[Offer], old: Segment.State, new: Segment.State, event: str, actor: Actor
) -> set[int]:
    """Move the offers' segments from one state to another. Return the ids of those that had any."""
    links = Offer.segments.through.objects.filter(offer__in=offers, segment__state=old)
    pairs = list(links.values_list("offer", "segment"))
    Segment.objects.filter(pk__in=[segment for _, segment in pairs]).update(state=new)
    moved = {offer for offer, _ in pairs}
    events.record_many(event, ((offer, {}) for offer in offers if offer.pk in moved), actor=actor)
    return moved
