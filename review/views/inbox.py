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

from rebooking import door as booking_door
from rebooking import entitlements, holds, offers, search, trips
from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form, Text
from rebooking.core.money import Money
from rebooking.core.views.lists import page_of
from rebooking.models import Acceptance, Booking, Flight, Offer
from review import door, handover, thread
from review.handover import CONTACT_CENTRE
from review.models import Conversation, Handover, Message

_FLIGHTS_LISTED = 60
_LISTED_EARLIER = timedelta(hours=24)


class SeenForm(Form):
    seen = forms.IntegerField()


class AnswerForm(SeenForm):
    text = Text(label="Reply", required=False)
    flights = forms.ModelMultipleChoiceField(
        Flight.objects.order_by("estimated_arrives"), required=False
    )
    refund = forms.BooleanField(required=False)
    goodwill = forms.CharField(max_length=40, required=False)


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
    return render(request, "review/inbox.html", {"page": page_of(request, conversations)})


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
    form = AnswerForm(request.POST).values()
    made = _make_offers(conversation.booking, form, actor)
    door.answer_in_person(
        conversation, text=form["text"], offers=made, seen=form["seen"], actor=actor
    )
    return f"Sent to {conversation.booking.names}."


def _make_offers(booking: Booking, form: dict[str, Any], actor: Actor) -> list[Offer]:
    made = []
    if form["flights"]:
        itineraries = [[flight.pk] for flight in form["flights"]]
        made += offers.offer_itineraries(booking, itineraries, actor=actor)
    if form["refund"]:
        made.append(offers.offer_refund(booking, actor=actor))
    if form["goodwill"]:
        amount = Money.parse(form["goodwill"], booking.currency)
        made.append(offers.offer_goodwill(booking, amount, actor=actor))
    return made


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
        "channels": booking_door.STAFF_CHANNELS,
    }
    return render(request, "review/conversation.html", context, status=status)
