"""Making offers of money: refunds, compensation, care vouchers and goodwill.

Code works out what is owed. The assistant may choose only a goodwill amount, up to a ceiling.
"""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Sum

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.bookings.trips import Journey
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.models import ActorKind, Role
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.core.policy import GOODWILL_CEILING
from rebooking.models import Booking, Offer, Passenger, Segment
from rebooking.models.groups import paid_for
from rebooking.models.offers import check_not_confirming
from rebooking.models.rights import CARE_HEADS, Claim, Head
from rebooking.offers import lifecycle, quotes

Kind, Ground = Offer.Kind, Offer.Ground

_HEADS = {
    "refund": [Head.REFUND],
    "compensation": [Head.COMPENSATION, Head.DOWNGRADE],
    "meal or hotel": CARE_HEADS,
}
_NONE_OWED = {
    "refund": phrase("By the records, no refund is owed on this booking."),
    "compensation": phrase("By the records, no compensation is owed on this booking."),
    "meal or hotel": phrase("By the records, no meal or hotel is owed on this booking."),
}
_CARE = {head: (Kind.VOUCHER, Ground(head.value)) for head in CARE_HEADS}
ONE_PRICE = "The fare is not shared out between the journeys, so staff must say what one is worth."


class AboveCeiling(Refusal):
    """The goodwill is more than the assistant may offer."""

    code = "above_ceiling"


class NeedsStaff(Refusal):
    """Staff must decide what is owed. The message is worded for them."""

    code = "needs_staff"


@transaction.atomic
def offer_refund(
    booking: Booking,
    *,
    passengers: Collection[Passenger] = (),
    journey: Journey | None = None,
    note: str = "",
    actor: Actor,
) -> Offer:
    """Offer the refund that the booking is owed, or refuse with the reason.

    Give `passengers` to refund only them, and `journey` to refund only that one and keep the rest.
    """
    booking = Booking.lock(booking.pk)
    snapshot = booking.snapshot()
    passengers, flight_ids = _part_to_refund(snapshot, passengers, journey)
    if shares_a_price(snapshot, passengers, flight_ids):
        raise NeedsStaff(ONE_PRICE)
    due = entitlements.refund_due(snapshot, passengers, flight_ids)
    if due is None:
        raise why_none(entitlements.of_booking(snapshot), "refund")
    if passengers and len(due.passengers) < len(passengers):
        raise Refusal(phrase("A refund is not owed to all of those passengers."), code="not_owed")
    kind, ground = Kind.REFUND, Ground.DISRUPTION
    offer = lifecycle.create_offer(
        snapshot, kind, ground, due.amount, due.segments, note, actor, due.rule, due.passengers
    )
    offer.booking = booking
    return offer


@transaction.atomic
def offer_cancellation(
    booking: Booking,
    *,
    passengers: Collection[Passenger] = (),
    journey: Journey | None = None,
    note: str = "",
    actor: Actor,
) -> Offer:
    """Offer what the fare rules give back for cancelling all or, as for a refund, a part.

    Only staff can offer it if there is a fee.
    """
    booking = Booking.lock(booking.pk)
    passengers, flight_ids = _part_to_refund(booking, passengers, journey)
    if shares_a_price(booking, passengers, flight_ids):
        raise NeedsStaff(ONE_PRICE)
    quote = quotes.for_cancelling(booking, passengers, flight_ids)
    if quote.ground == Offer.Ground.DISRUPTION:
        return offer_refund(booking, passengers=passengers, journey=journey, note=note, actor=actor)
    quote.check(actor)
    if quote.back is None:
        raise Refusal(f"{quote.sentence} So there is no sum to offer.", code="not_owed")
    return lifecycle.create_offer(
        booking,
        quote.kind,
        quote.ground,
        quote.back,
        quote.segments,
        note,
        actor,
        quote.basis,
        quote.passengers,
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
    passengers: Collection[Passenger] = (),
    journey: Journey | None = None,
    note: str,
    actor: Actor,
) -> Offer:
    """Offer an amount that a member of staff chose.

    A refund replaces the flights still ahead: all, or those of some `passengers` or one `journey`.
    """
    actor.require(Role.REVIEWER, Role.LEAD)
    booking = Booking.lock(booking.pk)
    _check_amount(booking, amount)
    if kind != Kind.REFUND:
        return lifecycle.create_offer(
            booking, kind, ground, amount, [], note, actor, "", passengers
        )
    if problem := entitlements.why_not_refundable(booking):
        raise Refusal(f"The passenger would be told: “{problem}”", code="not_owed")
    passengers, flight_ids = _part_to_refund(booking, passengers, journey)
    ahead = _ahead_of(booking, passengers)
    segments = [segment for segment in ahead if not flight_ids or segment.flight_id in flight_ids]
    has_one_price = shares_a_price(booking, passengers, flight_ids)
    paid = entitlements.fares_paid(booking, ahead if has_one_price else segments, passengers)
    if amount.minor > paid.minor:
        raise Invalid(f"A refund cannot exceed the {paid} paid for the flights still ahead.")
    check_not_confirming(booking)
    due = None if has_one_price else entitlements.refund_due(booking, passengers, flight_ids)
    if due and amount.minor < due.amount.minor:
        raise Refusal(f"A refund of {due.amount} is owed for these flights. Offer that instead.")
    return lifecycle.create_offer(
        booking, kind, ground, amount, segments, note, actor, "", passengers
    )


def offer_less(offer: Offer, amount: Money, *, actor: Actor) -> Offer:
    """Copy an offer with a lower amount. The caller holds the booking's lock."""
    if not 0 < amount.minor < offer.amount_minor:
        raise Invalid(f"A lower amount must be above nothing and below {offer.amount}.")
    return _copy(offer, amount, list(offer.segments.all()), actor)


def offer_again(offer: Offer, amount: Money, segments: list[Segment], *, actor: Actor) -> Offer:
    """Copy a rejected offer with this amount, for those of `segments` that are still booked."""
    held = set(trips.segments_ahead(offer.booking))
    return _copy(offer, amount, [segment for segment in segments if segment in held], actor)


def why_none(rights: entitlements.Rights, what: str) -> Refusal:
    """Build the refusal for when no `what` is owed: "refund", "compensation" or "meal or hotel"."""
    if questions := [
        str(question) for question in rights.for_staff if question.head in _HEADS[what]
    ]:
        return NeedsStaff(" ".join(questions))
    message: str = _NONE_OWED[what]
    if what == "refund" and rights.not_refunded_here:
        message = rights.not_refunded_here
    elif what == "compensation" and rights.awaits_choice:
        message = phrase(
            "No compensation is owed yet. It depends on the flight or refund that is chosen."
        )
    elif what == "compensation" and rights.may_follow:
        message = phrase("No compensation is owed yet. It depends on how the trip ends.")
    return Refusal(message, code="not_owed")


def withdraw_duplicates(offer: Offer, *, actor: Actor) -> None:
    """Withdraw the other offers for the same compensation or care, once one is accepted."""
    if claim := entitlements.claim_of(offer):
        rivals = offer.booking.offers.filter(
            claim__head=claim.head, claim__flight=claim.flight_id, claim__day=claim.day
        )
        same = filter(offer.shares_passengers_with, rivals)
        lifecycle.withdraw(same, because=phrase("You have already asked for this."), actor=actor)


def reclaim(offer: Offer, *, actor: Actor) -> None:
    """Undo `entitlements.release_claim`, because the rejected offer has been paid after all."""
    Claim.objects.filter(offer=offer).update(is_released=False)
    withdraw_duplicates(offer, actor=actor)


def check_ceiling(booking: Booking, amount: Money) -> None:
    """Refuse goodwill above the ceiling.

    It covers the booking's total, so repeating gains nothing.
    """
    ceiling = GOODWILL_CEILING.for_booking(amount.currency)
    if ceiling.currency != amount.currency:
        raise AboveCeiling(f"The goodwill ceiling is {ceiling}, and this is in {amount.currency}.")
    goodwill = booking.offers.filter(ground=Ground.GOODWILL).exclude(state=Offer.State.WITHDRAWN)
    so_far = dict(goodwill.order_by().values_list("currency").annotate(Sum("amount_minor")))
    if so_far.keys() - {amount.currency}:
        raise AboveCeiling("This booking has already been offered goodwill in another currency.")
    if so_far.get(amount.currency, 0) + amount.minor > ceiling.minor:
        raise AboveCeiling(f"That takes goodwill on this booking above the ceiling of {ceiling}.")


def _copy(offer: Offer, amount: Money, segments: list[Segment], actor: Actor) -> Offer:
    kind, ground = Kind(offer.kind), Ground(offer.ground)
    if not (passengers := offer.passengers):
        raise Refusal("The passengers that this was for are no longer on the booking.")
    copy = lifecycle.create_offer(
        offer.booking, kind, ground, amount, segments, offer.note, actor, "", passengers
    )
    if claim := entitlements.claim_of(offer):
        entitlements.release_claim(offer)
        Claim.objects.create(offer=copy, flight=claim.flight, head=claim.head, day=claim.day)
    return copy


def _offer_debt(booking: Booking, debt: entitlements.Debt, note: str, actor: Actor) -> Offer:
    kind, ground = _CARE.get(debt.head, (Kind.COMPENSATION, Ground.DISRUPTION))
    offer = lifecycle.create_offer(
        booking, kind, ground, debt.amount, [], note, actor, debt.rule, debt.passengers
    )
    Claim.objects.create(offer=offer, flight=debt.flight, head=debt.head, day=debt.day)
    return offer


def _part_to_refund(
    booking: Booking, passengers: Collection[Passenger], journey: Journey | None
) -> tuple[list[Passenger], list[int]]:
    """Reread the chosen passengers under the lock, and list the journey's flights by id."""
    chosen = passengers or (journey.passengers if journey else [])
    found = [passenger for passenger in booking.party() if passenger in chosen] if chosen else []
    if len(found) < len(set(chosen)):
        raise Stale(phrase("The passengers on this booking have changed. Choose again."))
    return found, [segment.flight_id for segment in journey.segments] if journey else []


def _ahead_of(booking: Booking, passengers: Collection[Passenger]) -> list[Segment]:
    groups = {passenger.group for passenger in passengers}
    return [s for s in trips.segments_ahead(booking) if not passengers or s.group in groups]


def shares_a_price(
    booking: Booking, passengers: Collection[Passenger], flight_ids: Collection[int]
) -> bool:
    """Whether the whole fare is entered on either these flights or the ones that would be kept.

    Refunding by their prices would then give back all of it, or nothing.
    """
    ahead = _ahead_of(booking, passengers) if flight_ids else []
    kept = [segment for segment in ahead if segment.flight_id not in flight_ids]
    refunded = [segment for segment in ahead if segment.flight_id in flight_ids]
    if not (kept and refunded):
        return False
    return bool(paid_for(booking, kept, passengers).fare) != bool(
        paid_for(booking, refunded, passengers).fare
    )


def _check_amount(booking: Booking, amount: Money) -> None:
    if amount.minor <= 0 or amount.currency != booking.currency:
        raise Invalid(f"The amount must be more than nothing, and in {booking.currency}.")
