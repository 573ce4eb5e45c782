"""Reading a conversation back, for pages and the API."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from rebooking.confirming import feed
from rebooking.core import prepared
from rebooking.core.models import Alarm, Event
from rebooking.models import Flight, Offer
from review.models import Conversation, Message


@dataclass(frozen=True)
class Entry:
    message: Message
    offers: list[Offer]


def entries(conversation: Conversation) -> list[Entry]:
    """The messages in order. A card that was shown again appears only with its latest message.

    Of erased messages, there are only those that carry a card, and the last, to say so.
    """
    messages = _messages_in(conversation.pk)
    for message in messages:
        message.conversation = conversation
    cards = prepared.prefetch(messages, "offers")
    Offer.load_cards(cards)
    prepared.prefetch(cards, "tokens")
    for card in cards:
        card.booking = conversation.booking
    latest = {offer.pk: message for message in messages for offer in message.offers.all()}
    whole = [
        Entry(message, [offer for offer in message.offers.all() if latest[offer.pk] == message])
        for message in messages
    ]
    erased = [each for each in whole if not each.message.text]
    return [each for each in whole if each.message.text or each.offers or each is erased[-1]]


def version(conversation_id: UUID, *, ageing: timedelta | None = None) -> str:
    """Changes whenever the page would, in one cheap query: every change writes an event.

    With `ageing`, it also changes after that long a wait for an answer, and then ever less often.
    """
    [(event, flight, is_stale, waiting_since)] = _marks(conversation_id) or [(0, None, False, None)]
    age = _step((timezone.now() - waiting_since) // ageing) if ageing and waiting_since else 0
    return f"{event}-{flight.timestamp() if flight else 0}-{age}-{is_stale:d}"


def _step(periods: int) -> int:
    """It rises at 1, 2, 4 and 8, and then at every 8."""
    return min(periods, 7).bit_length() + periods // 8


@prepared.query
def _messages_in(conversation_id: UUID) -> QuerySet[Message]:
    return Message.objects.filter(conversation=conversation_id).select_related("sent_by")


@prepared.query
def _marks(conversation_id: UUID) -> QuerySet[Conversation, Any]:
    events = Event.objects.filter(booking_id=OuterRef("booking")).order_by("-id")
    flights = Flight.objects.filter(segments__booking=OuterRef("booking")).order_by("-updated_at")
    return Conversation.objects.filter(pk=conversation_id).values_list(
        Subquery(events.values("id")[:1]),
        Subquery(flights.values("updated_at")[:1]),
        Exists(Alarm.objects.filter(key=feed.ALARM)),
        "waiting_since",
    )
