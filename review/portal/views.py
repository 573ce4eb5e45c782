"""The passenger's pages. Each action is a plain form; htmx only saves reloading."""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST, require_safe

from approvals import requests
from rebooking.bookings import verification
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, Text
from rebooking.door import acceptance
from rebooking.models import Acceptance
from rebooking.offers import declining, showing
from review.articles import markup
from review.conversations import handover, messaging
from review.models import Conversation, Handover
from review.portal import access_tokens, citations, notifications, pages
from review.portal.access import action, with_pass


class FindForm(Form):
    locator = forms.CharField(label="Booking reference", max_length=40)
    last_name = forms.CharField(max_length=100)
    first_name = forms.CharField(max_length=100, required=False)


class MessageForm(Form):
    text = Text(label="Your message", required=False)
    form_key = forms.CharField(max_length=64, required=False)


class AcceptForm(Form):
    token = forms.CharField(max_length=200)


@never_cache
def find(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return pages.show(request, "find", {})
    caller = (verification.PER_ADDRESS, request.META.get("REMOTE_ADDR", ""))
    try:
        booking = verification.verify(**FindForm(request.POST).values(), caller=caller)
    except Refusal as refusal:
        asks_more = "first_name" in request.POST or verification.asks_for_first_name(refusal)
        return pages.show(request, "find", {"problem": refusal, "with_first_name": asks_more})
    conversation, _ = messaging.open_for(booking, actor=PASSENGER)
    return access_tokens.admit(
        conversation.pk, access_tokens.issue(conversation.pk, booking.access_version)
    )


@require_safe
@with_pass
def page(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    if request.headers.get("HX-Request") and "v" in request.GET:
        return pages.news(request, conversation_id, since=request.GET["v"])
    return pages.trip(request, conversation_id)


@require_GET
@with_pass
def seen(request: HttpRequest, conversation_id: UUID, letter_id: int) -> HttpResponse:
    """Fetched by a page that is on screen: by its script or, without one, as an image."""
    notifications.cancel_seen(conversation_id, up_to=letter_id)
    return HttpResponse(status=204)


@require_safe
@with_pass
def article(request: HttpRequest, conversation_id: UUID, slug: str, number: int) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    if (version := citations.find(conversation, slug, number)) is None:
        raise Http404
    context = {"conversation": conversation, "version": version}
    return pages.show(request, "article", {**context, "html": markup.as_html(version.text)})


@action
def write(request: HttpRequest, conversation: Conversation) -> None:
    messaging.receive(conversation, **MessageForm(request.POST).values(), actor=PASSENGER)


@action
def accept(request: HttpRequest, conversation: Conversation) -> None:
    token = AcceptForm(request.POST).values()["token"]
    channel = Acceptance.Channel.WEB
    if acceptance.redeem(
        token, channel=channel, on=conversation.booking, actor=PASSENGER
    ).is_repeat:
        messages.info(request, "You have already accepted this offer. Nothing more has changed.")


@action
def renew(request: HttpRequest, conversation: Conversation, offer_id: int) -> None:
    shown = conversation.booking.offers.exclude(shown_at=None)
    showing.renew(get_object_or_404(shown, pk=offer_id), actor=PASSENGER)


@action
def decline(request: HttpRequest, conversation: Conversation, offer_id: int) -> None:
    shown = conversation.booking.offers.exclude(shown_at=None)
    declining.decline(get_object_or_404(shown, pk=offer_id), actor=PASSENGER)


@action
def withdraw(request: HttpRequest, conversation: Conversation, refund_id: int) -> None:
    refund = get_object_or_404(conversation.booking.refund_requests, pk=refund_id)
    requests.withdraw(refund, actor=PASSENGER)


@action
def ask_for_a_person(request: HttpRequest, conversation: Conversation) -> None:
    handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER)


@require_POST
def leave(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    response = redirect("review:find")
    access_tokens.forget(conversation_id, response)
    return response
