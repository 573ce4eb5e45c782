"""The passenger's pages. Each action is a plain form; htmx only saves reloading."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID, uuid4

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.cache import add_never_cache_headers
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from approvals import requests
from rebooking import door, showing, tokens, verification
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import NotAllowed, Refusal
from rebooking.core.forms import Form, Text
from rebooking.models import Acceptance
from review import conversations, handover, passes, thread
from review.articles import markup
from review.models import LONGEST_MESSAGE, Conversation, Handover
from review.passenger import citations, letters, waiting
from review.passenger.airline import Airline

View = Callable[..., HttpResponse]


class FindForm(Form):
    locator = forms.CharField(label="Booking reference", max_length=40)
    last_name = forms.CharField(max_length=100)


class MessageForm(Form):
    text = Text(label="Your message", required=False)
    form_key = forms.CharField(max_length=64, required=False)


class AcceptForm(Form):
    token = forms.CharField(max_length=200)


@never_cache
def find(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request, "find", {})
    try:
        caller = (verification.PER_ADDRESS, request.META.get("REMOTE_ADDR", ""))
        booking = verification.verify(**FindForm(request.POST).values(), caller=caller)
    except Refusal as refusal:
        return _page(request, "find", {"problem": refusal})
    conversation, _ = conversations.open_for(booking, actor=PASSENGER)
    return passes.admit(conversation.pk)


def with_pass(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, conversation_id: UUID, **route: Any) -> HttpResponse:
        linked = request.GET.get("pass", "")
        if request.method == "GET" and passes.is_valid(linked, conversation_id):
            response = passes.admit(conversation_id, linked)
        elif passes.is_held_by(request, conversation_id):
            response = view(request, conversation_id, **route)
        elif request.headers.get("HX-Request"):
            response = HttpResponseClientRefresh()
        else:
            problem = NotAllowed("To open this conversation, tell us which booking is yours.")
            response = _page(request, "find", {"problem": problem})
        add_never_cache_headers(response)
        return response

    return guarded


def action(change: Callable[..., None]) -> View:
    """Make a view of a function that changes something, or raises a Refusal to explain."""

    @require_POST
    @with_pass
    @wraps(change)
    def view(request: HttpRequest, conversation_id: UUID, **route: Any) -> HttpResponse:
        try:
            change(request, get_object_or_404(Conversation, pk=conversation_id), **route)
        except Refusal as refusal:
            return _render(request, conversation_id, problem=refusal)
        if request.headers.get("HX-Request"):
            return _render(request, conversation_id)
        return redirect(f"{passes.page_url(conversation_id)}#latest")

    return view


@require_safe
@with_pass
def page(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    if request.headers.get("HX-Request") and request.GET.get("v") == _version(conversation_id):
        return HttpResponse(status=204)
    return _render(request, conversation_id)


@require_GET
@with_pass
def seen(request: HttpRequest, conversation_id: UUID, letter_id: int) -> HttpResponse:
    """Fetched by a page that is on screen: by its script or, without one, as an image."""
    letters.cancel_seen(conversation_id, up_to=letter_id)
    return HttpResponse(status=204)


@require_safe
@with_pass
def article(request: HttpRequest, conversation_id: UUID, slug: str, number: int) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    if (version := citations.find(conversation, slug, number)) is None:
        raise Http404
    context = {"conversation": conversation, "version": version}
    return _page(request, "article", {**context, "html": markup.as_html(version.text)})


@action
def write(request: HttpRequest, conversation: Conversation) -> None:
    conversations.receive(conversation, **MessageForm(request.POST).values(), actor=PASSENGER)


@action
def accept(request: HttpRequest, conversation: Conversation) -> None:
    token = AcceptForm(request.POST).values()["token"]
    channel = Acceptance.Channel.WEB
    if door.redeem(token, channel=channel, on=conversation.booking, actor=PASSENGER).is_repeat:
        messages.info(request, "You have already accepted this offer. Nothing more has changed.")


@action
def renew(request: HttpRequest, conversation: Conversation, offer_id: int) -> None:
    shown = conversation.booking.offers.exclude(shown_at=None)
    showing.renew(get_object_or_404(shown, pk=offer_id), actor=PASSENGER)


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
    passes.forget(conversation_id, response)
    return response


def _render(
    request: HttpRequest, conversation_id: UUID, problem: Refusal | None = None
) -> HttpResponse:
    # These first, so that a change meanwhile is neither missed nor taken as seen.
    version, unseen = _version(conversation_id), letters.latest(conversation_id)
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    entries = thread.entries(conversation)
    context = {
        "conversation": conversation,
        "booking": conversation.booking,
        "version": version,
        "unseen": unseen,
        "will_mail": letters.can_reach(conversation.booking),
        "wait": waiting.estimate(conversation),
        "entries": [
            (
                entry.message,
                citations.of(entry.message),
                [(offer, tokens.spell_out(offer)) for offer in entry.offers],
            )
            for entry in entries
        ],
        "refunds": conversation.booking.refund_requests.select_related("offer"),
        "problem": problem,
        "form_key": uuid4().hex,
        "longest": LONGEST_MESSAGE,
    }
    return _page(
        request, "_update" if request.headers.get("HX-Request") else "conversation", context
    )


def _version(conversation_id: UUID) -> str:
    return thread.version(conversation_id, ageing=waiting.GOOD_FOR)


def _page(request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    status = problem.status if (problem := context.get("problem")) else 200
    template = f"review/passenger/{name}.html"
    return render(request, template, {**context, "airline": Airline()}, status=status)
