"""The ways to name a time of day."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple


class Span(NamedTuple):
    """Hours since midnight. Past 24 is the small hours of the next day."""

    start: float
    end: float


@dataclass(frozen=True)
class Clock:
    """A time or a range of times. With no am or pm it has two readings, the likelier first."""

    readings: tuple[Span, ...]


PARTS_OF_DAY = {
    r"first thing(?: in the morning)?|early (?:in the )?(?:morning|am)": Span(4, 9),
    r"(?:late|mid) ?morning": Span(9, 12),
    r"early afternoon": Span(12, 15),
    r"late afternoon": Span(15, 18),
    r"early evening": Span(17, 20),
    r"late (?:evening|night)|red ?eye": Span(20, 27),
    r"mornings?|(?<=the )am|(?<=@\d )am": Span(4, 12),
    r"lunch ?(?:time)?": Span(11, 14),
    r"afternoons?": Span(12, 18),
    r"evenings?": Span(17, 24),
    r"(?<!the )(?<!\ba )(?<!all )(?<!one )night": Span(18, 27),
    r"(?<=the )pm|(?<=@\d )pm": Span(12, 24),
}


def _hours(time: str) -> list[float]:
    """What "9", "9:30pm" or "21:30" can mean, the likelier first."""
    hour, minute = (int(digits) for digits in [*re.findall(r"\d+", time), "0"][:2])
    if hour > 24 or minute > 59:
        return []
    morning = hour % 12 + minute / 60
    # Midnight itself is the end of the day named, not its start.
    if hour > 12 or (time.startswith("0") and not time.endswith("m")):
        return [(hour + minute / 60) or 24]
    if time.endswith("am"):
        return [morning or 24]
    if time == "12":
        return [12, 24]
    if time.endswith("pm") or hour == 12:
        return [morning + 12]
    return [morning, morning + 12] if hour >= 7 else [morning + 12, morning]


def _point(match: re.Match[str]) -> Clock | None:
    readings = tuple(Span(hour, hour) for hour in _hours(match["time"]))
    return Clock(readings) if readings else None


def _range(match: re.Match[str]) -> Clock | None:
    pairs = product(_hours(match["start"]), _hours(match["end"]))
    spans = [Span(start % 24, start % 24 + (end - start) % 24) for start, end in pairs]
    # Of "7 to 9pm", the reading that lasts two hours is meant, not the one that lasts fourteen.
    readings = tuple(span for span in spans if span.end - span.start < 12) or tuple(spans)
    return Clock(readings) if readings else None


_TIME = r"\d\d?(?:[:.]\d\d)?(?: ?[ap]m)?"
_PLAIN_TIME = r"\d\d?(?:(?:[:.]\d\d)? ?[ap]m|:\d\d)"
_NOT_AN_AMOUNT = (
    r"(?![.,:/]?\d| ?%| (?:h|hours?|hrs?|min\w*|days?|nights?|weeks?|months?|years?|people|of"
    r"|passengers?|adults?|kids?|children|seats?|tickets?|bags?|stops?|flights|calls|times|tries"
    r"|attempts|delays|cancell?ations?|cancell?ed|dollars?|bucks|euros?|pounds?|miles)\b)"
)
# A bare number is a time only after one of these words.
_AFTER_PREPOSITION = "|".join(
    rf"(?<=\b{word} )"
    for word in ("after", "before", "by", "around", "about", "at", "until", "than", "past")
)

# "Move me from 5am to 7am" names the flight to leave and the flight to take, and is no range.
OLD_TIME = (
    r"\b((?:mov|chang|switch|swap|push|bump)\w*(?: [a-z']+){0,4}?) "
    rf"(?:from )?(?:the )?{_TIME} to (?=(?:the )?{_PLAIN_TIME})"
)

ClockReader = Callable[[re.Match[str]], Clock | None]

CLOCK_PHRASES: list[tuple[str, ClockReader]] = [
    (rf"between (?P<start>{_TIME}) ?(?:and|to|-) ?(?P<end>{_TIME}){_NOT_AN_AMOUNT}", _range),
    (rf"(?:from )?(?P<start>{_TIME}) ?- ?(?P<end>{_PLAIN_TIME})", _range),
    (rf"(?:from )?(?P<start>{_TIME}) (?:until|through) (?P<end>{_PLAIN_TIME})", _range),
    (rf"(?:from )?(?P<start>{_TIME}) to (?P<end>{_PLAIN_TIME})", _range),
    (rf"(?P<time>{_PLAIN_TIME})", _point),
    (rf"(?P<time>{_TIME}) ?(?:o'?clock|ish)", _point),
    (rf"(?:{_AFTER_PREPOSITION})(?P<time>{_TIME}){_NOT_AN_AMOUNT}", _point),
]
