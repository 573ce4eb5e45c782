"""What the passenger's unanswered messages, taken together, ask for."""

from dataclasses import dataclass
from enum import Enum, auto

from agent.builtin import phrases
from agent.builtin.intents import Intent, IntentClassifier, Reading

SURE_ENOUGH = 0.7


class Want(Enum):
    FLIGHTS = auto()
    REFUND = auto()
    NEWS = auto()
    TO_ACCEPT = auto()
    NOTHING_MORE = auto()
    A_PERSON = auto()
    SOMETHING_ELSE = auto()
    UNCLEAR = auto()


_WANTS = {
    Intent.REBOOK: Want.FLIGHTS,
    Intent.REFUND: Want.REFUND,
    Intent.STATUS: Want.NEWS,
    Intent.HUMAN: Want.A_PERSON,
    Intent.POLICY: Want.SOMETHING_ELSE,
    Intent.OTHER: Want.SOMETHING_ELSE,
}


@dataclass(frozen=True)
class Request:
    want: Want
    texts: list[str]
    """The messages that say something, oldest first."""
    reading: Reading | None = None
    may_be_a_time: bool = False
    """Whether the last could be a bare "Sunday then", which only its context makes a request."""


def triage(classifier: IntentClassifier, unanswered: list[str], *, is_follow_up: bool) -> Request:
    texts = [text for text in unanswered if not phrases.is_pleasantry(text)]
    if any(map(phrases.asks_for_person, texts)):
        return Request(Want.A_PERSON, texts)
    if not texts:
        only_thanks = all(map(phrases.is_thanks, unanswered))
        return Request(Want.NOTHING_MORE if only_thanks else Want.NEWS, texts)
    if is_follow_up and phrases.is_assent(texts[-1]):
        return Request(Want.TO_ACCEPT, texts)

    readings = [classifier.read(text) for text in texts]
    if any(_want(reading) is Want.A_PERSON for reading in readings):
        return Request(Want.A_PERSON, texts)
    reading = readings[-1]
    if _want(reading) is Want.UNCLEAR and len(texts) > 1:
        reading = classifier.read(" ".join(texts))  # One thought, sent in pieces.
    in_context = is_follow_up or any(_want(earlier) is Want.FLIGHTS for earlier in readings[:-1])
    return Request(
        _want(reading), texts, reading, in_context and _could_be_a_time(texts[-1], reading)
    )


def _want(reading: Reading) -> Want:
    return _WANTS[reading.intent] if reading.confidence >= SURE_ENOUGH else Want.UNCLEAR


def _could_be_a_time(text: str, reading: Reading) -> bool:
    if _want(reading) is Want.UNCLEAR:
        return reading.intent is Intent.REBOOK or len(text.split()) <= 8
    return reading.intent is Intent.OTHER and len(text.split()) <= 4
