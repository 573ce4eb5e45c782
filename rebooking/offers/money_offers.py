"""Offers of money. Code works out what is owed; only goodwill is anyone's to name."""

# MERGED: Offering to cancel a trip by choice. Its money then meets the same line as any other.

from django.db import transaction
from django.db.models import Sum

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind, Role
from rebooking.core.money import USD, Money
from rebooking.core.policy import GOODWILL_CEILING
from rebooking.models import Booking, Offer, Segment, offers
from rebooking.models.rights import Claim, Head
from rebooking.offers import lifecycle, quotes

Kind, Ground = Offer.Kind, Offer.Ground

_HEADS = {
    "refund": [Head.REFUND],
    "compensation": [Head.COMPENSATION, Head.DOWNGRADE],
    "meal or hotel": [Head.MEAL, Head.HOTEL],
}
_CARE = {Head.MEAL: (Kind.VOUCHER, Ground.MEAL), Head.HOTEL: (Kind.VOUCHER, Ground.HOTEL)}


class AboveCeiling(Refusal):
    code = "above_ceiling"


class NeedsStaff(Refusal):
    """What is owed is a person's to say. The message is for them."""

    code = "needs_staff"


@transaction.atomic
def offer_refund(booking: Booking, *, note: str = "", actor: Actor) -> Offer:
    """The refund that the records say is owed."""
    booking = Booking.lock(booking.pk)
    due = entitlements.refund_due(booking)
    if due is None:
        raise why_none(entitlements.of_booking(booking), "refund")
    return lifecycle.create_offer(
        booking, Kind.REFUND, Ground.DISRUPTION, due.amount, due.segments, note, actor, due.rule
    )


@transaction.atomic
def offer_compensation(booking: Booking, *, note: str = "", actor: Actor) -> list[Offer]:
    """What the law gives, in its own currency: one offer for each journey and ground."""
    booking = Booking.lock(booking.pk)
    rights = entitlements.of_booking(booking)
    if not rights.compensation:
        raise why_none(rights, "compensation")
    return [_offer_debt(booking, debt, note, actor) for debt in rights.compensation]


@transaction.atomic
def offer_care(booking: Booking, *, note: str = "", actor: Actor) -> list[Offer]:
    """Today's meal voucher and, if the wait takes a night, one for a hotel."""
    booking = Booking.lock(booking.pk)
    rights = entitlements.of_booking(booking)
    if not rights.care:
        raise why_none(rights, "meal or hotel")
    return [_offer_debt(booking, debt, note, actor) for debt in rights.care]


def why_none(rights: entitlements.Rights, what: str) -> Refusal:
    """Why there is no "refund", "compensation" or "meal or hotel" to offer."""
    if questions := [str(each) for each in rights.for_staff if each.head in _HEADS[what]]:
        return NeedsStaff(" ".join(questions))
    message = f"By the records, no {what} is owed on this booking."
    if what == "refund" and rights.not_refunded_here:
        message = rights.not_refunded_here
    elif what == "compensation" and rights.awaits_choice:
        message = "No compensation is owed yet. It depends on the flight or refund that is chosen."
    elif what == "compensation" and rights.may_follow:
        message = "No compensation is owed yet. It depends on how the trip ends."
    return Refusal(message, code="not_owed")


def withdraw_duplicates(offer: Offer, *, actor: Actor) -> None:
    """Once one card for a debt is accepted, the others for it go."""
    if claim := entitlements.claim_of(offer):
        rivals = offer.booking.offers.filter(
            claim__head=claim.head, claim__flight=claim.flight_id, claim__day=claim.day
        )
        lifecycle.withdraw(rivals, because="You have already asked for this.", actor=actor)


def reclaim(offer: Offer, *, actor: Actor) -> None:
    """Undo `entitlements.release`, since the rejected offer has been paid after all."""
    Claim.objects.filter(offer=offer).update(is_released=False)
    withdraw_duplicates(offer, actor=actor)


@transaction.atomic
def offer_goodwill(booking: Booking, amount: Money, *, note: str = "", actor: Actor) -> Offer:
    """The only sum that the assistant may name."""
    booking = Booking.lock(booking.pk)
    _check_amount(booking, amount)
    if actor.kind != ActorKind.STAFF:
        check_ceiling(booking, amount)
    return lifecycle.create_offer(
        booking, Kind.COMPENSATION, Ground.GOODWILL, amount, [], note, actor
    )


@transaction.atomic
def offer_money(
    booking: Booking,
    kind: Offer.Kind,
    ground: Offer.Ground,
    amount: Money,
    *,
    note: str,
    actor: Actor,
) -> Offer:
    """A sum that a member of staff names. A refund is in place of the flights still ahead."""
    actor.require(Role.REVIEWER, Role.LEAD)
    booking = Booking.lock(booking.pk)
    _check_amount(booking, amount)
    if kind == Kind.REFUND and (problem := entitlements.why_not_refundable(booking)):
        raise Refusal(f"The passenger would be told: “{problem}”", code="not_owed")
    segments = trips.segments_ahead(booking) if kind == Kind.REFUND else []
    paid = entitlements.fares_paid(booking, segments)
    if kind == Kind.REFUND and amount.minor > paid.minor:
        raise Invalid(f"A refund cannot exceed the {paid} paid for the flights still ahead.")
    if segments:
        offers.check_not_confirming(booking)
    due = entitlements.refund_due(booking) if kind == Kind.REFUND else None
    if due and amount.minor < due.amount.minor:
        raise Refusal(f"A refund of {due.amount} is owed for these flights. Offer that instead.")
    return lifecycle.create_offer(booking, kind, ground, amount, segments, note, actor)


def offer_less(offer: Offer, amount: Money, *, actor: Actor) -> Offer:
    """The same offer for a smaller sum. The caller holds the booking's lock."""
    if not 0 < amount.minor < offer.amount_minor:
        raise Invalid(f"A lower amount must be above nothing and below {offer.amount}.")
    return _copy(offer, amount, list(offer.segments.all()), actor)


def offer_again(offer: Offer, amount: Money, *, actor: Actor) -> Offer:
    """What is left of a rejected offer, for such of its flights as the passenger still holds."""
    held = set(trips.segments_ahead(offer.booking))
    return _copy(offer, amount, [one for one in offer.segments.all() if one in held], actor)


def _copy(offer: Offer, amount: Money, segments: list[Segment], actor: Actor) -> Offer:
    kind, ground = Kind(offer.kind), Ground(offer.ground)
    copy = lifecycle.create_offer(offer.booking, kind, ground, amount, segments, offer.note, actor)
    if claim := entitlements.claim_of(offer):
        entitlements.release_claim(offer)
        Claim.objects.create(offer=copy, flight=claim.flight, head=claim.head, day=claim.day)
    return copy


def _offer_debt(booking: Booking, debt: entitlements.Debt, note: str, actor: Actor) -> Offer:
    kind, ground = _CARE.get(debt.head, (Kind.COMPENSATION, Ground.DISRUPTION))
    offer = lifecycle.create_offer(booking, kind, ground, debt.amount, [], note, actor, debt.rule)
    Claim.objects.create(offer=offer, flight=debt.flight, head=debt.head, day=debt.day)
    return offer


def _check_amount(booking: Booking, amount: Money) -> None:
    if amount.minor <= 0 or amount.currency != booking.currency:
        raise Invalid(f"The amount must be more than nothing, and in {booking.currency}.")


def check_ceiling(booking: Booking, amount: Money) -> None:
    """The ceiling is for the booking as a whole, so asking again and again gains nothing."""
    if amount.currency != USD:
        raise AboveCeiling("The goodwill ceiling is in dollars, and this booking is not.")
    goodwill = booking.offers.filter(ground=Ground.GOODWILL)
    so_far = goodwill.exclude(state=Offer.State.WITHDRAWN).aggregate(
        total=Sum("amount_minor", default=0)
    )
    ceiling = GOODWILL_CEILING.get()
    if so_far["total"] + amount.minor > ceiling.minor:
        raise AboveCeiling(f"That takes goodwill on this booking above the ceiling of {ceiling}.")


@transaction.atomic
def offer_cancellation(booking: Booking, *, note: str = "", actor: Actor) -> Offer:
    """What the rules give back for the flights ahead. Only staff offer it less a fee."""
    booking = Booking.lock(booking.pk)
    quote = quotes.for_cancelling(booking)
    if quote.ground == Offer.Ground.DISRUPTION:
        return offer_refund(booking, note=note, actor=actor)
    quote.check(actor)
    if quote.back is None:
        raise Refusal(f"{quote.sentence} So there is no sum to offer.", code="not_owed")
    return lifecycle.create_offer(
        booking, quote.kind, quote.ground, quote.back, quote.segments, note, actor, quote.basis
    )
