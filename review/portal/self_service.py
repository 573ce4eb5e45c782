"""The buttons that ask for money: refunds, compensation, care and expenses."""

import hashlib
from collections.abc import Callable, Collection

from django.db import transaction

from approvals import receipts
from rebooking import entitlements
from rebooking.bookings import parties, trips
from rebooking.bookings.trips import Journey
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.money import Money, clean_currency
from rebooking.core.phrases import phrase
from rebooking.models import Booking, Offer, Passenger, Segment
from rebooking.models.offers import check_not_confirming
from rebooking.models.rights import Head
from rebooking.offers import (
    lifecycle,
    money_offers,
    quotes,
    showing,
    tokens,
)
from review.conversations import masking, notices
from review.models import Conversation, Handover
from review.portal import selection
from review.portal.buttons import Answer, ButtonPress, pass_division_to_staff, pass_quote_to_staff
from review.portal.choices import Choices

MAX_EXPENSE_CLAIMS = 10
MAX_CORRECTIONS = 20
"""On one booking. Each stores its receipt again."""
MAX_NOTE_LENGTH = 200


@transaction.atomic
def ask_for_refund(
    conversation: Conversation,
    journey_id: int | None = None,
    *,
    positions: Collection[int] = (),
    actor: Actor,
) -> Answer:
    """Offer the refund that the law gives or, failing that, the one that the fare's rules give.

    Give `journey_id` to refund only that journey, and `positions`, from 1, for some passengers.
    """
    conversation.lock()
    check_not_confirming(conversation.booking)
    press, booking = ButtonPress(conversation, "a_refund", actor), conversation.booking.snapshot()
    choices = Choices(booking)
    named = selection.passengers_at(booking, positions, choices.travelling) if positions else []
    journey, what = None, "their trip"
    if journey_id is not None:
        journey = selection.journey_for(booking, choices.journeys, journey_id, named)
        named, what = journey.passengers, f"only the journey to {journey.destination.code}"
    asked = f"to cancel {what}{selection.for_whom(booking, named)}"
    if _law_decides_refund(choices, named, journey):
        offer = money_offers.offer_refund
        text = phrase("Here is your refund. Press Accept to take it in place of your flights.")
        if named:
            text = phrase(
                "Here is that refund. Press Accept to take it in place of the flights shown."
            )
    else:
        offer = money_offers.offer_cancellation
        text = phrase(
            "Here is what you get back if you cancel. Nothing changes until you press Accept."
        )
    try:
        if named:
            theirs = journey.every_segment if journey else _still_to_fly(booking, named)
            parties.check_apart(booking, [named], theirs)
        return _offer_money(
            press,
            text,
            lambda booking: [offer(booking, passengers=named, journey=journey, actor=actor)],
            preface=f"They asked {asked}. " if named else "",
        )
    except parties.CannotDivide as refusal:
        return pass_division_to_staff(press, refusal, asked=asked)
    except quotes.NotFree as costs:
        return pass_quote_to_staff(press, costs.quote, asked=asked)


def _law_decides_refund(choices: Choices, named: list[Passenger], journey: Journey | None) -> bool:
    """Whether the law, and not the fare's rules, says what all or part of a booking gets back."""
    rights = choices.rights
    if any(question.head == Head.REFUND for question in rights.questions):
        return True
    if not (named and rights.refund):
        return choices.cancelling is None
    flight_ids = [segment.flight_id for segment in journey.segments] if journey else []
    return entitlements.refund_due(choices.booking, named, flight_ids) is not None


def _still_to_fly(booking: Booking, passengers: list[Passenger]) -> list[Segment]:
    return [s for journey in trips.journeys_of(booking, passengers) for s in journey.every_segment]


@transaction.atomic
def ask_for_compensation(conversation: Conversation, *, actor: Actor) -> Answer:
    """Offer the compensation that the law gives."""
    conversation.lock()
    return _offer_money(
        ButtonPress(conversation, "compensation", actor),
        phrase("Here is the compensation that you are owed. Press Accept to claim it."),
        lambda booking: money_offers.offer_compensation(booking, actor=actor),
    )


@transaction.atomic
def ask_for_care(conversation: Conversation, *, actor: Actor) -> Answer:
    """Offer the meal and hotel vouchers that are owed."""
    conversation.lock()
    return _offer_money(
        ButtonPress(conversation, "care", actor),
        phrase(
            "Here is what we can give you while you wait. "
            "A voucher is issued only if you accept it."
        ),
        lambda booking: money_offers.offer_care(booking, actor=actor),
    )


@transaction.atomic
def ask_what_is_owed(conversation: Conversation, *, actor: Actor) -> Answer:
    """Pass the open questions about the passenger's rights to staff."""
    conversation.lock()
    if not (questions := entitlements.of_booking(conversation.booking).questions):
        raise Refusal(phrase("Nothing about your rights is waiting to be checked."))
    return _ask_staff_for_ruling(
        ButtonPress(conversation, "a_ruling", actor), " ".join(map(str, questions))
    )


MoneyButton = Callable[..., Answer]


MONEY_BUTTONS: dict[str, MoneyButton] = {
    "refund": ask_for_refund,
    "compensation": ask_for_compensation,
    "care": ask_for_care,
    "ruling": ask_what_is_owed,
}
"""The buttons that take no input, by the last part of their URL."""


@transaction.atomic
def claim_expenses(
    conversation: Conversation,
    *,
    amount: str,
    currency: str,
    what_for: str,
    receipt: bytes,
    corrects: Offer | None = None,
    actor: Actor,
) -> Answer:
    """Answer an expense claim. Idempotent on its contents, since phones resend uploads.

    It replaces the unsent claim that it `corrects`, and keeps that one's receipt if it has none.
    """
    conversation.lock()
    if corrects:
        corrects = conversation.booking.offers.get(pk=corrects.pk)
        if corrects.state in Offer.TAKEN_UP:
            raise Stale(
                phrase("You have already sent this claim. Withdraw it, and then claim again.")
            )
        receipt = receipt or bytes(corrects.receipt.content)
    booking, note = conversation.booking, tokens.redact(what_for)
    claimed = Money.parse(amount, clean_currency(currency or booking.currency))
    first = booking.offers.filter(
        receipt__sha256=hashlib.sha256(receipt).hexdigest(),
        amount_minor=claimed.minor,
        currency=claimed.currency,
        note=masking.masked(note),
        state=Offer.State.SHOWN,
    ).first()
    if corrects and corrects != first:
        lifecycle.withdraw([corrects], because=lifecycle.SUPERSEDED, actor=actor)
    offer = first or offer_expenses(booking, claimed, receipt, note=note, actor=actor)
    return Answer(conversation.messages.filter(offers=offer).latest("number"), bool(first))


@transaction.atomic
def offer_expenses(
    booking: Booking, amount: Money, receipt: bytes, *, note: str = "", actor: Actor
) -> Offer:
    """Offer to repay a receipt. Accepting sends it to Finance, which reads every such receipt."""
    booking = Booking.lock(booking.pk)
    if amount.minor <= 0:
        raise Invalid(phrase("The amount must be more than nothing."))
    if len(note) > MAX_NOTE_LENGTH:
        problem = phrase("Say what it was for in {most} characters or fewer.", most=MAX_NOTE_LENGTH)
        raise Invalid(problem)
    if not entitlements.of_booking(booking).is_disrupted:
        raise Refusal(
            phrase("Expenses are repaid after a cancellation or a long delay."), code="not_owed"
        )
    claims = booking.offers.filter(ground=Offer.Ground.EXPENSES, made_by=None)
    corrected = claims.filter(state=Offer.State.WITHDRAWN).count()
    if corrected > MAX_CORRECTIONS:
        raise Refusal(
            phrase("You have corrected your claims many times. Write to us about this one.")
        )
    if claims.count() - corrected >= MAX_EXPENSE_CLAIMS:
        problem = phrase("You have sent {most} receipts. Write to us about any more.")
        raise Refusal(problem.format(most=MAX_EXPENSE_CLAIMS))
    kind, ground = Offer.Kind.COMPENSATION, Offer.Ground.EXPENSES
    offer = lifecycle.create_offer(booking, kind, ground, amount, [], masking.masked(note), actor)
    receipts.attach(offer, receipt, actor=actor)
    [offer] = showing.show(booking, [offer], actor=actor)
    text = phrase("Your claim is not sent yet. Check the amount, and then send it from its card.")
    notices.post(booking, text).offers.add(offer)
    return offer


def _offer_money(
    press: ButtonPress, text: str, make: Callable[[Booking], list[Offer]], *, preface: str = ""
) -> Answer:
    """Answer with the offers from `make`, or pass to staff if they must rule on what is owed.

    `preface` begins the note to staff.
    """
    try:
        cards = _make_or_reuse(press, make)
    except money_offers.NeedsStaff as question:
        return _ask_staff_for_ruling(press, f"{preface}{question}")
    return press.answer(text, cards)


def _ask_staff_for_ruling(press: ButtonPress, note: str) -> Answer:
    tell = phrase("A person needs to check what you are owed.")
    return press.pass_to_staff(Handover.Reason.RIGHTS, tell=tell, note=note)


def _make_or_reuse(press: ButtonPress, make: Callable[[Booking], list[Offer]]) -> list[Offer]:
    """Make offers, but roll back and reuse the open ones if all have the same terms."""
    booking = press.conversation.booking
    shown = booking.offers.filter(state__in=Offer.OPEN).exclude(shown_at=None)
    earlier = {_terms(offer): offer for offer in shown.exclude(kind=Offer.Kind.ITINERARY)}
    with transaction.atomic():
        made = make(booking)
        twins = [earlier[terms] for terms in map(_terms, made) if terms in earlier]
        if len(twins) == len(made):
            transaction.set_rollback(True)
            return twins
    lifecycle.withdraw(twins, because=lifecycle.SUPERSEDED, actor=press.actor)
    return made


def _terms(offer: Offer) -> tuple[object, ...]:
    """Return what makes two offers of money the same."""
    claim = entitlements.claim_of(offer)
    debt = claim and (claim.head, claim.flight_id, claim.day)
    whose, flights = tuple(offer.passenger_ids), frozenset(offer.segments.all())
    return offer.kind, offer.ground, offer.amount, whose, flights, debt
