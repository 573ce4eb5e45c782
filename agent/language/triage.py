"""What the passenger's unanswered messages, taken together, ask for."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from agent.language import asking, phrases
from agent.language.clauses import lowered
from agent.language.intents import Intent, IntentClassifier, Reading

SURE_ENOUGH = 0.7
_MOST_ORDERS = 4

# "Sunday then" asks for flights. "A hotel tonight" names a time too, and must not.
_WORD_IN_A_BARE_TIME = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|week(?:end)?|days?"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|(?:sept?|nov|dec)(?:ember)?|oct(?:ober)?|today|tonight|tomorrow|tmrw?|morning|afternoon"
    r"|evening|night|noon|midday|midnight|\d\w*|am|pm|o'clock|asap|soon(?:er|est)?|possible"
    r"|earl(?:y|ier|iest)|later?|next|following|first|thing|this|that|the|an?|of|on|in|at|by|as"
    r"|after|before|around|about|between|from|to|and|or|if|for|any(?:thing|time)?|something|time"
    r"|then|instead|please|maybe|actually|ok(?:ay)?|yes|no|how|what|make|try|it|i|we|me|us|let's"
    r"|can|could|would|will|do|be|is|works?|better|best|fine|good|prefer(?:ably)?|ideally|thanks"
    r"|leav(?:e|ing)|arriv(?:e|ing)|land|fly|go|flight|flt|take|[a-z]\d|hours?|within|until|but|except"
    r"|not|can'?t|cannot|won'?t|doesn'?t|sorry|mean|half|past"
    r"|non|nonstops?|stops?|direct|connections?|layovers?|only|just|without|same|airports?|cabin"
)


class Want(Enum):
    FLIGHTS = auto()
    REFUND = auto()
    NEWS = auto()
    THE_RULES = auto()
    TO_ACCEPT = auto()
    TO_WAIT = auto()
    NOTHING_MORE = auto()
    A_PERSON = auto()
    SOMETHING_ELSE = auto()
    UNCLEAR = auto()


_WANTS = {
    Intent.REBOOK: Want.FLIGHTS,
    Intent.REFUND: Want.REFUND,
    Intent.STATUS: Want.NEWS,
    Intent.HUMAN: Want.A_PERSON,
    Intent.POLICY: Want.THE_RULES,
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
    if _want(reading) is Want.UNCLEAR:
        reading = _by_its_orders(classifier, texts[-1]) or reading
    want = _by_its_wording(_want(reading), texts[-1], is_follow_up=is_follow_up)
    in_context = is_follow_up or any(_want(earlier) is Want.FLIGHTS for earlier in readings[:-1])
    return Request(want, texts, reading, in_context and _could_be_a_time(texts[-1]))


def _by_its_orders(classifier: IntentClassifier, text: str) -> Reading | None:
    """A story round a request blurs it. The request counts alone if all of its parts agree."""
    readings = [classifier.read(order) for order in _new_orders(text)[:_MOST_ORDERS]]
    if {_want(each) for each in readings} in ({Want.FLIGHTS}, {Want.REFUND}):
        return min(readings, key=lambda each: each.confidence)
    return None


def _by_its_wording(want: Want, text: str, *, is_follow_up: bool) -> Want:
    """What the classifier has no intent for: questions about a choice, and answers to cards."""
    if want in (Want.NEWS, Want.UNCLEAR) and asking.about_other_flights(text):
        return Want.FLIGHTS
    if want is not Want.UNCLEAR:
        return want
    if asking.about_their_own_money(text):
        return Want.REFUND
    if is_follow_up and not _new_orders(text):
        if phrases.will_wait(text):
            return Want.TO_WAIT
        if phrases.mentions_the_cards(text):
            return Want.TO_ACCEPT
    return want


def _new_orders(text: str) -> list[str]:
    return [order for order in asking.orders(text) if not phrases.mentions_the_cards(order)]


def _want(reading: Reading) -> Want:
    return _WANTS[reading.intent] if reading.confidence >= SURE_ENOUGH else Want.UNCLEAR


def _could_be_a_time(text: str) -> bool:
    words = re.findall(r"[\w']+", lowered(text))
    return all(map(_WORD_IN_A_BARE_TIME.fullmatch, words))
