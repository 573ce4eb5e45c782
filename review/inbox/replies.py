"""What staff send to a passenger: replies with offers, recorded consent, and withdrawn offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.db import transaction

from approvals import rates, receipts
from rebooking import door as booking_door
from rebooking.bookings import parties
from rebooking.core import money
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.models import Acceptance, Booking, Offer
from rebooking.offers import itinerary_offers, lifecycle, money_offers, showing
from review import door
from review.checks.objections import NOT_OVERRULED, Overruling
from review.conversations import handover, notices
from review.conversations.handover import CONTACT_CENTRE
from review.inbox.scope import DIVIDING_IS_OFF, Scope
from review.models import Conversation, Message

Kind, Ground = Offer.Kind, Offer.Ground

MONEY = {
    "goodwill": ("Goodwill payment", Kind.COMPENSATION, Ground.GOODWILL),
    "voucher": ("Goodwill voucher", Kind.VOUCHER, Ground.GOODWILL),
    "meal": ("Meal voucher that is not owed", Kind.VOUCHER, Ground.MEAL),
    "hotel": ("Hotel voucher that is not owed", Kind.VOUCHER, Ground.HOTEL),
    "expenses": ("Expenses, with a receipt", Kind.COMPENSATION, Ground.EXPENSES),
    "refund": ("Refund as goodwill, in place of the flights", Kind.REFUND, Ground.GOODWILL),
}
"""The payments that staff may offer for a typed amount, by form value: label, kind and ground."""

MAX_USUAL = Money(1000_00)
WITHDRAWN_BY_STAFF = phrase("Our staff withdrew this offer.")


@dataclass(frozen=True, kw_only=True)
class Offering:
    """The offers to make with a reply. The fields are those of `AnswerForm`."""

    only: Sequence[str] = ()
    direction: str = ""
    shown_for: str = ""
    flights: Sequence[str] = ()
    others_take: str = ""
    """The key of an option for the rest of the party, to go with each of `flights`."""
    refund: bool = False
    cancel: bool = False
    compensation: bool = False
    care: bool = False
    money: str = ""
    amount: str = ""
    confirmed_sum: str = ""
    receipt: bytes = b""
    note: str = ""


class UnusualSum(Refusal):
    """A typed amount is large enough to be a typing mistake, and must be confirmed."""

    code = "unusual_sum"

    def __init__(self, amount: Money, booking: Booking) -> None:
        super().__init__(
            f"{amount} is unusually large for a booking that cost {booking.paid}. "
            "Correct it, or tick the box to confirm it."
        )
        self.amount = amount


@transaction.atomic
def send(
    conversation: Conversation,
    text: str,
    offering: Offering,
    *,
    agreed: Acceptance.Channel | None = None,
    overruling: Overruling = NOT_OVERRULED,
    seen: int,
    actor: Actor,
) -> Message:
    """Make the offers and send the reply through the door: all of it, or none.

    If the passenger has already said yes to the reply's one offer, `agreed` is how they said it,
    and the offer is accepted at once.
    """
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    try:
        made = make_offers(conversation.booking, offering, actor)
    except parties.CannotDivide as refusal:
        if str(refusal) == parties.NOT_DIVIDED_HERE:  # That is worded for passengers.
            raise parties.CannotDivide(DIVIDING_IS_OFF) from refusal
        raise
    if agreed:
        # Accept first, so that "you are now booked" is true by the time the reply is checked.
        _accept(made, agreed, actor)
    message = door.answer_in_person(
        conversation,
        text=text,
        offers=[] if agreed else made,
        overruling=overruling,
        seen=seen,
        actor=actor,
    )
    if agreed:
        message.offers.add(*made)
    return message


@transaction.atomic
def record_consent(
    conversation: Conversation,
    offer_id: int | None,
    *,
    channel: Acceptance.Channel,
    seen: int,
    actor: Actor,
) -> Offer:
    """Accept an offer on behalf of a passenger who has said yes to staff.

    Staff must have read the latest message, since it may take the yes back.
    """
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    if (offer := conversation.booking.offers.filter(pk=offer_id or 0).first()) is None:
        raise Invalid("Choose one of this booking's offers.")
    _record_consent(offer, channel, actor)
    return offer


@transaction.atomic
def withdraw_offer(conversation: Conversation, offer_id: int, *, actor: Actor) -> Offer:
    """Withdraw an offer that has not been accepted, and tell the passenger.

    A wrong offer is urgent, so staff need not take the conversation over first.
    """
    actor.require(*CONTACT_CENTRE)
    conversation.lock()
    offer = conversation.booking.offers.filter(pk=offer_id).exclude(shown_at=None).first()
    if offer is None:
        raise Invalid("The passenger has been sent no such offer.")
    if offer.state in Offer.TAKEN_UP:
        raise Stale("They have already accepted it. A lead or Finance can stop money that waits.")
    if offer.state != Offer.State.WITHDRAWN:
        lifecycle.withdraw([offer], because=WITHDRAWN_BY_STAFF, actor=actor)
        if offer.kind == Offer.Kind.ITINERARY:
            text = phrase("We have withdrawn our offer of new flights.")
        else:
            text = phrase("We have withdrawn our offer of {amount}.", amount=offer.amount)
        notices.post(conversation.booking, text, (notices.About.OFFER_ENDED, offer.pk))
    return offer


def was_just_sent(conversation: Conversation, text: str, *, seen: int, actor: Actor) -> bool:
    """Return whether the actor has just sent this very text, as after a double click."""
    return conversation.messages.filter(number__gt=seen, sent_by=actor.staff, text=text).exists()


def check_sum(booking: Booking, amount: Money, *, confirmed: str) -> None:
    """Raise `UnusualSum` for an amount above both `MAX_USUAL` and the fare, unless it is confirmed.

    `confirmed` is the amount that staff were asked about, so one tick cannot confirm another
    amount.
    """
    if amount.currency == booking.currency and amount.minor <= booking.paid_minor:
        return
    per_unit = money.REFERENCE_RATES.get(amount.currency, Decimal(1))
    if rates.in_dollars(amount, per_unit).minor > MAX_USUAL.minor and confirmed != str(amount):
        raise UnusualSum(amount, booking)


def _accept(made: list[Offer], channel: Acceptance.Channel, actor: Actor) -> None:
    if len(made) != 1:
        raise Invalid("To record their agreement as you send, make exactly one offer.")
    [offer] = showing.show(made[0].booking, made, actor=actor)
    _record_consent(offer, channel, actor)


def _record_consent(offer: Offer, channel: Acceptance.Channel, actor: Actor) -> None:
    """Record a yes, unless it came by text, since a sender's number can be forged."""
    said = offer.booking.conversation.last_from_passenger
    if channel == Acceptance.Channel.CHAT and said and said.came_by_text:
        raise Invalid("A text cannot accept an offer. Ask them to press Accept, or call them.")
    booking_door.record_consent(offer, channel=channel, actor=actor)


def make_offers(booking: Booking, offering: Offering, actor: Actor) -> list[Offer]:
    """Make the offers that are ticked. They are not shown until their reply is sent."""
    made, note = _offer_flights(booking, offering, actor), offering.note
    if offering.refund or offering.cancel:
        scope = _scope(booking, offering)
        for is_ticked, offer in (
            (offering.refund, money_offers.offer_refund),
            (offering.cancel, money_offers.offer_cancellation),
        ):
            if is_ticked:
                made.append(
                    offer(
                        booking,
                        passengers=scope.passengers,
                        journey=scope.journey,
                        note=note,
                        actor=actor,
                    )
                )
    if offering.compensation:
        made += money_offers.offer_compensation(booking, note=note, actor=actor)
    if offering.care:
        made += money_offers.offer_care(booking, note=note, actor=actor)
    if offering.money or offering.amount or offering.receipt:
        made.append(_offer_money(booking, offering, actor))
    return made


def _scope(booking: Booking, offering: Offering) -> Scope:
    return Scope.as_shown(booking, offering.only, offering.direction, offering.shown_for)


def _offer_flights(booking: Booking, offering: Offering, actor: Actor) -> list[Offer]:
    """Offer each ticked option. With `others_take`, each one divides the party."""
    if not (offering.flights or offering.others_take):
        return []
    _scope(
        booking, offering
    )  # An option names its own passengers, but staff may have meant others.
    choices = [itinerary_offers.parts_of(booking, key) for key in offering.flights]
    if offering.others_take:
        if not (choices and all(len(parts) == 1 and parts[0].passengers for parts in choices)):
            raise Invalid("To divide the party, tick only flights for the passengers you chose.")
        others = itinerary_offers.parts_of(booking, offering.others_take)
        choices = [[*parts, *others] for parts in choices]
    return itinerary_offers.offer_choices(booking, choices, actor=actor)


def _offer_money(booking: Booking, offering: Offering, actor: Actor) -> Offer:
    if not (offering.money and offering.amount):
        raise Invalid("To offer money, choose what it is for and give the amount.")
    _, kind, ground = MONEY[offering.money]
    amount = Money.parse(offering.amount, booking.currency)
    scope = _scope(booking, offering)
    offer = money_offers.offer_money(
        booking,
        kind,
        ground,
        amount,
        passengers=scope.passengers if kind == Kind.REFUND else scope.only,
        journey=scope.journey,
        note=offering.note,
        actor=actor,
    )
    check_sum(booking, amount, confirmed=offering.confirmed_sum)
    _replace_earlier_goodwill(offer, actor=actor)
    if ground == Ground.EXPENSES or offering.receipt:
        receipts.attach(offer, offering.receipt, actor=actor)
    return offer


def _replace_earlier_goodwill(offer: Offer, *, actor: Actor) -> None:
    """Withdraw earlier open goodwill offers of this kind, since the new one corrects them.

    Those for other passengers stand.
    """
    if offer.ground == Offer.Ground.GOODWILL:
        earlier = offer.booking.offers.filter(kind=offer.kind, ground=offer.ground, pk__lt=offer.pk)
        corrected = filter(offer.shares_passengers_with, earlier)
        lifecycle.withdraw(corrected, because=lifecycle.SUPERSEDED, actor=actor)
