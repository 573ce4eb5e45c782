"""Reading a conversation for pages and the API, and telling a polling page if it has changed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet, Subquery, prefetch_related_objects
from django.db.models.functions import Coalesce
from django.utils import timezone

from rebooking.bookings import feed
from rebooking.core.models import Alarm, Event
from rebooking.core.queries import sorted_by
from rebooking.models import Flight, Offer
from rebooking.models.offers import offers_with_flights
from review.models import Conversation, Message

_HIDDEN_EVENTS = (
    "offer.made",
    "seats.held",
    "guardian.allowed",
    "draft.written",
    "draft.queued_for_review",
    "turn.ended",
    "passenger.saw_news",
)
"""Events that change nothing on the passenger's page. Most are steps in preparing a draft.

Whatever later shows the result to the passenger records an event of its own.
"""

_NO_CONVERSATION = (0, None, False, "", None)
_MESSAGES: QuerySet[Any] = Message.objects.select_related("sent_by").annotate(
    with_buttons=Coalesce("draft__with_buttons", "has_buttons")
)
_CARDS = Message.offers.through.objects.values_list("message", "offer")


@dataclass(frozen=True)
class Entry:
    """A message, and the offer cards to show under it."""

    message: Message
    offers: list[Offer]
    with_buttons: bool = False
    """Whether the self-service buttons go with it."""


def entries(conversation: Conversation) -> list[Entry]:
    """Return the messages in order, with their cards.

    A card that was shown more than once appears only under its latest message. Erased messages are
    left out, except those that carry a card, and the last one, which says that text was erased.
    """
    messages = sorted_by(_MESSAGES.filter(conversation=conversation.pk), "number")
    for message in messages:
        message.conversation = conversation
    shown = _cards_by_message(conversation, messages)
    cards = list({offer for offers in shown.values() for offer in offers})
    Offer.load_holds(cards)
    prefetch_related_objects(cards, "tokens")
    requested = [card for card in cards if card.state == Offer.State.ACCEPTED and card.amount_minor]
    prefetch_related_objects(requested, "refund_request")
    prefetch_related_objects([card for card in cards if card.is_care], "claim")
    latest = {offer.pk: message for message, offers in shown.items() for offer in offers}
    everything = [
        Entry(
            message,
            [offer for offer in shown.get(message, ()) if latest[offer.pk] == message],
            bool(message.with_buttons),
        )
        for message in messages
    ]
    erased = [entry for entry in everything if not entry.message.text]
    return [
        entry for entry in everything if entry.message.text or entry.offers or entry is erased[-1]
    ]


def _cards_by_message(
    conversation: Conversation, messages: list[Message]
) -> dict[Message, list[Offer]]:
    """Return the offers of each message to the passenger, with their flights loaded."""
    to_them = [message for message in messages if message.role != Message.Role.PASSENGER]
    links = set(_CARDS.filter(message__in=[message.pk for message in to_them])) if to_them else ()
    every = Offer.in_card_order(offers_with_flights(conversation.booking)) if links else []
    return {
        message: [offer for offer in every if (message.pk, offer.pk) in links]
        for message in to_them
    }


def version(conversation_id: UUID) -> str:
    """Return a string that changes whenever staff's page for the conversation would.

    It takes one cheap query, because every change to a booking records an event.
    """
    event, flight, is_stale, *_ = _version_parts(conversation_id)
    return _format_version(event, flight, is_stale)


def passengers_version(conversation_id: UUID, *, ageing: timedelta) -> tuple[str, str]:
    """Like `version`, for the passenger: one string for the page, and one for its progress line.

    The second also changes once they have waited for `ageing`, and then less and less often.
    """
    event, flight, is_stale, state, since = _version_parts(conversation_id, _HIDDEN_EVENTS)
    progress = f"{state}-{_wait_step((timezone.now() - since) // ageing)}" if since else ""
    return f"{_format_version(event, flight, is_stale)}-{bool(since):d}", progress


def _format_version(event: int, flight: datetime | None, is_stale: bool) -> str:
    return f"{event}-{flight.timestamp() if flight else 0}-{is_stale:d}"


def _wait_step(periods: int) -> int:
    """Return a number that rises after 1, 2, 4 and 8 periods, and then after every 8."""
    return min(periods, 7).bit_length() + periods // 8


def _version_parts(conversation_id: UUID, hidden: tuple[str, ...] = ()) -> tuple[Any, ...]:
    """Return what a version is made from, in one query.

    That is the latest event that is not of a `hidden` kind, the latest flight update, whether the
    reservation system's feed is stale, and the conversation's state and `waiting_since`.
    """
    return next(iter(_version_query(hidden).filter(pk=conversation_id)), _NO_CONVERSATION)


@cache  # Every open page polls it, and building it takes longer than running it.
def _version_query(hidden: tuple[str, ...]) -> QuerySet[Conversation, Any]:
    events = Event.objects.exclude(kind__in=hidden)
    events = events.filter(booking_id=OuterRef("booking")).order_by("-id")
    flights = Flight.objects.filter(segments__booking=OuterRef("booking")).order_by("-updated_at")
    return Conversation.objects.values_list(
        Subquery(events.values("id")[:1]),
        Subquery(flights.values("updated_at")[:1]),
        Exists(Alarm.objects.filter(key=feed.ALARM)),
        "state",
        "waiting_since",
    )
