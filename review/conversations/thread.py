"""Reading a conversation back, for pages and the API."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet, Subquery, prefetch_related_objects
from django.utils import timezone

from rebooking.bookings import feed
from rebooking.core.models import Alarm, Event
from rebooking.models import Flight, Offer
from review.models import Conversation, Message

_BACKSTAGE = (
    "offer.made",
    "seats.held",
    "guardian.allowed",
    "draft.written",
    "draft.queued_for_review",
    "turn.ended",
)
"""The making of a draft. Whatever shows any of it to the passenger writes an event of its own."""

_NO_MARKS = (0, None, False, "", None)


@dataclass(frozen=True)
class Entry:
    message: Message
    offers: list[Offer]


def entries(conversation: Conversation) -> list[Entry]:
    """The messages in order. A card that was shown again appears only with its latest message.

    Of erased messages, there are only those that carry a card, and the last, to say so.
    """
    messages = list(conversation.messages.select_related("sent_by").prefetch_related("offers"))
    cards = [offer for message in messages for offer in message.offers.all()]
    Offer.load_cards(cards)
    prefetch_related_objects(cards, "tokens")
    for card in cards:
        card.booking = conversation.booking
    latest = {offer.pk: message for message in messages for offer in message.offers.all()}
    whole = [
        Entry(message, [offer for offer in message.offers.all() if latest[offer.pk] == message])
        for message in messages
    ]
    erased = [each for each in whole if not each.message.text]
    return [each for each in whole if each.message.text or each.offers or each is erased[-1]]


def version(conversation_id: UUID) -> str:
    """Changes whenever staff's page would, in one cheap query: every change writes an event."""
    [(event, flight, is_stale, *_)] = _marks_among(Event.objects.all(), conversation_id) or [
        _NO_MARKS
    ]
    return _spelled(event, flight, is_stale)


def passengers_version(conversation_id: UUID, *, ageing: timedelta) -> tuple[str, str]:
    """One for the page, and one for the line on it that says how their wait is going.

    That also changes after a wait as long as `ageing`, and then ever less often.
    """
    visible = Event.objects.exclude(kind__in=_BACKSTAGE)
    [(event, flight, is_stale, state, since)] = _marks_among(visible, conversation_id) or [
        _NO_MARKS
    ]
    progress = f"{state}-{_step((timezone.now() - since) // ageing)}" if since else ""
    return f"{_spelled(event, flight, is_stale)}-{bool(since):d}", progress


def _spelled(event: int, flight: datetime | None, is_stale: bool) -> str:
    return f"{event}-{flight.timestamp() if flight else 0}-{is_stale:d}"


def _step(periods: int) -> int:
    """It rises at 1, 2, 4 and 8, and then at every 8."""
    return min(periods, 7).bit_length() + periods // 8


def _marks_among(events: QuerySet[Event], conversation_id: UUID) -> QuerySet[Conversation, Any]:
    events = events.filter(booking_id=OuterRef("booking")).order_by("-id")
    flights = Flight.objects.filter(segments__booking=OuterRef("booking")).order_by("-updated_at")
    return Conversation.objects.filter(pk=conversation_id).values_list(
        Subquery(events.values("id")[:1]),
        Subquery(flights.values("updated_at")[:1]),
        Exists(Alarm.objects.filter(key=feed.ALARM)),
        "state",
        "waiting_since",
    )
