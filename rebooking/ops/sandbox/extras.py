"""The steps of a case in which the assistant has no part."""

from datetime import timedelta

from celery import current_app
from django.contrib.messages import get_messages
from django.test import Client
from django.utils import timezone

from agent.evaluation.happened import spelled
from agent.evaluation.notation import Card
from agent.evaluation.schema import Step
from approvals.models import Payout, RefundRequest
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.durations import spoken_duration
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.door import acceptance
from rebooking.models import Acceptance, Booking, Offer
from rebooking.offers import lifecycle, money_offers, tokens
from rebooking.ops.sandbox import clock, world
from review import door as review_door
from review.conversations import handover
from review.models import Conversation, Handover


class CannotGoOn(Exception):
    """The assistant has not left the passenger where this step needs them."""


def act(step: Step, conversation: Conversation) -> tuple[str, str]:
    """Returns who did what."""
    if step.accepts:
        return "Passenger", f"Accepts {_accept(step.accepts, conversation.booking)}."
    if step.staff_offer:
        _offer(step.staff_offer, conversation)
        return "Staff", "Take over, make an offer and hand back."
    if step.finance:
        _decide(step.finance, conversation.booking)
        return "Finance", f"{step.finance.capitalize()} the request."
    world.report(step.airline_reports)
    _wait(step.wait or timedelta(0))
    if step.wait:
        return "Clock", f"Moves on by {spoken_duration(step.wait)}."
    news = (f"{each.carrier} {each.number} as {each.status}" for each in step.airline_reports)
    return "Airline", f"Reports {', '.join(news)}."


def _accept(card: Card, booking: Booking) -> str:
    shown = booking.offers.filter(state=Offer.State.SHOWN, expires_at__gt=timezone.now())
    if (offer := next(filter(card.fits, shown), None)) is None:
        raise CannotGoOn(f"There was no card for {card} to accept.")
    try:
        acceptance.redeem(
            tokens.spell_out(offer) or "", channel=Acceptance.Channel.WEB, actor=PASSENGER
        )
    except Refusal as refusal:
        raise CannotGoOn(f"The card could not be accepted. {refusal}") from None
    return spelled(offer)


def _offer(cards: list[Card], conversation: Conversation) -> None:
    lead, booking = world.staff("lead"), conversation.booking
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=lead)
    trips = [[world.flight(name).pk for name in card.flights] for card in cards if card.flights]
    made = lifecycle.offer_itineraries(booking, trips, actor=lead) if trips else []
    made += [each for card in cards if not card.flights for each in _money(card, booking, lead)]
    review_door.answer_in_person(
        conversation, text="Here you are.", offers=made, seen=conversation.last_spoken, actor=lead
    )
    handover.hand_back(conversation, seen=conversation.last_spoken, actor=lead)


def _money(card: Card, booking: Booking, lead: Actor) -> list[Offer]:
    match card.kinds, card.amount:
        case [Offer.Kind.REFUND], None:
            return [money_offers.offer_refund(booking, actor=lead)]
        case [Offer.Kind.VOUCHER], None:
            return money_offers.offer_care(booking, actor=lead)
        case [Offer.Kind.COMPENSATION], None:
            return money_offers.offer_compensation(booking, actor=lead)
        case [Offer.Kind.COMPENSATION], amount if amount:
            goodwill = Money.from_decimal(amount, booking.currency)
            return [money_offers.offer_goodwill(booking, goodwill, actor=lead)]
    raise Invalid("Staff offer named flights, refund, voucher, compensation or compensation 25.")


def _decide(decision: str, booking: Booking) -> None:
    """On Finance's own page, since nothing else can decide."""
    refund = booking.refund_requests.filter(state=RefundRequest.State.AWAITING_APPROVAL).last()
    if refund is None:
        raise CannotGoOn("No request was waiting for Finance.")
    browser = Client()
    browser.force_login(world.staff("approver").require(Role.APPROVER))
    form = {
        "action": decision.removesuffix("s"),
        "seen": refund.booking.revision,
        "amount": refund.amount.decimal,
        "reason": "The records do not bear it out.",
    }
    page = browser.post(refund.get_absolute_url(), form)
    if page.status_code != 302:
        raise Invalid(" ".join(map(str, get_messages(page.wsgi_request))))
    _wait(timedelta(0))


def _wait(length: timedelta) -> None:
    """Then do what the desk's worker would."""
    clock.set_to(timezone.now() + length)
    current_app.loader.import_default_modules()
    current_app.tasks["core.sweep"]()
    for payout_id in Payout.objects.exclude(wake_at=None).values_list("pk", flat=True):
        current_app.tasks["approvals.pay"](payout_id)
