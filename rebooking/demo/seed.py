"""Work for each queue, made by having made-up people use the real doors."""

import random
from importlib.resources import files

from django.db import transaction

from agent.models import Turn
from approvals import receipts
from rebooking.core.actors import PASSENGER
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.demo import airline
from rebooking.door import acceptance
from rebooking.models import Acceptance, Booking, Offer
from rebooking.offers import money_offers, tokens
from review import door
from review.conversations import handover, messaging
from review.models import Conversation, Handover, Message
from review.queue import decisions, intake

_FOR_REVIEW = (
    (("LGA", "ORD"), 2, "Both of us are stuck. Can you rebook us on the earliest flight you have?"),
    (("JFK", "SFO"), 1, "Is my flight still going? The board here just says see agent."),
    (
        ("EWR", "MCO"),
        1,
        "Cancelled. Please put me on another flight, any time after 2pm the next day.",
    ),
    (("LGA", "DCA"), 1, "I'll take the train instead. Please refund my ticket."),
)
_FOR_THE_INBOX = (
    (("JFK", "BOS"), 1, "I want to talk to a real person please"),
    (
        ("EWR", "ATL"),
        3,
        "We checked three bags before the cancellation and nobody knows where they are.",
    ),
)
_FOR_FINANCE = (
    (
        ("JFK", "LAX"),
        3,
        Money(2_140_00),
        "Three business-class tickets, and no way to get there. Refund them please.",
    ),
    (("JFK", "SJU"), 4, Money(318_40), "The whole holiday is off now. We'd like a full refund."),
    (("EWR", "DEN"), 1, Money(612_00), "The meeting was cancelled too, so please refund my fare."),
    (
        ("JFK", "MIA"),
        2,
        Money(204_50, "EUR"),
        "We won't travel after all. Can we get our money back?",
    ),
)
_FARE = Money(189_00)
_IN_PERSON = "I'm sorry about the cancellation. Here is your refund: press Accept to ask for it."


def fill_queues(dice: random.Random) -> None:
    for route, party, fare, text in _FOR_FINANCE:
        conversation = _write_in(_book(route, dice, party, fare), text)
        draft = conversation.drafts.last()
        if draft and draft.offers.exists():
            review = decisions.send(
                draft, text=draft.text, actor=airline.staff_actor(Role.REVIEWER)
            )
            door.carry_out(review)
            _accept(Message.objects.get(draft=draft))
        else:
            _refund_in_person(conversation)
    for route, party, text in (*_FOR_REVIEW, *_FOR_THE_INBOX):
        _write_in(_book(route, dice, party, _FARE), text)
    _claim_expenses(_book(("LGA", "DFW"), dice, 2, _FARE))
    start_a_refund(dice)


def start_a_refund(dice: random.Random) -> None:
    """Give whoever can veto something to veto: the demo's countdowns last only a minute."""
    fare = Money(dice.randrange(90_00, 380_00, 50))
    booking = airline.book_someone(dice.choice(airline.stormbound()), dice, party=1, fare=fare)
    _refund_in_person(booking.conversation)


def _book(route: tuple[str, str], dice: random.Random, party: int, fare: Money) -> Booking:
    flights = airline.stormbound().filter(origin=route[0], destination=route[1])
    return airline.book_someone(dice.choice(flights), dice, party=party, fare=fare)


def _write_in(booking: Booking, text: str) -> Conversation:
    """No worker is running yet, so take the turn here."""
    from agent.runtime import loop  # Slow to import, and a restart has no need of it.

    conversation = booking.conversation
    message = messaging.receive(conversation, text, actor=PASSENGER)
    loop.run(Turn.objects.get(message=message).pk)
    intake.admit_forgotten()
    return conversation


def _refund_in_person(conversation: Conversation) -> None:
    reviewer = airline.staff_actor(Role.REVIEWER)
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=reviewer)
    refund = money_offers.offer_refund(conversation.booking, actor=reviewer)
    seen = conversation.last_spoken
    reply = door.answer_in_person(
        conversation, text=_IN_PERSON, offers=[refund], seen=seen, actor=reviewer
    )
    _accept(reply)
    handover.close(conversation, seen=reply.number, actor=reviewer)


def _claim_expenses(booking: Booking) -> None:
    lead, amount = airline.staff_actor(Role.LEAD), Money(486_20)
    conversation = booking.conversation
    handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER)
    messaging.receive(conversation, "We had to pay for two nights at a hotel.", actor=PASSENGER)
    with transaction.atomic():
        note = "The desk at the gate told them to book it themselves."
        kind, ground = Offer.Kind.COMPENSATION, Offer.Ground.EXPENSES
        offer = money_offers.offer_money(booking, kind, ground, amount, note=note, actor=lead)
        receipts.attach(
            offer, (files(__package__) / "data" / "receipt.png").read_bytes(), actor=lead
        )
    text, seen = "Thank you for the receipt. Press Accept to claim it.", conversation.last_spoken
    _accept(door.answer_in_person(conversation, text=text, offers=[offer], seen=seen, actor=lead))


def _accept(reply: Message) -> None:
    token = tokens.spell_out(reply.offers.all()[0]) or ""
    acceptance.redeem(token, channel=Acceptance.Channel.WEB, actor=PASSENGER)
