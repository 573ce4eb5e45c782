"""Offers of money. Code works out what is owed; only goodwill is anyone's to name."""

from django.db import transaction
from django.db.models import Sum

from rebooking import entitlements, offers, trips
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind, Role
from rebooking.core.money import USD, Money
from rebooking.core.policy import GOODWILL_CEILING
from rebooking.models import Booking, Offer

Kind, Ground = Offer.Kind, Offer.Ground


class AboveCeiling(Refusal):
    code = "above_ceiling"


@transaction.atomic
def offer_refund(booking: Booking, *, note: str = "", actor: Actor) -> Offer:
    """The refund that the records say is owed."""
    booking = Booking.lock(booking.pk)
    due = entitlements.refund_due(booking)
    if due is None:
        raise Refusal("By the records, no refund is owed on this booking.", code="not_owed")
    return offers.create(
        booking, Kind.REFUND, Ground.DISRUPTION, due.amount, due.segments, note, actor
    )


@transaction.atomic
def offer_goodwill(booking: Booking, amount: Money, *, note: str = "", actor: Actor) -> Offer:
    """The only sum that the assistant may name."""
    booking = Booking.lock(booking.pk)
    _check_amount(booking, amount)
    if actor.kind != ActorKind.STAFF:
        check_ceiling(booking, amount)
    return offers.create(booking, Kind.COMPENSATION, Ground.GOODWILL, amount, [], note, actor)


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
    segments = trips.segments_ahead(booking) if kind == Kind.REFUND else []
    paid = entitlements.fares_paid(booking, segments)
    if kind == Kind.REFUND and amount.minor > paid.minor:
        raise Invalid(f"A refund cannot exceed the {paid} paid for the flights still ahead.")
    return offers.create(booking, kind, ground, amount, segments, note, actor)


def offer_less(offer: Offer, amount: Money, *, actor: Actor) -> Offer:
    """The same offer for a smaller sum. The caller holds the booking's lock."""
    if not 0 < amount.minor < offer.amount_minor:
        raise Invalid(f"A lower amount must be above nothing and below {offer.amount}.")
    kind, ground, segments = Kind(offer.kind), Ground(offer.ground), list(offer.segments.all())
    return offers.create(offer.booking, kind, ground, amount, segments, offer.note, actor)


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
