"""Reading a conversation back, for pages and the API."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Subquery
from django.utils import timezone

from rebooking.confirming import feed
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
    messages = conversation.messages.select_related("sent_by").prefetch_related(
        "offers__legs__flight", "offers__holds", "offers__tokens", "offers__segments__flight"
    )
    latest = {offer.pk: message for message in messages for offer in message.offers.all()}
    whole = [
        Entry(message, [offer for offer in message.offers.all() if latest[offer.pk] == message])
        for message in messages
    ]
    erased = [each for each in whole if not each.message.text]
    return [each for each in whole if each.message.text or each.offers or each is erased[-1]]


def version(conversation_id: UUID, *, ageing: timedelta | None = None) -> str:
    """Changes whenever the page would, in one cheap query: every change writes an event.

    With `ageing`, it also changes that often for as long as the passenger waits for an answer.
    """
    events = Event.objects.filter(booking_id=OuterRef("booking")).order_by("-id")
    flights = Flight.objects.filter(segments__booking=OuterRef("booking")).order_by("-updated_at")
    latest = Subquery(events.values("id")[:1]), Subquery(flights.values("updated_at")[:1])
    event, flight, is_stale, waiting_since = (
        Conversation.objects.filter(pk=conversation_id)
        .values_list(*latest, Exists(Alarm.objects.filter(key=feed.ALARM)), "waiting_since")
        .first()
    ) or (0, None, False, None)
    age = (timezone.now() - waiting_since) // ageing if ageing and waiting_since else 0
    return f"{event}-{flight.timestamp() if flight else 0}-{age}-{is_stale:d}"
