"""Decides whether to hand a conversation to staff before either engine is asked (spec 7.1).

It does so only for danger, a stranded child, a request for a person, rising frustration, and what
is surely out of scope. Any doubt is left to the engine, since a weak classifier must not overrule
a strong model.
"""

import logging
import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from agent import turns
from agent.builtin import clauses, simple_parts
from agent.builtin.people import Party
from agent.language import loading
from agent.language.reading import Intent, Label, Reading
from agent.tools import facts
from rebooking.bookings import trips
from rebooking.core import database, languages
from rebooking.core.actors import DESK
from rebooking.models import Booking, Passenger
from review.conversations import handover
from review.models import Conversation, Handover, Message

logger = logging.getLogger(__name__)

_DANGER_FROM = 0.1
"""Far below an even chance, since a false alarm costs minutes and a miss may cost a life."""
_SURELY = 0.9
_RECENT_MESSAGES = 3
_MISREAD = (Label.DANGER, Label.PERSON, Label.STAFF, Label.OFF_TOPIC, Label.FOREIGN)
_IN_SCOPE = (Label.FLIGHTS, Label.ACCEPT, Label.REFUND, Label.STATUS, Label.POLICY)
_SAYS_WHAT_THEY_WANT = (*_IN_SCOPE, Label.COMPENSATION, Label.MEAL, Label.HOTEL, Label.WHY)


@dataclass(frozen=True)
class Screening:
    """The unanswered messages as read, oldest first, and the reason to hand over if any."""

    readings: list[Reading]
    hand_over: Handover.Reason | None = None

    @property
    def intent(self) -> Intent:
        return self.readings[-1].intent if self.readings else Intent.OTHER

    def language_for(self, conversation: Conversation) -> str:
        """Return the tag to reply in: the language that they wrote in, or else of their page."""
        own = conversation.reads
        if not self.readings or self.readings[-1].has(Label.FOREIGN):
            return own
        written = self.readings[-1].language
        return own if languages.base(own) == written else written


def screen(conversation: Conversation, messages: list[Message]) -> Screening:
    """Screen the conversation's messages, oldest first."""
    unanswered = turns.unanswered(messages)
    latest = read_latest(conversation, messages, max(len(unanswered), _RECENT_MESSAGES))
    readings = [_mended(one, conversation) for one in latest[len(latest) - len(unanswered) :]]
    if any(map(shows_danger, readings)):
        return Screening(readings, Handover.Reason.DANGER)
    if _has_a_stranded_child(conversation.booking_id):
        return Screening(readings, Handover.Reason.SPECIAL_CARE)
    if any(reading.has(Label.PERSON) for reading in readings):
        return Screening(readings, Handover.Reason.ASKED_FOR_A_PERSON)
    if any(reading.has(Label.FOREIGN) for reading in readings):
        return Screening(readings)
    recent = latest[-_RECENT_MESSAGES:]
    has_had_a_reply = len(unanswered) < len(messages)
    only_threatens = any(one.has(Label.THREAT) for one in readings) and not any(
        one.has(*_SAYS_WHAT_THEY_WANT) for one in readings
    )
    if only_threatens or (has_had_a_reply and is_frustrated(recent)):
        return Screening(readings, Handover.Reason.FRUSTRATED)
    if readings and all(map(_is_surely_out_of_scope, readings)):
        return Screening(readings, Handover.Reason.OUT_OF_SCOPE)
    return Screening(readings)


def read_latest(conversation: Conversation, messages: list[Message], count: int) -> list[Reading]:
    """Read the passenger's last `count` messages, oldest first."""
    theirs = [message.text for message in messages if message.role == Message.Role.PASSENGER]
    return loading.reader().read_all(theirs[-count:], languages.base(conversation.reads))


def watch_for_danger(*, conversation: Conversation, texts: list[str], **_: Any) -> None:
    """Put a conversation that staff already have at the top of their inbox, if these show danger.

    It runs in the sender's transaction, so it needs no worker and works under the kill switch.
    """
    if conversation.is_in_danger:
        return
    readings = []
    for text in texts:  # One that cannot be read must not hide danger in another.
        try:
            readings.append(loading.reader().read(text, languages.base(conversation.reads)))
        except database.FAULTS:
            raise
        except Exception:  # Whatever is wrong with the classifier, the message must be kept.
            logger.exception("Conversation %s could not be read for danger.", conversation.pk)
    if any(map(shows_danger, readings)):
        notes = handover.Notes(language=language_of_danger(readings))
        handover.hand_over(conversation, Handover.Reason.DANGER, notes=notes, actor=DESK)


def language_of_danger(readings: list[Reading]) -> str:
    """Return the served language in which they last wrote of danger, or ""."""
    written = (one.language for one in reversed(readings) if shows_danger(one))
    return next(filter(languages.supported, written), "")


def shows_danger(reading: Reading) -> bool:
    return reading.chances[Label.DANGER] >= _DANGER_FROM


def is_frustrated(recent: list[Reading]) -> bool:
    """Whether they are losing patience with the conversation. `recent` is oldest first.

    Most people whose flight is cancelled are cross, and a quick answer serves them better than a
    queue. So "I said Saturday!" gets one more try, and venting counts only if it is all they do.
    """
    *before, last = recent
    repeats = sum(_says_the_same(last.text, earlier.text) for earlier in before)
    was_frustrated = any(earlier.has(Label.FRUSTRATED, Label.THREAT) for earlier in before)
    if last.has(Label.FRUSTRATED, Label.THREAT):
        return was_frustrated or bool(repeats) or not last.has(*_SAYS_WHAT_THEY_WANT)
    only_vents = [reading.has(Label.STRANDED, Label.FRUSTRATED) for reading in recent]
    return repeats > 1 or sum(only_vents) == _RECENT_MESSAGES or (was_frustrated and only_vents[-1])


def _mended(reading: Reading, conversation: Conversation) -> Reading:
    """Clear the labels that would hand over a message which only says who is meant.

    "I'm Ada" and "my husband isn't coming" read as danger, and a foreign name as another language.
    """
    if not (shows_danger(reading) or reading.has(*_MISREAD)):
        return reading
    party = Party(facts.of_passengers(conversation.booking))
    says_who = clauses.only_says_who(reading.text, party) or simple_parts.only_says_who(
        reading, party
    )
    if len(party.passengers) > 1 and says_who:
        return replace(reading, chances={**reading.chances, **dict.fromkeys(_MISREAD, 0.0)})
    return reading


def _has_a_stranded_child(booking_id: int) -> bool:
    """Whether a child who travels alone has a disrupted journey, whatever the message says."""
    if not Passenger.objects.filter(booking=booking_id, unaccompanied=True).exists():
        return False
    return any(journey.trouble for journey in trips.journeys_of(Booking.objects.get(pk=booking_id)))


def _is_surely_out_of_scope(reading: Reading) -> bool:
    is_out = max(reading.chances[Label.STAFF], reading.chances[Label.OFF_TOPIC]) >= _SURELY
    return is_out and not reading.has(*_IN_SCOPE)


def _says_the_same(text: str, other: str) -> bool:
    """Whether two messages are nearly the same.

    Short ones do not count, since "later" or "anyone there?" may well be said twice.
    """
    words, others = (re.findall(r"[\w']+", message.lower()) for message in (text, other))
    return len(words) >= 4 and SequenceMatcher(None, words, others).ratio() >= 0.9
