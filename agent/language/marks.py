"""Finds the times in a message, and swaps each for a numbered mark.

"Move my 6pm flight to Sunday" becomes "move my @1 flight to @0", so that the rules which read
the sentence need know nothing about how times are spelt.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from functools import partial

from agent.language.hours import CLOCK_PHRASES, OLD_TIME, PARTS_OF_DAY, Clock, Span
from agent.language.times import COUNTS, DAY_PHRASES, NOT_A_DAY_TO_FLY, Calendar, Days


class Shift(Enum):
    """A wish that names no time of its own. Each value is the words that express it."""

    SOONEST = (
        r"asap|(?:as )?(?:soon|quickly|early) as (?:possible|you can)|soonest|earliest"
        r"|(?:next|first) (?:available|possible|flight|plane|one out)|right away|immediately"
    )
    EARLIER = r"(?:earlier|sooner)(?! than @)"
    LATER = r"later(?! than @)"


@dataclass(frozen=True)
class Soon:
    """So long from now: "in the next 3 hours", or "in 3 hours"."""

    length: timedelta
    is_limit: bool


@dataclass(frozen=True)
class Unreadable:
    """Seen to be a time, but vague, impossible, or a date with two readings."""


Time = Days | Clock | Span | Shift | Soon | Unreadable

_SOON = (
    r"(?:(?P<limit>(?:with)?in the next|within)|in) "
    rf"(?:(?P<count>\d\d?|an|(?:a )?couple(?: of)?|{'|'.join(COUNTS)}) ?)?"
    r"(?P<unit>hours?|hrs?|minutes|mins?|(?(limit)days|hours))"
)
_SOON_UNITS = {"h": timedelta(hours=1), "m": timedelta(minutes=1), "d": timedelta(days=1)}
# Plainly about time, but not something to put a date or an hour to.
_VAGUE = (
    r"(?:half|quarter) (?:past|to|after) \d\d?(?: ?[ap]m)?|half \d\d?"
    r"|in (?:a few|a couple(?: of)?|the next few|several) (?:days|weeks)"
    r"|in (?:a|the next) few hours|in (?:a|\d|two|three) (?:weeks?|months?|fortnight)"
    r"|(?:a|\d|one|two) weeks? (?:later|from \w+)|(?:the )?week after(?: next)?|next month"
    r"|(?:end|middle|start|beginning) of (?:the |this |next )?(?:week|month)|mid ?week"
    r"|(?:later|early|late) (?:this|in the|next) week"
    r"|christmas|(?<!nor')(?<!nor )easter|thanksgiving|new year'?s"
    r"|(?:dinner|supper|breakfast|tea|bed) ?time|(?<=before )(?:dark|dinner|sunset)"
    r"|in (?:january|february|march|april|may|june|july|august"
    r"|(?:septem|octo|novem|decem)ber)(?! \d)"
)
_HOURS_IN_WORDS = (
    *("one", "two", "three", "four", "five", "six"),
    *("seven", "eight", "nine", "ten", "eleven", "twelve"),
)

_SPELLINGS = [
    (r"[’`]", "'"),
    (r"[–—]", "-"),
    (r"@(?= ?\d)", " at "),
    (r"@|[$£€#]\s?\d[\d,.]*", " "),
    (r"\n", ". "),
    (r"\s+", " "),
    (r"(?<![a-z])([ap])\.m\b\.?", r"\1m"),
    (r"\b(\d\d?)(\d\d) ?([ap]m)\b", r"\1:\2\3"),
    (r"\b(after|before|by|around) ([01]\d|2[0-3])([0-5]\d)\b(?!-)", r"\1 \2:\3"),
    (r"\b(jan|feb|aug|sept?|oct|nov|dec)\.(?= ?\d)", r"\1"),
    (r"\b(?:tom+or+ow?|tmrw?|tmw|tomoz?|2mor+ow?|2moro)\b", "tomorrow"),
    (r"\b(?:tonight|tonite|2nite)'s", "today's"),
    (r"\b(?:tonight|tonite|2nite)\b", "today night"),
    (r"\bon or after\b", "from"),
    (r"\bon or before\b", "by"),
    (r"\bthis am\b", "this morning"),
    (r"(?<=-\d\d)t(?=\d\d:)", " "),
    (r"(?<=\d) (?=(?:nd|rd|th)\b)|\bor not?\b(?= ?(?:[?.!]|$))", ""),
    (r"\bb4\b", "before"),
    (r"\blate (\w+day|tomorrow) (night|evening)\b", r"\1 late \2"),
    *(
        (
            rf"\b(?:(after|before|by|around|half|half past) {word}"
            rf"|{word}(?= (?:[ap]m|o'?clock)))\b",
            rf"\1 {hour}",
        )
        for hour, word in enumerate(_HOURS_IN_WORDS, start=1)
    ),
    (r"  ", " "),
    (r"\b'?till?\b", "until"),
    (r"\b(?:12 ?)?(?:noon|midday)\b", "12pm"),
    (r"\b(?:12 ?)?midnight\b", "12am"),
    (r"(?<=[a-z])-(?=[a-z])", " "),
    (r"\bgood (?:morning|afternoon|evening|night)\b|^ ?(?:morning|evening)[,!] (?=i|my|can)", ""),
    (rf"\b(?:{NOT_A_DAY_TO_FLY})\b", "then"),
    (OLD_TIME, r"\1 to "),
]

MARK = r"@\d+"
# One time, however many marks it takes: "@0 at @1".
MARKS = rf"{MARK}(?: (?:at |on |in the )?{MARK}){{0,3}}"
NOT = r"(?:can'?t|cannot|won'?t|don'?t|doesn'?t|isn'?t|unable|not|no|nothing)"
_FEW_WORDS = r"(?: (?!@)[\w']+){0,5}?"

# A wish that is put backwards, and its plain form.
_PARAPHRASES = [
    (rf"\b{NOT}\b{_FEW_WORDS} wait until {MARKS}", ","),
    (rf"\b{NOT}\b({_FEW_WORDS}) (?:before|until|(?:earlier|sooner) than) @", r"\1 from @"),
    (rf"\b{NOT}\b({_FEW_WORDS}) (?:after|past|later than) @", r"\1 before @"),
    (rf"({MARK}) and @", r"\1 or @"),
    (rf"({MARK}) \(({MARK})\)", r"\1 \2"),
    (rf"({MARK}), ((?:in the|at) @)", r"\1 \2"),
    (rf"\bflight(?:, | \()({MARKS})[,)]", r"flight \1"),
    (rf"({MARKS}) (?:or later|onwards?|at the earliest)", r"from \1"),
    (rf"({MARKS}) (?:or (?:earlier|sooner)|at the latest)", r"by \1"),
]


def mark_times(text: str, calendar: Calendar) -> tuple[str, list[Time]]:
    """Return the text with its times swapped for marks, and the times that the marks number."""
    text = _rewrite(text.lower(), _SPELLINGS)
    times: list[Time] = []

    def mark(read: Callable[[re.Match[str]], Time | None], match: re.Match[str]) -> str:
        times.append(read(match) or Unreadable())
        return f"@{len(times) - 1}"

    def swap(phrase: str, read: Callable[[re.Match[str]], Time | None], text: str) -> str:
        return re.sub(rf"(?<![\w@])(?:{phrase})(?!\w)", partial(mark, read), text)

    text = swap(_VAGUE, lambda _: None, text)
    text = swap(_SOON, _soon, text)
    for phrase, read_day in DAY_PHRASES:
        text = swap(phrase, partial(read_day, calendar), text)
    for phrase, read_clock in CLOCK_PHRASES:
        text = swap(phrase, read_clock, text)
    for phrase, span in PARTS_OF_DAY.items():
        text = swap(phrase, _always(span), text)
    # Before the shifts are marked, because "or later" and "no earlier than" are not shifts.
    text = _rewrite(text, _PARAPHRASES)
    for shift in Shift:
        text = swap(shift.value, _always(shift), text)
    return text, times


def _soon(match: re.Match[str]) -> Soon:
    said = match["count"] or "a"
    count = int(said) if said.isdigit() else COUNTS.get(said, 2 if "couple" in said else 1)
    return Soon(count * _SOON_UNITS[match["unit"][0]], is_limit=bool(match["limit"]))


def _always(time: Time) -> Callable[[re.Match[str]], Time]:
    return lambda _: time


def _rewrite(text: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text
