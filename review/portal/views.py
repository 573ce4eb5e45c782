"""The views behind the passenger's pages.

Every action is a plain form, so the pages work without JavaScript. htmx only saves a reload.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import translation
from django.utils.cache import add_never_cache_headers
from django.views.decorators.cache import never_cache
from django.views.decorators.http import (
    require_GET,
    require_http_methods,
    require_POST,
    require_safe,
)
from django.views.i18n import set_language
from django_htmx.http import HttpResponseClientRefresh

from approvals import receipts, requests
from rebooking import door as booking_door
from rebooking.bookings import lookup
from rebooking.core import browser_language, languages
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Invalid, NotAllowed, Refusal
from rebooking.core.forms import Form, IdListField, MultilineField, UploadField
from rebooking.core.phrases import in_language, phrase
from rebooking.models import Acceptance, Offer
from rebooking.offers import showing
from review.articles import translating
from review.conversations import handover, messaging
from review.models import Conversation, Handover
from review.portal import (
    access_tokens,
    flight_buttons,
    language,
    next_flight,
    notifications,
    pages,
    self_service,
)
from review.portal.buttons import Answer
from review.portal.flight_buttons import DepartureTime, TimeOfDay
from review.portal.self_service import MAX_NOTE_LENGTH
from review.portal.typed import DayField, read_amount, write_amount

View = Callable[..., HttpResponse]


def requires_access_token(view: View) -> View:
    """Decorate a view so that it needs the conversation's access token.

    A token in the URL is moved to a cookie. Without one, the passenger is asked to find their
    booking.
    """

    @wraps(view)
    def guarded(request: HttpRequest, conversation_id: UUID, **route: Any) -> HttpResponse:
        linked = request.GET.get("pass", "")
        if request.method == "GET" and access_tokens.is_valid(linked, conversation_id):
            response = access_tokens.admit(conversation_id, linked)
        elif access_tokens.is_held_by(request, conversation_id):
            response = view(request, conversation_id, **route)
        elif request.headers.get("HX-Request"):
            response = HttpResponseClientRefresh()
        else:
            problem = NotAllowed(
                phrase("To open this conversation, tell us which booking is yours.")
            )
            response = pages.render_page(request, "find", {"problem": problem})
        add_never_cache_headers(response)
        return response

    return guarded


def action(change: Callable[..., None]) -> View:
    """Turn a function that changes something into a POST view that then shows the page.

    The function gets the conversation. If it raises a `Refusal`, the page shows the message.
    """

    @require_POST
    @requires_access_token
    @wraps(change)
    def view(request: HttpRequest, conversation_id: UUID, **route: Any) -> HttpResponse:
        try:
            change(request, pages.conversation_or_404(conversation_id), **route)
        except Refusal as refusal:
            return pages.render_trip(request, conversation_id, problem=refusal)
        if request.headers.get("HX-Request"):
            return pages.render_trip(request, conversation_id)
        return _redirect_to_latest(conversation_id)

    return view


# Pages


class FindForm(Form):
    locator = forms.CharField(label=phrase("Booking reference"), max_length=40)
    last_name = forms.CharField(label=phrase("Last name"), max_length=100)
    first_name = forms.CharField(label=phrase("First name"), max_length=100, required=False)


@never_cache
def find(request: HttpRequest) -> HttpResponse:
    """Find a booking by its reference and a name, and let the passenger in."""
    if request.method != "POST":
        return pages.render_page(request, "find", {})
    caller = (lookup.PER_ADDRESS, request.META.get("REMOTE_ADDR", ""))
    try:
        booking = lookup.verify(**FindForm(request.POST).values(), caller=caller)
    except Refusal as refusal:
        asks_more = "first_name" in request.POST or lookup.asks_for_first_name(refusal)
        return pages.render_page(
            request, "find", {"problem": refusal, "with_first_name": asks_more}
        )
    conversation, _ = messaging.open_conversation(booking, actor=PASSENGER)
    if switched := browser_language.switched_to(request):
        language.switch(request, conversation, switched, actor=PASSENGER)
    return access_tokens.admit(
        conversation.pk, access_tokens.issue(conversation.pk, booking.access_version)
    )


@require_safe
@requires_access_token
def page(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """Show the passenger's page, or answer its poll."""
    if request.headers.get("HX-Request") and "v" in request.GET:
        return pages.render_poll(request, conversation_id, since=request.GET["v"])
    if request.method == "GET":
        language.adopt(request, conversation_id, actor=PASSENGER)
    return pages.render_trip(request, conversation_id)


@require_GET
@requires_access_token
def seen(request: HttpRequest, conversation_id: UUID, letter_id: int) -> HttpResponse:
    """Mark notifications as seen.

    A visible page requests this by script or, without one, as an image.
    """
    notifications.mark_seen(conversation_id, up_to=letter_id)
    return HttpResponse(status=204)


@require_safe
@requires_access_token
def article(request: HttpRequest, conversation_id: UUID, slug: str, number: int) -> HttpResponse:
    """Show the version of a help article that a reply cited."""
    conversation = pages.conversation_or_404(conversation_id)
    if (version := pages.find_cited_article(conversation, slug, number)) is None:
        raise Http404
    context = {"conversation": conversation, "version": version}
    # The template calls `html`, once the page's language is active.
    words = {
        "title": translating.Words(version.title),
        "html": partial(translating.as_html, version.text),
    }
    return pages.render_page(request, "article", context | words)


@require_safe
@requires_access_token
def insurer_letter(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """Show a letter that states the disruption, to print."""
    return pages.render_letter(request, conversation_id)


class LanguageForm(Form):
    language = forms.ChoiceField(
        label=phrase("Language"), choices=[(code, code) for code in languages.served()]
    )


@require_POST
@requires_access_token
def switch_language(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """Store the language that they chose. Django's view sets the cookie, and goes on to `next`."""
    conversation = pages.conversation_or_404(conversation_id)
    try:
        code = LanguageForm(request.POST).values()["language"]
    except Refusal as refusal:
        return pages.render_trip(request, conversation_id, problem=refusal)
    language.switch(request, conversation, code, actor=PASSENGER)
    return set_language(request)


@require_POST
def leave(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """Sign the passenger out on this device."""
    response = redirect("review:find")
    access_tokens.forget(conversation_id, response)
    return response


# Messages, offers and requests


class MessageForm(Form):
    text = MultilineField(label=phrase("Your message"), required=False)
    form_key = forms.CharField(max_length=64, required=False)


class AcceptForm(Form):
    token = forms.CharField(max_length=200)
    option = forms.CharField(max_length=5_000, required=False)


@action
def write(request: HttpRequest, conversation: Conversation) -> None:
    """Store the passenger's message, for the assistant or staff to answer."""
    messaging.receive(conversation, **MessageForm(request.POST).values(), actor=PASSENGER)


@action
def accept(request: HttpRequest, conversation: Conversation) -> None:
    """Accept an offer, by redeeming its token at the booking door.

    For an offer of money, `approvals.requests.create_for_accepted_offer` then creates the request.
    """
    form = AcceptForm(request.POST).values()
    if form["option"]:
        result = next_flight.accept_suggestion(conversation, **form, actor=PASSENGER)
    else:
        result = booking_door.redeem(
            form["token"], channel=Acceptance.Channel.WEB, on=conversation.booking, actor=PASSENGER
        )
    if result.is_repeat:
        text = phrase("You have already accepted this offer. Nothing more has changed.")
        _say(request, conversation, text)


@action
def renew(request: HttpRequest, conversation: Conversation, offer_id: int) -> None:
    """Renew an expired offer, if its terms still stand."""
    shown = conversation.booking.offers.exclude(shown_at=None)
    showing.renew(get_object_or_404(shown, pk=offer_id), actor=PASSENGER)


@action
def decline(request: HttpRequest, conversation: Conversation, offer_id: int) -> None:
    """Decline offered flights, and release their seats."""
    shown = conversation.booking.offers.exclude(shown_at=None)
    showing.decline(get_object_or_404(shown, pk=offer_id), actor=PASSENGER)


@action
def withdraw(request: HttpRequest, conversation: Conversation, refund_id: int) -> None:
    """Withdraw a request for money that is still waiting."""
    refund = get_object_or_404(conversation.booking.refund_requests, pk=refund_id)
    requests.withdraw(refund, actor=PASSENGER)


@action
def ask_for_a_person(request: HttpRequest, conversation: Conversation) -> None:
    handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER)


# Self-service buttons


class FlightsForm(Form):
    journey = forms.IntegerField(required=False)
    day = DayField(label=phrase("Day"))
    time_of_day = forms.ChoiceField(
        label=phrase("Time of day"), choices=TimeOfDay.choices, required=False
    )


class PartForm(FlightsForm):
    """The page for part of a booking, which has a button for flights and one for a refund."""

    want = forms.ChoiceField(choices=[("flights", "Flights"), ("refund", "Refund")])
    listed = IdListField(required=False)
    passengers = IdListField(required=False)
    with_return = forms.BooleanField(required=False)
    return_day = DayField(label=phrase("Return day"))
    refund_journey = forms.IntegerField(required=False)


class ExpensesForm(Form):
    amount = forms.CharField(label=phrase("Amount"), max_length=40)
    currency = forms.CharField(label=phrase("Currency"), max_length=3, required=False)
    what_for = forms.CharField(label=phrase("What for"), max_length=MAX_NOTE_LENGTH)
    receipt = UploadField(label=phrase("Receipt"), largest=receipts.MAX_BYTES)

    def __init__(self, *data: Any, has_receipt: bool, usual_currency: str) -> None:
        super().__init__(*data)
        self.usual_currency = usual_currency
        self.fields["receipt"].required = not has_receipt

    def clean_amount(self) -> str:
        currency = self.data.get("currency", "").strip().upper() or self.usual_currency
        return read_amount(self.cleaned_data["amount"], currency)


@action
def find_flights(request: HttpRequest, conversation: Conversation) -> None:
    form = _as_typed(FlightsForm(request.POST), request, conversation)
    when = DepartureTime(form["day"], form["time_of_day"])
    answer = flight_buttons.find_flights(conversation, when, form["journey"], actor=PASSENGER)
    _say_if_repeat(request, conversation, answer)


@action
def ask(request: HttpRequest, conversation: Conversation, what: str) -> None:
    """Answer one of `self_service.MONEY_BUTTONS`."""
    answer = self_service.MONEY_BUTTONS[what](conversation, actor=PASSENGER)
    _say_if_repeat(request, conversation, answer)


@require_http_methods(["GET", "HEAD", "POST"])
@requires_access_token
def part(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """Show and take the form for some passengers, one direction, or both directions together.

    It is a separate page, so that the main page's buttons always mean everyone.
    """
    problem = None
    if request.method == "POST":
        conversation = pages.conversation_or_404(conversation_id)
        try:
            form = _as_typed(PartForm(request.POST), request, conversation)
            _say_if_repeat(request, conversation, _ask_for_part(conversation, form))
            return _redirect_to_latest(conversation_id)
        except Refusal as refusal:
            problem = refusal
    return pages.render_part(request, conversation_id, problem)


def _ask_for_part(conversation: Conversation, form: dict[str, Any]) -> Answer:
    """Press the form's button. With every listed passenger ticked, it names none of them."""
    if form["listed"] and not form["passengers"]:
        raise Invalid(phrase("Tick at least one passenger."))
    positions = [] if form["passengers"] == form["listed"] else form["passengers"]
    if form["want"] == "refund":
        return self_service.ask_for_refund(
            conversation, form["refund_journey"], positions=positions, actor=PASSENGER
        )
    return flight_buttons.find_flights(
        conversation,
        DepartureTime(form["day"], form["time_of_day"]),
        form["journey"],
        positions=positions,
        returning=flight_buttons.return_time(form["with_return"], form["return_day"]),
        actor=PASSENGER,
    )


@require_http_methods(["GET", "HEAD", "POST"])
@requires_access_token
def expenses(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """Show and take the expense claim form.

    It is a separate page, since the main page's refreshes would clear the chosen file.
    """
    conversation, problem = pages.conversation_or_404(conversation_id), None
    earlier = _claim_to_correct(request, conversation)
    typed: Mapping[str, Any] = request.POST
    if earlier and request.method != "POST":
        amount = earlier.amount
        typed = {
            "amount": write_amount(amount),
            "currency": amount.currency,
            "what_for": earlier.note,
        }
    if request.method == "POST":
        try:
            currency = conversation.booking.currency
            form = ExpensesForm(
                request.POST, request.FILES, has_receipt=bool(earlier), usual_currency=currency
            )
            claim = _as_typed(form, request, conversation)
            self_service.claim_expenses(conversation, **claim, corrects=earlier, actor=PASSENGER)
            return _redirect_to_latest(conversation_id)
        except Refusal as refusal:
            problem = refusal
    limits = {"largest": receipts.MAX_BYTES, "longest": MAX_NOTE_LENGTH}
    context = {"conversation": conversation, "problem": problem, **limits}
    return pages.render_page(request, "expenses", context | {"earlier": earlier, "typed": typed})


def _claim_to_correct(request: HttpRequest, conversation: Conversation) -> Offer | None:
    """Return the passenger's own claim that the request names. Staff's notes are not for them."""
    if not (named := request.POST.get("corrects") or request.GET.get("corrects")):
        return None
    if not re.fullmatch(r"[0-9]{1,18}", named):
        raise Http404
    own = conversation.booking.offers.filter(ground=Offer.Ground.EXPENSES, made_by=None)
    return get_object_or_404(own.exclude(receipt=None), pk=named)


def _as_typed(form: Form, request: HttpRequest, conversation: Conversation) -> dict[str, Any]:
    """Return a form's values, with its sums and dates read by the conventions of its page."""
    with translation.override(language.for_page(request, conversation)):
        return form.values()


def _say_if_repeat(request: HttpRequest, conversation: Conversation, answer: Answer) -> None:
    if answer.is_repeat:
        _say(request, conversation, phrase("Nothing has changed since our last update."))


def _say(request: HttpRequest, conversation: Conversation, text: str) -> None:
    """Show a note on the next page. It is translated now, since it travels in a cookie."""
    messages.info(request, in_language(text, language.for_page(request, conversation)))


def _redirect_to_latest(conversation_id: UUID) -> HttpResponse:
    """Redirect to the newest message on the passenger's page."""
    return redirect(f"{access_tokens.page_url(conversation_id)}#latest")
