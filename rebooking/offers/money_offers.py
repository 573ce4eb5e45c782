"""Making offers of money: refunds, compensation, care vouchers and goodwill.

Code works out what is owed. The assistant may choose only a goodwill amount, up to a ceiling.
"""

from django.db import transaction
from django.db.models import Sum

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind, Role
from rebooking.core.money import USD, Money
from rebooking.core.policy import GOODWILL_CEILING
from rebooking.models import Booking, Offer, Segment
from rebooking.models.offers import check_not_confirming
from rebooking.models.rights import CARE_HEADS, Claim, Head
from rebooking.offers import lifecycle, quotes

Kind, Ground = Offer.Kind, Offer.Ground

_HEADS = {
    "refund": [Head.REFUND],
    "compensation": [Head.COMPENSATION, Head.DOWNGRADE],
    "meal or hotel": CARE_HEADS,
}
_CARE = {head: (Kind.VOUCHER, Ground(head.value)) for head in CARE_HEADS}


class AboveCeiling(Refusal):
    """The goodwill is more than the assistant may offer."""

    code = "above_ceiling"


class NeedsStaff(Refusal):
    """Staff must decide what is owed. The message is worded for them."""

    code = "needs_staff"


@transaction.atomic
def offer_refund(booking: Booking, *, note: str = "", actor: Actor) -> Offer:
    """Offer the refund that the booking is owed, or refuse with the reason."""
    booking = Booking.lock(booking.pk)
    snapshot = booking.snapshot()
    due = entitlements.refund_due(snapshot)
    if due is None:
        raise why_none(entitlements.of_booking(snapshot), "refund")
    return lifecycle.create_offer(
        booking,
        Kind.REFUND,
        Ground.DISRUPTION,
        due.amount,
        due.segments,
        note,
        actor,
        due.rule,
        party_size=len(snapshot.party()),
    )


@transaction.atomic
def offer_cancellation(booking: Booking, *, note: str = "", actor: Actor) -> Offer:
    """Offer what the fare rules give back for cancelling.

    Only staff can offer it if there is a fee.
    """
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


@transaction.atomic
def offer_compensation(booking: Booking, *, note: str = "", actor: Actor) -> list[Offer]:
    """Offer the compensation that is owed, in the law's currency, one offer per debt."""
    booking = Booking.lock(booking.pk)
    rights = entitlements.of_booking(booking)
    if not rights.compensation:
        raise why_none(rights, "compensation")
    return [_offer_debt(booking, debt, note, actor) for debt in rights.compensation]


@transaction.atomic
def offer_care(booking: Booking, *, note: str = "", actor: Actor) -> list[Offer]:
    """Offer today's meal voucher and, for an overnight wait, a hotel voucher."""
    booking = Booking.lock(booking.pk)
    rights = entitlements.of_booking(booking)
    if not rights.care:
        raise why_none(rights, "meal or hotel")
    return [_offer_debt(booking, debt, note, actor) for debt in rights.care]


@transaction.atomic
def offer_goodwill(booking: Booking, amount: Money, *, note: str = "", actor: Actor) -> Offer:
    """Offer a goodwill payment. Unless staff offer it, it must be within the ceiling."""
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
    """Offer an amount that a member of staff chose. A refund replaces the flights still ahead."""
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
        check_not_confirming(booking)
    due = entitlements.refund_due(booking) if kind == Kind.REFUND else None
    if due and amount.minor < due.amount.minor:
        raise Refusal(f"A refund of {due.amount} is owed for these flights. Offer that instead.")
    return lifecycle.create_offer(booking, kind, ground, amount, segments, note, actor)


def offer_less(offer: Offer, amount: Money, *, actor: Actor) -> Offer:
    """Copy an offer with a lower amount. The caller holds the booking's lock."""
    if not 0 < amount.minor < offer.amount_minor:
        raise Invalid(f"A lower amount must be above nothing and below {offer.amount}.")
    return _copy(offer, amount, list(offer.segments.all()), actor)


def offer_again(offer: Offer, amount: Money, *, actor: Actor) -> Offer:
    """Copy a rejected offer with this amount, for those of its flights that are still booked."""
    held = set(trips.segments_ahead(offer.booking))
    return _copy(
        offer, amount, [segment for segment in offer.segments.all() if segment in held], actor
    )


def why_none(rights: entitlements.Rights, what: str) -> Refusal:
    """Build the refusal for when no `what` is owed: "refund", "compensation" or "meal or hotel"."""
    if questions := [
        str(question) for question in rights.for_staff if question.head in _HEADS[what]
    ]:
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
    """Withdraw the other offers for the same compensation or care, once one is accepted."""
    if claim := entitlements.claim_of(offer):
        rivals = offer.booking.offers.filter(
            claim__head=claim.head, claim__flight=claim.flight_id, claim__day=claim.day
        )
        lifecycle.withdraw(rivals, because="You have already asked for this.", actor=actor)


def reclaim(offer: Offer, *, actor: Actor) -> None:
    """Undo `entitlements.release_claim`, because the rejected offer has been paid after all."""
    Claim.objects.filter(offer=offer).update(is_released=False)
    withdraw_duplicates(offer, actor=actor)


def check_ceiling(booking: Booking, amount: Money) -> None:
    """Refuse goodwill above the ceiling.

    It covers the booking's total, so repeating gains nothing.
    """
    if amount.currency != USD:
        raise AboveCeiling("The goodwill ceiling is in dollars, and this booking is not.")
    goodwill = booking.offers.filter(ground=Ground.GOODWILL)
    so_far = goodwill.exclude(state=Offer.State.WITHDRAWN).aggregate(
        total=Sum("amount_minor", default=0)
    )
    ceiling = GOODWILL_CEILING.get()
    if so_far["total"] + amount.minor > ceiling.minor:
        raise AboveCeiling(f"That takes goodwill on this booking above the ceiling of {ceiling}.")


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
