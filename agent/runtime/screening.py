"""Decides whether to hand a conversation to staff before any model is asked (spec 7.1).

It does so for a request for a person, a frustrated passenger, or a message that is out of scope or
not understood.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from agent import turns
from agent.language import loading, phrases
from agent.language.intents import Reading, Request, Want, triage
from review.models import Handover, Message

_READ_IN_CONTEXT = 4
"""A follow-up of at most this many words, such as "two of us", is left for the model to read."""


@dataclass(frozen=True)
class Screening:
    """The classifier's reading, and the reason to hand over if there is one."""

    reading: Reading | None
    hand_over: Handover.Reason | None

    @property
    def doubt(self) -> str:
        """The reading, in words for staff."""
        if self.reading is None:
            return ""
        intent, confidence = self.reading.intent, self.reading.confidence
        return f"It reads as “{intent}”, with a confidence of {confidence:.2f}."


def screen(messages: list[Message]) -> Screening:
    """Screen the conversation's messages, oldest first."""
    theirs = [message.text for message in messages if message.role == Message.Role.PASSENGER]
    unanswered = turns.unanswered(messages)
    is_follow_up = len(unanswered) < len(messages)
    request = triage(loading.classifier(), unanswered, is_follow_up=is_follow_up)
    return Screening(request.reading, _reason(request, theirs, is_follow_up=is_follow_up))


def _reason(request: Request, theirs: list[str], *, is_follow_up: bool) -> Handover.Reason | None:
    if request.want is Want.A_PERSON:
        return Handover.Reason.ASKED_FOR_A_PERSON
    if is_frustrated(theirs):
        return Handover.Reason.FRUSTRATED
    is_brief = all(len(text.split()) <= _READ_IN_CONTEXT for text in request.texts)
    if request.may_be_a_time or (is_follow_up and is_brief):
        return None
    if request.want is Want.SOMETHING_ELSE:
        return Handover.Reason.OUT_OF_SCOPE
    return Handover.Reason.UNSURE if request.want is Want.UNCLEAR and not is_follow_up else None


# Frustration


_RECENT_MESSAGES = 3
_THRESHOLD = 3
_MAX_READ_LENGTH = 2_000

_YOU = r"(?:you|u)"
_LAWYER = r"(?:lawyer|attorney|solicitor)s?"
_EXTREME = (
    rf"(?:hear\w* from|call\w*|contact\w*|get\w*|involv\w+) (?:my|our|an?) {_LAWYER}"
    rf"|(?:my|our) {_LAWYER} will|(?:sue|suing) (?:{_YOU}|your|this|the airline)"
    r"|(?:will|i'll|going to|gonna) sue|legal action|lawsuit|small claims|you (?:in|to) court"
    r"|(?:report\w*|complain\w*)(?: \w+){0,4} (?:to|with) (?:the )?"
    r"(?:dot|faa|caa|bbb|regulators?|ombudsman|department of transportation|attorney general)"
    r"|(?:dot|faa|caa|bbb) complaint"
    rf"|f[u*]+c?k+ (?:{_YOU}|off)|screw {_YOU}|go to hell|piece of (?:shit|crap)|hope {_YOU} die"
    rf"|{_YOU}(?:'re| are)?(?: \w+){{0,2}} (?:idiot|moron|asshole|bastard|bitch|imbecile)s?"
)
_NOT_UNDERSTOOD = (
    rf"i(?:'ve| have)? (?:already|just) (?:told {_YOU}|said)|told {_YOU} (?:already|twice)"
    r"|i keep (?:telling|saying|asking)|how many (?:more )?times (?:do|must) i"
    r"|for the (?:third|last|\w+th) time(?=[,:])|not what i (?:asked|said)|in circles"
    rf"|{_YOU}(?:'re| are)? (?:not|aren'?t) (?:listening|helping|understanding)"
    rf"|{_YOU} (?:don'?t|do not) (?:understand|listen|get it)|are {_YOU} (?:even )?listening"
    rf"|(?:did|can) {_YOU} (?:even|not) read|read what i|stop (?:repeating|saying)"
    r"|(?:stupid|useless|dumb) (?:ro|chat)?bot"
)
_SWEARING = r"f[u*]+c?k\w*|f\*+\w+|(?:bull)?sh[i*]t\w*|wtf|ffs|(?:god)?damn\w*|pissed|the hell"
_ANGER = (
    r"ridiculous|unacceptable|useless|pathetic|outrageous|disgrace\w*|disgusting|appalling"
    r"|incompeten\w+|worst|terrible|awful|horrible|furious|livid|angry|frustrat\w+|fed up|sucks?"
    r"|sick (?:of|and tired)|had enough|a joke|kidding me|unbelievable|ugh+|seriously(?=[?!])"
    r"|never (?:again|flying)|wast(?:e of|ing) (?:my )?time|no help|not help(?:ing|ful)"
)
# Each sign's pattern, the most that it adds to a message's score, and what each match adds.
_SIGNS = [(_NOT_UNDERSTOOD, 2, 2), (_SWEARING, 2, 2), (_ANGER, 2, 1)]
_PLEASED = r"thanks?(?! for nothing| to you)|perfect|awesome|yes"


def is_frustrated(texts: Sequence[str]) -> bool:
    """Whether the passenger is losing patience. `texts` are all their messages, oldest first.

    Most people whose flight is cancelled are cross, and a quick answer serves them better than a
    queue. So one cross message is not enough: it has to go on, or be extreme.
    """
    if not texts:
        return False
    if _count(_EXTREME, texts[-1]):
        return True
    *before, last = (_score(texts[at], texts[:at]) for at in range(len(texts))[-_RECENT_MESSAGES:])
    if not before or not last:
        return False
    # An earlier message counts for no more than the last one does.
    return last + sum(min(score, last) for score in before) >= _THRESHOLD


def _score(text: str, earlier: Sequence[str]) -> int:
    """Score one message for anger, shouting and repetition."""
    score = sum(min(cap, points * _count(words, text)) for words, cap, points in _SIGNS)
    if not _count(_PLEASED, text):
        score += _is_shouted(text) + bool(re.search(r"!!|\?!|!\?", text))
    repeats = sum(_says_the_same(text, other) for other in earlier[-_RECENT_MESSAGES:])
    return score + repeats


def _is_shouted(text: str) -> bool:
    # Codes of airports have three letters, and booking references tend to stand alone.
    words = re.findall(r"\b[^\W\d_]{4,}\b", text)
    capitals = sum(map(str.isupper, words))
    return capitals >= 2 and capitals * 2 > len(words)


def _says_the_same(text: str, other: str) -> bool:
    """Whether two messages are nearly the same.

    Short ones do not count, since "later" or "anyone there?" may well be said twice.
    """
    words, others = (re.findall(r"[\w']+", _plain(message)) for message in (text, other))
    return len(words) >= 4 and SequenceMatcher(None, words, others).ratio() >= 0.9


def _count(pattern: str, text: str) -> int:
    return len(re.findall(rf"\b(?:{pattern})\b", _plain(text)))


def _plain(text: str) -> str:
    return " ".join(phrases.lowered(text[:_MAX_READ_LENGTH]).split())
