"""The buttons for money. Each only shows a card: accepting it meets the same line as any other."""

import hashlib
from collections.abc import Callable

from django.db import transaction

from rebooking import entitlements
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.money import Money, clean_currency
from rebooking.models import Booking, Offer, waiting
from rebooking.models.rights import Head
from rebooking.offers import cancelling, lifecycle, money_offers, quotes, tokens
from review.models import Conversation, Handover
from review.portal import expenses, quoting
from review.portal.answers import Answer, Press
from review.portal.choices import Choices

Ask = Callable[..., Answer]


@transaction.atomic
def ask_for_refund(conversation: Conversation, *, actor: Actor) -> Answer:
    """What the law gives back or, failing that, what the fare's rules do."""
    conversation.lock()
    waiting.check_free(conversation.booking)
    press, choices = Press(conversation, "a_refund", actor), Choices(conversation.booking)
    is_in_doubt = any(question.head == Head.REFUND for question in choices.rights.questions)
    if choices.cancelling is None or is_in_doubt:
        text = "Here is your refund. Press Accept to take it in place of your flights."
        return _offer(
            press, text, lambda booking: [money_offers.offer_refund(booking, actor=actor)]
        )
    try:
        text = "Here is what you get back if you cancel. Nothing changes until you press Accept."
        return _offer(press, text, lambda booking: [cancelling.offer(booking, actor=actor)])
    except quotes.Costs as costs:
        return quoting.pass_to_staff(press, costs.quote, asked="to cancel their trip")


@transaction.atomic
def ask_for_compensation(conversation: Conversation, *, actor: Actor) -> Answer:
    conversation.lock()
    return _offer(
        Press(conversation, "compensation", actor),
        "Here is the compensation that you are owed. Press Accept to claim it.",
        lambda booking: money_offers.offer_compensation(booking, actor=actor),
    )


@transaction.atomic
def ask_for_care(conversation: Conversation, *, actor: Actor) -> Answer:
    conversation.lock()
    return _offer(
        Press(conversation, "care", actor),
        "Here is what we can give you while you wait. A voucher is issued only if you accept it.",
        lambda booking: money_offers.offer_care(booking, actor=actor),
    )


@transaction.atomic
def ask_what_is_owed(conversation: Conversation, *, actor: Actor) -> Answer:
    conversation.lock()
    if not (questions := entitlements.of_booking(conversation.booking).questions):
        raise Refusal("Nothing about your rights is waiting to be checked.")
    return _to_staff(Press(conversation, "a_ruling", actor), " ".join(map(str, questions)))


@transaction.atomic
def claim_expenses(
    conversation: Conversation,
    *,
    amount: str,
    currency: str,
    what_for: str,
    receipt: bytes,
    actor: Actor,
) -> Answer:
    """An upload that a weak signal sends twice counts once."""
    conversation.lock()
    booking, note = conversation.booking, tokens.redact(what_for)
    claimed = Money.parse(amount, clean_currency(currency or booking.currency))
    first = booking.offers.filter(
        receipt__sha256=hashlib.sha256(receipt).hexdigest(),
        amount_minor=claimed.minor,
        currency=claimed.currency,
        state=Offer.State.SHOWN,
    ).first()
    offer = first or expenses.claim(booking, claimed, receipt, note=note, actor=actor)
    return Answer(conversation.messages.filter(offers=offer).latest("number"), bool(first))


ASKS: dict[str, Ask] = {
    "refund": ask_for_refund,
    "compensation": ask_for_compensation,
    "care": ask_for_care,
    "ruling": ask_what_is_owed,
}
"""Those that take no input, by the last part of their address."""


def _offer(press: Press, text: str, make: Callable[[Booking], list[Offer]]) -> Answer:
    try:
        cards = _made_once(press, make)
    except money_offers.NeedsStaff as question:
        return _to_staff(press, str(question))
    return press.answer(text, cards)


def _to_staff(press: Press, note: str) -> Answer:
    tell = "A person needs to check what you are owed."
    return press.pass_to_staff(Handover.Reason.RIGHTS, tell=tell, note=note)


def _made_once(press: Press, make: Callable[[Booking], list[Offer]]) -> list[Offer]:
    """If they have cards with these very terms, the new ones are unmade and those used again."""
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
    claim = entitlements.claim_of(offer)
    debt = claim and (claim.head, claim.flight_id, claim.day)
    return offer.kind, offer.ground, offer.amount, frozenset(offer.segments.all()), debt
