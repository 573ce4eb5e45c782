"""What a waiting passenger is listed under in the inbox: their question, language and flight.

The hand-over's reason often says what the question is. Otherwise the agent's classifier reads their
words. A wrong topic only misfiles them, since whoever answers is always shown what they wrote.
"""

from typing import Any, NamedTuple

from rebooking.bookings import trips
from rebooking.core import languages
from rebooking.models import Booking, Flight
from review import signals
from review.models import Conversation, Handover, Message, Topic

Reason, Priority = Handover.Reason, Conversation.Priority

OTHER_LANGUAGE = "other"
VAGUE = (Topic.PERSON, Topic.OTHER)
"""Topics that do not say what the passenger wants."""
NEED_WORK = (Topic.UNCONFIRMED, Topic.REJECTED, Topic.RULING)
"""Topics for which staff have something to do, besides answering."""

_OF_REASON: dict[str | None, Topic] = {
    Reason.DANGER: Topic.DANGER,
    Reason.SPECIAL_CARE: Topic.CHILD,
    Reason.NO_SEATS: Topic.NO_SEATS,
    Reason.FRUSTRATED: Topic.COMPLAINT,
    Reason.ABOVE_CEILING: Topic.GOODWILL,
    Reason.RIGHTS: Topic.RULING,
    Reason.CHANGE_COSTS: Topic.PAID_CHANGE,
    Reason.EXPENSES: Topic.EXPENSES,
    Reason.REFUND_REJECTED: Topic.REJECTED,
    Reason.CHANGE_UNANSWERED: Topic.UNCONFIRMED,
    Reason.CHANGE_FAILED: Topic.UNCONFIRMED,
    Reason.CHANGE_DISPUTED: Topic.UNCONFIRMED,
}
_FIRST = (Topic.DANGER, Topic.CHILD, Topic.ASSISTANCE, *NEED_WORK)
_LAST = (Topic.OFF_TOPIC, *VAGUE)


class Question(NamedTuple):
    """What a passenger's messages are about, and the code of their language."""

    topic: Topic
    language: str


def note(
    conversation: Conversation, texts: list[str], reason: Handover.Reason | None = None
) -> list[str]:
    """Update what the conversation is listed under, for a hand-over or for new `texts`.

    Return the fields to save. A child alone, or anyone who needs assistance, also moves up.
    """
    booking, read = conversation.booking, _read(conversation, texts)
    party = booking.party()
    found = [
        Topic(conversation.topic) if conversation.topic else None,
        _OF_REASON.get(reason),
        Topic.CHILD if any(passenger.unaccompanied for passenger in party) else None,
        read and read.topic,
        Topic.PERSON if reason == Reason.ASKED_FOR_A_PERSON else Topic.OTHER,
    ]
    conversation.topic = min(filter(None, found), key=_rank)
    conversation.wrote_in = read.language if read else _last_language(conversation)
    flight = flight_of(booking)
    conversation.flight_id = flight.aircraft_id if flight else None
    if conversation.topic in (Topic.CHILD, Topic.ASSISTANCE) or any(p.assistance for p in party):
        conversation.priority = min(conversation.priority, Priority.NEEDS_CARE)
    return ["topic", "wrote_in", "flight", "priority"]


def flight_of(booking: Booking) -> Flight | None:
    """Return the booking's disrupted flight, or else its next, or else its last."""
    if journey := trips.journey_to_change(booking):
        return next(filter(trips.is_broken, journey.segments), journey.segments[0]).flight
    past = [segment.flight for segment in booking.current_segments() or booking.every_segment()]
    return max(past, key=lambda flight: flight.departs, default=None)


def language_name(code: str) -> str:
    """Return the name, for staff, of a `Conversation.wrote_in`."""
    return languages.english_name(code) if languages.supported(code) else "Another language"


def _rank(topic: Topic) -> tuple[int, int]:
    """Rank the topics of one wait. Among the ordinary ones, the first that was asked stays."""
    if topic in _FIRST:
        return 0, _FIRST.index(topic)
    return (2, _LAST.index(topic)) if topic in _LAST else (1, 0)


def _read(conversation: Conversation, texts: list[str]) -> Question | None:
    if not texts:
        return None
    expected = languages.base(conversation.reply_language)
    answers: list[tuple[object, Any]] = list(
        signals.topic_wanted.send(Conversation, texts=texts, expected=expected)
    )
    return next((answer for _, answer in answers if answer), None)


def _last_language(conversation: Conversation) -> str:
    """Return the language for a passenger who has written nothing new: that of the last reply."""
    if conversation.wrote_in:
        return conversation.wrote_in
    replies = conversation.messages.filter(role=Message.Role.ASSISTANT)
    tag = replies.values_list("language", flat=True).last()
    return languages.base(conversation.reads if tag is None else tag or languages.ENGLISH)
