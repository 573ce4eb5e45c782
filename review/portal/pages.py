"""Render the passenger's pages, and answer the polls that keep an open page up to date.

`render_trip` builds the context for the main page and all of its cards. The API shares the
citations, the wait estimate and `Airline`.
"""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from uuid import UUID, uuid4

from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django_htmx.http import retarget

from rebooking.core import branding, browser_language, languages, policy
from rebooking.core.errors import Refusal
from rebooking.core.phrases import in_language, phrase
from rebooking.core.policy import IMMINENT_WITHIN
from rebooking.core.times import spoken_duration
from rebooking.models import Offer
from rebooking.models.offers import has_accepted_an_offer
from rebooking.offers import tokens
from review.articles import translating
from review.conversations import masking, notices, thread
from review.disruptions import wording
from review.inbox import ownership
from review.models import ArticleVersion, Conversation, Handover, Message, Review
from review.portal import insurer_letter, language, next_flight, notifications, opt_outs, trip
from review.portal.choices import Choices
from review.portal.flight_buttons import TimeOfDay
from review.queue import claims

WAIT_ESTIMATE_LIFETIME = timedelta(minutes=2)
"""How often an open page gets a new estimate. Polls in between do not compute one."""

_REPLIES = (Message.Role.ASSISTANT, Message.Role.STAFF)
_RECENT = timedelta(minutes=30)
_MIN_ANSWERS, _MAX_ANSWERS = 3, 200
_BANDS = (5, 15, 30, 60, 120, 240)
"""The waits, in minutes, that an estimate is rounded up to."""

POLLS_A_SECOND = 30
MIN_POLL_SECONDS, MAX_POLL_SECONDS = 2, 25
"""The maximum is less than the usual delay before an unseen reply is e-mailed."""


@dataclass(frozen=True)
class ThreadItem:
    """One message as the page shows it, with its citations and offer cards."""

    message: Message
    text: str
    cited: list[dict[str, Any]]
    cards: list[tuple[Offer, str | None]]
    """Each offer with its acceptance token, or None if it cannot be accepted."""
    replaced: int
    """How many of its offers have ended and are left out, to keep the page short on a phone."""
    is_outdated: bool
    """Whether it is a notice that a later one has corrected."""

    @property
    def language(self) -> str:
        """The tag of the language that its text is in, or "" if it follows the page's."""
        message = self.message
        if message.role == Message.Role.PASSENGER or not message.text:
            return ""
        if message.role != Message.Role.NOTICE:
            return message.language or languages.ENGLISH
        is_translated = languages.base(languages.active()) in message.translations
        return "" if is_translated else languages.ENGLISH


class Airline:
    """The airline's name, phone number, logo and colour, each read only if it is used."""

    @cached_property
    def name(self) -> str:
        return policy.AIRLINE_NAME.get()

    @cached_property
    def phone(self) -> str:
        return policy.AIRLINE_PHONE.get()

    @cached_property
    def logo(self) -> str:
        """The name that its logo is served under, or "" if it has none."""
        return branding.AIRLINE_LOGO.file_name()

    @cached_property
    def colour(self) -> str:
        """Its colour as six hexadecimal digits, or "" if it has none."""
        return policy.AIRLINE_COLOUR.get().removeprefix("#")

    @property
    def dialling_link(self) -> str:
        return policy.dialling_link(self.phone)


@policy.read_once()
def render_trip(
    request: HttpRequest, conversation_id: UUID, problem: Refusal | None = None
) -> HttpResponse:
    """Render the passenger's main page or, for htmx, only the part that changes."""
    # Read these first, so that a change during rendering is neither missed nor marked as seen.
    first = {
        "version": page_version(conversation_id),
        "unseen": notifications.latest_unopened(conversation_id),
    }
    conversation = conversation_or_404(conversation_id)
    booking = conversation.booking = conversation.booking.snapshot()
    choices = Choices(booking)
    entries, segments = thread.entries(conversation), booking.current_segments()
    items, is_divided = _thread_items(entries), trip.is_divided(booking)
    refunds = (
        booking.refund_requests.prefetch_related("offer") if has_accepted_an_offer(booking) else ()
    )
    context = {
        **first,
        **_progress_context(conversation),
        "booking": booking,
        "segments": segments,
        "sections": trip.sections(booking) if is_divided else [],
        "refunded": trip.refunded(booking) if is_divided else [],
        "has_several_flights": len({segment.flight_id for segment in segments}) > 1,
        "choices": choices,
        "refund_right": choices.rights.refund_right,
        "times_of_day": TimeOfDay.choices,
        "asked": {name: request.POST.get(name, "") for name in ("day", "time_of_day")},
        "entries": items,
        "next_flight": next_flight.find(choices, [o for entry in entries for o in entry.offers]),
        "has_a_reply": bool(entries) and entries[-1].message.role in _REPLIES,
        "has_a_letter": bool(insurer_letter.disruptions(booking)),
        "buttons_go_with_reply": bool(entries) and entries[-1].with_buttons,
        **safety_notice(conversation),
        "has_live_cards": any(token for item in items for _, token in item.cards),
        "refunds": list(refunds),
        "problem": problem,
        "form_key": uuid4().hex,
    }
    is_partial = request.headers.get("HX-Request")
    return render_page(request, "_update" if is_partial else "conversation", context)


@policy.read_once()
def render_part(
    request: HttpRequest, conversation_id: UUID, problem: Refusal | None
) -> HttpResponse:
    """Render the form for part of a booking, or the main page if there is no part to choose."""
    conversation = conversation_or_404(conversation_id)
    booking = conversation.booking = conversation.booking.snapshot()
    choices = Choices(booking)
    if not choices.link_to_parts:
        if problem:
            return render_trip(request, conversation_id, problem)
        return redirect("review:passenger", conversation_id)
    travelling = choices.travelling if choices.may_divide else []
    context = {
        "conversation": conversation,
        "booking": booking,
        "choices": choices,
        "listed": [
            (str(at), one) for at, one in enumerate(booking.party(), 1) if one in travelling
        ],
        "ticked": request.POST.getlist("passengers"),
        "asked": request.POST,
        "times_of_day": TimeOfDay.choices,
        "problem": problem,
    }
    return render_page(request, "part", context)


@policy.read_once()
def render_letter(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """Render the letter for an insurer, or go to the main page if nothing was disrupted."""
    conversation = conversation_or_404(conversation_id)
    booking = conversation.booking.snapshot()
    if not (disruptions := insurer_letter.disruptions(booking)):
        return redirect("review:passenger", conversation_id)
    context = {
        "conversation": conversation,
        "booking": booking,
        "disruptions": disruptions,
        "money": insurer_letter.money(booking),
        "now": timezone.now().astimezone(booking.zone),
    }
    return render_page(request, "insurer_letter", context)


def render_poll(request: HttpRequest, conversation_id: UUID, *, since: str) -> HttpResponse:
    """Answer a poll with as little as possible: nothing, the progress line, or the whole thread.

    `since` is the `page_version` that the browser has.
    """
    now = page_version(conversation_id)
    if now.partition("~")[0] != since.partition("~")[0]:
        return render_trip(request, conversation_id)
    response = HttpResponse(status=204)
    if now != since:
        context = {"version": now, **_progress_context(conversation_or_404(conversation_id))}
        response = retarget(render_page(request, "_progress_update", context), "#poll")
    response["Retry-After"] = str(poll_pacer.seconds_to_wait())
    return response


def render_page(request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    """Render one of the portal's templates, in the language for the context's `conversation`.

    A `problem` in the context sets the HTTP status.
    """
    status = problem.status if (problem := context.get("problem")) else 200
    template = f"review/portal/{name}.html"
    context = {**context, "airline": Airline()}
    return browser_language.respond_in(
        language.for_page(request, context.get("conversation")),
        lambda: render(request, template, context, status=status),
    )


def page_version(conversation_id: UUID) -> str:
    """Return a string that changes when the page would: the thread's part, "~", the progress's."""
    return "~".join(thread.passengers_version(conversation_id, ageing=WAIT_ESTIMATE_LIFETIME))


def conversation_or_404(conversation_id: UUID) -> Conversation:
    try:
        return Conversation.objects.select_related("booking").get(pk=conversation_id)
    except Conversation.DoesNotExist:
        raise Http404 from None


def safety_notice(conversation: Conversation) -> dict[str, str]:
    """Return what to tell a passenger who may be in danger and is waiting for staff.

    It is in the language that they wrote in. If that is not known, it follows the page's.
    """
    if not conversation.is_in_danger:
        return {"safety_notice": ""}
    latest = conversation.handovers.filter(reason=Handover.Reason.DANGER).order_by("pk").last()
    tag = latest.language if latest else ""
    text = in_language(notices.SAFETY_NOTICE, tag) if tag else notices.SAFETY_NOTICE
    return {"safety_notice": text, "safety_language": tag}


def _progress_context(conversation: Conversation) -> dict[str, Any]:
    return {
        "conversation": conversation,
        "will_mail": notifications.can_reach(conversation.booking),
        "will_text": opt_outs.can_text(conversation.booking),
        "wait": estimate_wait(conversation),
    }


def _thread_items(entries: list[thread.Entry]) -> list[ThreadItem]:
    """Prepare the thread's messages.

    Withdrawn offers are shown only if the newest of their kind.
    """
    newest = {offer.kind: entry for entry in entries for offer in entry.offers}
    corrections = (
        entry.message for entry in entries if entry.message.kind == Message.Kind.CORRECTION
    )
    corrected_at = max((message.number for message in corrections), default=0)
    items = []
    for entry in entries:
        cards = [
            (offer, tokens.token_for(offer))
            for offer in entry.offers
            if offer.state != Offer.State.WITHDRAWN or newest[offer.kind] is entry
        ]
        message, cited = entry.message, citations_of(entry.message)
        text = message.words
        if message.role == Message.Role.NOTICE:
            text = wording.without_the_refund_right(text)
        elif message.role == Message.Role.PASSENGER and message.text:
            text = masking.with_local_labels(text)
        is_outdated = bool(message.kind) and message.number < corrected_at
        items.append(
            ThreadItem(message, text, cited, cards, len(entry.offers) - len(cards), is_outdated)
        )
    return items


# Citations


def citations_of(message: Message) -> list[dict[str, Any]]:
    """List the articles that a message cites, each once however many passages it used."""
    titles = {
        (citation["slug"], citation["version"]): citation["title"] for citation in message.citations
    }
    return [
        {"slug": slug, "version": version, "title": translating.Words(title)}
        for (slug, version), title in titles.items()
    ]


def find_cited_article(conversation: Conversation, slug: str, number: int) -> ArticleVersion | None:
    """Return an article's version if this conversation cites it. Passengers can open no other."""
    cited = (
        citation
        for message in conversation.messages.only("citations", "conversation")
        for citation in citations_of(message)
    )
    if not any((citation["slug"], citation["version"]) == (slug, number) for citation in cited):
        return None
    return ArticleVersion.objects.filter(article__slug=slug, number=number).first()


# The wait for a reply


@dataclass(frozen=True)
class Wait:
    """An estimate of how long a reply will take. `str()` gives the sentence for the passenger."""

    minutes: int | None
    """The band that the wait should fall within, or None if it is longer than the last."""

    def __str__(self) -> str:
        length = spoken_duration(timedelta(minutes=self.minutes or _BANDS[-1]))
        if self.minutes is None:
            return phrase("We are very busy, and a reply may take more than {time}.", time=length)
        return phrase("At the present pace, expect a reply within {time}.", time=length)


def estimate_wait(conversation: Conversation) -> Wait | None:
    """Estimate the wait for a reply, from the place in the queue and the recent pace of staff.

    Return None if they are not waiting for a person, or too few were answered lately to tell.
    """
    if conversation.waiting_since is None:
        return None
    since = timezone.now() - _RECENT
    if conversation.state == Conversation.State.IN_REVIEW:
        latest = Review.objects.order_by("-id").values_list("at", flat=True)[:_MAX_ANSWERS]
        answered = [at for at in latest if at > since]
        return wait_at_pace(_ahead_in_the_queue(conversation), answered)
    if conversation.state == Conversation.State.WITH_STAFF:
        replies = Message.objects.filter(Message.SPOKEN, role=Message.Role.STAFF, at__gt=since)
        answered = list(replies.order_by("-at").values_list("at", flat=True)[:_MAX_ANSWERS])
        return wait_at_pace(ownership.ahead_of(conversation), answered)
    return None


def wait_at_pace(ahead: int, answered: Sequence[datetime]) -> Wait | None:
    """Estimate the wait behind `ahead` others, given the times of recent answers.

    The pace is measured up to now, so that the estimate grows when staff stop answering.
    """
    if len(answered) < _MIN_ANSWERS:
        return None
    length = (timezone.now() - min(answered)) / len(answered) * (ahead + 1)
    return Wait(next((band for band in _BANDS if length <= timedelta(minutes=band)), None))


def _ahead_in_the_queue(conversation: Conversation) -> int:
    """Count the drafts ahead of this conversation's. Imminent departures go first."""
    now, since = timezone.now(), conversation.waiting_since
    soon = now + IMMINENT_WITHIN.get()
    is_imminent = Q(departs__range=(now, soon))
    theirs = claims.waiting().filter(is_imminent, conversation=conversation)
    if departs := theirs.values_list("departs", flat=True).first():
        return claims.waiting().filter(departs__gte=now, departs__lt=departs).count()
    return claims.waiting().filter(is_imminent | Q(waiting_since__lt=since or now)).count()


# Polling


class PollPacer:
    """Spreads out the polls of open pages, so that this process gets about `POLLS_A_SECOND`.

    A thousand idle pages then cost little more than eighty.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._booked_until = -math.inf

    def seconds_to_wait(self) -> int:
        """Book the next free slot for a page's poll, and return how long it is until then."""
        with self._lock:
            now = time.monotonic()
            wait = min(max(self._booked_until - now + 1 / POLLS_A_SECOND, 0), MAX_POLL_SECONDS)
            self._booked_until = now + wait
        return max(int(wait), MIN_POLL_SECONDS)


poll_pacer = PollPacer()
