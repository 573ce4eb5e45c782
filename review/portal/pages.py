"""Drawing the passenger's pages."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import retarget

from rebooking.core import policy
from rebooking.core.errors import Refusal
from rebooking.models import Offer
from rebooking.offers import tokens
from review.conversations import thread
from review.disruptions import wording
from review.models import Conversation, Message
from review.portal import citations, notifications, pacing, waiting
from review.portal.airline import Airline
from review.portal.choices import Choices
from review.portal.when import TimeOfDay


@dataclass(frozen=True)
class Item:
    message: Message
    text: str
    cited: list[dict[str, Any]]
    cards: list[tuple[Offer, str | None]]
    """Each with its token, if it can be accepted."""
    replaced: int
    """How many more it came with, which are left out to keep a phone's page short."""
    is_outdated: bool


def version(conversation_id: UUID) -> str:
    return "~".join(thread.passengers_version(conversation_id, ageing=waiting.GOOD_FOR))


def news(request: HttpRequest, conversation_id: UUID, *, since: str) -> HttpResponse:
    """As little as brings an open page up to date. In a storm, that is seldom the whole of it."""
    now = version(conversation_id)
    if now.partition("~")[0] != since.partition("~")[0]:
        return trip(request, conversation_id)
    response = HttpResponse(status=204)
    if now != since:
        context = {"version": now, **_progress(conversation_or_404(conversation_id))}
        response = retarget(show(request, "_progress_update", context), "#poll")
    response["Retry-After"] = str(pacing.of_this_process.seconds_to_wait())
    return response


def conversation_or_404(conversation_id: UUID) -> Conversation:
    try:
        return Conversation.objects.select_related("booking").get(pk=conversation_id)
    except Conversation.DoesNotExist:
        raise Http404 from None


def show(request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    status = problem.status if (problem := context.get("problem")) else 200
    template = f"review/portal/{name}.html"
    return render(request, template, {**context, "airline": Airline()}, status=status)


@policy.read_once()
def trip(
    request: HttpRequest, conversation_id: UUID, problem: Refusal | None = None
) -> HttpResponse:
    # These first, so that a change meanwhile is neither missed nor taken as seen.
    first = {"version": version(conversation_id), "unseen": notifications.latest(conversation_id)}
    conversation = conversation_or_404(conversation_id)
    booking = conversation.booking = conversation.booking.snapshot()
    choices = Choices(booking)
    items, segments = _items(thread.entries(conversation)), booking.current_segments()
    context = {
        **first,
        **_progress(conversation),
        "booking": booking,
        "segments": segments,
        "has_several_flights": len(segments) > 1,
        "choices": choices,
        "refund_right": choices.rights.refund_right,
        "times_of_day": TimeOfDay.choices,
        "entries": items,
        "has_live_cards": any(token for item in items for _, token in item.cards),
        "refunds": list(booking.refund_requests.select_related("offer")),
        "problem": problem,
        "form_key": uuid4().hex,
    }
    is_partial = request.headers.get("HX-Request")
    return show(request, "_update" if is_partial else "conversation", context)


def _progress(conversation: Conversation) -> dict[str, Any]:
    return {
        "conversation": conversation,
        "will_mail": notifications.can_reach(conversation.booking),
        "wait": waiting.estimate(conversation),
    }


def _items(entries: list[thread.Entry]) -> list[Item]:
    newest = {offer.kind: entry for entry in entries for offer in entry.offers}
    corrections = (
        entry.message for entry in entries if entry.message.kind == Message.Kind.CORRECTION
    )
    corrected_at = max((message.number for message in corrections), default=0)
    items = []
    for entry in entries:
        cards = [
            (offer, tokens.spell_out(offer))
            for offer in entry.offers
            if offer.state != Offer.State.WITHDRAWN or newest[offer.kind] is entry
        ]
        message, cited = entry.message, citations.of(entry.message)
        is_notice = message.role == Message.Role.NOTICE
        text = wording.without_the_refund_right(message.words) if is_notice else message.words
        is_outdated = bool(message.kind) and message.number < corrected_at
        items.append(Item(message, text, cited, cards, len(entry.offers) - len(cards), is_outdated))
    return items
