"""Conversations that are with people."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import F, OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals import questions, receipts
from approvals.models import Question
from rebooking import door as booking_door
from rebooking import entitlements, holds, money_offers, offers, search, trips
from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form, Ids, Text, Upload
from rebooking.core.money import Money
from rebooking.core.views.lists import page_of
from rebooking.models import Acceptance, Booking, Offer
from review import door, handover, thread
from review.handover import CONTACT_CENTRE
from review.models import Conversation, Handover, Message

_FLIGHTS_LISTED = 60
_LISTED_EARLIER = timedelta(hours=24)

MONEY = {
    "goodwill": ("Goodwill payment", Offer.Kind.COMPENSATION, Offer.Ground.GOODWILL),
    "voucher": ("Goodwill voucher", Offer.Kind.VOUCHER, Offer.Ground.GOODWILL),
    "expenses": ("Expenses, with a receipt", Offer.Kind.COMPENSATION, Offer.Ground.EXPENSES),
    "refund": (
        "Refund as goodwill, in place of the flights",
        Offer.Kind.REFUND,
        Offer.Ground.GOODWILL,
    ),
}


class SeenForm(Form):
    seen = forms.IntegerField()


class AnswerForm(SeenForm):
    text = Text(label="Reply", required=False)
    flights = Ids(required=False)
    refund = forms.BooleanField(required=False)
    money = forms.ChoiceField(choices=[(name, name) for name in MONEY], required=False)
    amount = forms.CharField(max_length=40, required=False)
    receipt = Upload(largest=receipts.LARGEST, required=False)
    note = Text(label="Note for Finance", max_length=1_000, required=False)
    agreed = forms.TypedChoiceField(
        choices=Acceptance.Channel.choices, coerce=Acceptance.Channel, required=False
    )


class QuestionForm(Form):
    question = forms.IntegerField()
    answer = Text(max_length=1_000, required=False)


class ConsentForm(Form):
    offer = forms.IntegerField()
    channel = forms.TypedChoiceField(choices=Acceptance.Channel.choices, coerce=Acceptance.Channel)


@for_roles(*CONTACT_CENTRE)
def inbox(request: StaffRequest) -> HttpResponse:
    written = Message.objects.filter(conversation=OuterRef("pk"), role=Message.Role.PASSENGER)
    conversations = (
        Conversation.objects.filter(state=Conversation.State.WITH_STAFF)
        .annotate(last_text=Subquery(written.order_by("-number").values("text")[:1]))
        .select_related("booking")
        .prefetch_related("booking__passengers", "handovers")
        .order_by(F("waiting_since").asc(nulls_last=True), "booking")
    )
    asked = questions.unanswered().select_related(
        "asked_by",
        "request__booking__conversation",
        "request__offer__made_by",
        "request__offer__shown_by",
    )
    context = {"page": page_of(request, conversations), "questions": asked[:50]}
    return render(request, "review/takeover/inbox.html", context)


@for_roles(*CONTACT_CENTRE)
def conversation_page(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    if request.htmx and request.GET.get("v") == thread.version(conversation_id):
        return HttpResponse(status=204)
    return _render(request, conversation_id)


@require_POST
@for_roles(*CONTACT_CENTRE)
def act(request: StaffRequest, conversation_id: UUID, action: str) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    try:
        messages.success(request, _ACTIONS[action](request, conversation, Actor.signed_in(request)))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return _render(request, conversation_id, refusal.status)
    still_theirs = conversation.state == Conversation.State.WITH_STAFF
    return redirect(conversation if still_theirs else "review:inbox")


@transaction.atomic
def _answer(request: StaffRequest, conversation: Conversation, actor: Actor) -> str:
    form = AnswerForm(request.POST, request.FILES).values()
    made = _make_offers(conversation.booking, form, actor)
    door.answer_in_person(
        conversation, text=form["text"], offers=made, seen=form["seen"], actor=actor
    )
    if form["agreed"]:
        if len(made) != 1:
            raise Invalid("To record their agreement as you send, make exactly one offer.")
        booking_door.record_consent(made[0], channel=form["agreed"], actor=actor)
    return f"Sent to {conversation.booking.names}."


def _make_offers(booking: Booking, form: dict[str, Any], actor: Actor) -> list[Offer]:
    made = []
    if form["flights"]:
        itineraries = [[flight_id] for flight_id in form["flights"]]
        made += offers.offer_itineraries(booking, itineraries, actor=actor)
    if form["refund"]:
        made.append(money_offers.offer_refund(booking, note=form["note"], actor=actor))
    if form["money"] or form["amount"] or form["receipt"]:
        made.append(_offer_money(booking, form, actor))
    return made


def _offer_money(booking: Booking, form: dict[str, Any], actor: Actor) -> Offer:
    if not (form["money"] and form["amount"]):
        raise Invalid("To offer money, choose what it is for and give the amount.")
    _, kind, ground = MONEY[form["money"]]
    amount = Money.parse(form["amount"], booking.currency)
    offer = money_offers.offer_money(booking, kind, ground, amount, note=form["note"], actor=actor)
    if ground == Offer.Ground.EXPENSES or form["receipt"]:
        receipts.attach(offer, form["receipt"], actor=actor)
    return offer


def _answer_finance(request: StaffRequest, conversation: Conversation, actor: Actor) -> str:
    form = QuestionForm(request.POST).values()
    about_this = Question.objects.filter(request__booking=conversation.booking_id)
    if (question := about_this.filter(pk=form["question"]).first()) is None:
        raise Invalid("Finance has asked no such question about this booking.")
    questions.answer(question, form["answer"], actor=actor)
    return "Finance has your answer."


def _take_over(request: StaffRequest, conversation: Conversation, actor: Actor) -> str:
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=actor)
    return "This conversation is now with staff, and the assistant stays silent."


def _hand_back(request: StaffRequest, conversation: Conversation, actor: Actor) -> str:
    handover.hand_back(conversation, **SeenForm(request.POST).values(), actor=actor)
    return f"{conversation.booking} is back with the assistant."


def _close(request: StaffRequest, conversation: Conversation, actor: Actor) -> str:
    handover.close(conversation, **SeenForm(request.POST).values(), actor=actor)
    return f"Closed {conversation.booking}. It opens again if the passenger writes."


def _record_consent(request: StaffRequest, conversation: Conversation, actor: Actor) -> str:
    form = ConsentForm(request.POST).values()
    if (offer := conversation.booking.offers.filter(pk=form["offer"]).first()) is None:
        raise Invalid("This booking has no such offer.")
    booking_door.record_consent(offer, channel=form["channel"], actor=actor)
    return f"Recorded, in your name, that the passenger accepted: {offer}."


_ACTIONS = {
    "answer": _answer,
    "take-over": _take_over,
    "hand-back": _hand_back,
    "close": _close,
    "consent": _record_consent,
    "answer-finance": _answer_finance,
}
ACTION_NAMES = "|".join(_ACTIONS)


def _render(request: StaffRequest, conversation_id: UUID, status: int = 200) -> HttpResponse:
    version = thread.version(conversation_id)
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    booking = conversation.booking
    journey = trips.journey_to_change(booking)
    window = search.Window(leave_after=journey.departs - _LISTED_EARLIER if journey else None)
    context = {
        "conversation": conversation,
        "booking": booking,
        "version": version,
        "entries": thread.entries(conversation),
        "handover": conversation.handovers.last(),
        "journey": journey,
        "flights": journey and search.nonstops(booking, journey, window, most=_FLIGHTS_LISTED),
        "most_flights": holds.MOST_ITINERARIES,
        "ticked": request.POST.getlist("flights"),
        "refund_due": entitlements.refund_due(booking),
        "shown": booking.offers.filter(state=Offer.State.SHOWN),
        "money": {name: label for name, (label, *_) in MONEY.items()},
        "questions": questions.unanswered().filter(request__booking=booking),
        "channels": booking_door.STAFF_CHANNELS,
    }
    return render(request, "review/takeover/conversation.html", context, status=status)
