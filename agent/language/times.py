"""Finds the days and times in a message, and replaces each with a numbered placeholder.

"Move my 6pm flight to Sunday" becomes "move my @1 flight to @0". So `windows`, which reads the
sentence, need not know how times are spelt. The entry point is `replace_times`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from enum import Enum
from functools import partial
from itertools import product
from typing import NamedTuple

from review.checks.parsing import lexicon
from review.checks.parsing.lexicon import MONTHS, NUMBER_WORDS, WEEKDAYS

# Days


_COUNTS = {"a": 1} | {word: count for count, word in enumerate(NUMBER_WORDS[:5], start=1)}
NUMERIC_DATE_HORIZON = timedelta(days=30)
# Shorter than a year, so that a date just gone is not taken for next year's.
NAMED_DATE_HORIZON = timedelta(days=300)


@dataclass(frozen=True)
class Days:
    """One day, or `count` days in a row."""

    first: date
    count: int = 1
    # True if the day was only inferred from the booking. Once it is over, the next day is used.
    movable: bool = False


@dataclass(frozen=True)
class Calendar:
    """Resolves a matched phrase to days.

    A method returns None unless exactly one future reading exists.
    """

    today: date
    booked: date

    def from_today(self, days: int, count: int = 1) -> Days:
        return Days(self.today + timedelta(days=days), count)

    def from_booked(self, days: int) -> Days:
        return Days(self.booked + timedelta(days=days))

    def first_chance(self, days_after_booked: int) -> Days:
        """Return the day so long after the booked one, or today if that has passed."""
        return Days(max(self.from_booked(days_after_booked).first, self.today), movable=True)

    def weekday(self, match: re.Match[str]) -> Days:
        ahead = (WEEKDAYS.index(match["weekday"][:3]) - self.today.weekday()) % 7
        return self.from_today(ahead or (7 if match["next"] else 0))

    def weekend(self, match: re.Match[str]) -> Days:
        to_saturday = WEEKDAYS.index("sat") - self.today.weekday()
        skip_this_one = match["next"] and to_saturday <= 1
        return self.from_today(to_saturday + (7 if skip_this_one else 0), count=2)

    def named_date(self, match: re.Match[str]) -> Days | None:
        month = MONTHS.index(match["month"][:3]) + 1
        return _only(self._ahead(match["year"], month, int(match["day"]), NAMED_DATE_HORIZON))

    def iso_date(self, match: re.Match[str]) -> Days | None:
        month, day = int(match["month"]), int(match["day"])
        return _only(self._ahead(match["year"], month, day, NAMED_DATE_HORIZON))

    def numeric_date(self, match: re.Match[str]) -> Days | None:
        left, right = int(match["left"]), int(match["right"])
        ambiguous = left != right and max(left, right) <= len(MONTHS)
        horizon = NUMERIC_DATE_HORIZON if ambiguous else NAMED_DATE_HORIZON
        month_first = self._ahead(match["year"], left, right, horizon)
        day_first = self._ahead(match["year"], right, left, horizon)
        return _only(month_first | day_first)

    def named_dates(self, match: re.Match[str]) -> Days | None:
        """Resolve a range such as "Feb 9-11" to its days that are still ahead."""
        month = MONTHS.index(match["month"][:3]) + 1
        last = _only(self._ahead(None, month, int(match["last"]), NAMED_DATE_HORIZON))
        return self._up_to(last, int(match["day"]))

    def days_of_month(self, match: re.Match[str]) -> Days | None:
        return self._up_to(self._next(int(match["last"])), int(match["day"]))

    def day_of_month(self, match: re.Match[str]) -> Days | None:
        return self._next(int(match["day"]))

    def _next(self, day: int) -> Days | None:
        coming = (self.from_today(ahead) for ahead in range(62))
        return next((days for days in coming if days.first.day == day), None)

    def _up_to(self, last: Days | None, first_day: int) -> Days | None:
        if last is None or not 0 < first_day <= last.first.day:
            return None
        first = max(last.first.replace(day=first_day), self.today)
        return Days(first, (last.first - first).days + 1)

    def _ahead(self, year: str | None, month: int, day: int, horizon: timedelta) -> set[date]:
        years = [2000 + int(year[-2:])] if year else [self.today.year, self.today.year + 1]
        dates = set()
        for candidate in years:
            with suppress(ValueError):
                dates.add(date(candidate, month, day))
        return {found for found in dates if timedelta(0) <= found - self.today <= horizon}


def _only(dates: set[date]) -> Days | None:
    return Days(min(dates)) if len(dates) == 1 else None


def _count(match: re.Match[str]) -> int:
    return _COUNTS.get(match["count"]) or int(match["count"])


_WEEKDAY = (
    rf"(?:{lexicon.WEEKDAY}"
    r"|(?<!\bi )(?<!we )(?<!ve )(?<!just )sat(?! (?:on|in|at the|here|there|for|around)\b)"
    r"|(?<!the )sun(?! (?:valley|country)))"
)
_MONTH = rf"(?!may (?:be|have|need|i)\b)(?P<month>{lexicon.MONTH})"
# In "Monday the 11th" the date is the more exact, so it swallows the weekday.
_LEAD = rf"(?:{_WEEKDAY},? )?(?:the )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?!:\d| ?[ap]m\b)"
_TO_LAST = (
    r" ?(?:-|to|through|thru|or) ?(?:the )?(?P<last>\d\d?)(?:st|nd|rd|th)?(?![:/]\d| ?[ap]m\b)"
)
_YEAR = r"(?:,? (?P<year>20[2-9]\d))?"
_COUNT = rf"(?P<count>\d\d?|{'|'.join(_COUNTS)})"
_NOT_A_RANK = (
    r"(?! (?:one|option|choice|time|leg|class|cancel\w*|delay|row|day|bag|person|passenger"
    r"|flight|attempt|try|birthday|anniversary|floor|hour|available)\b)"
)
_NOT_A_FRACTION = r"(?! (?:of|hours?|hrs?|days?|an?)\b)"
_DAY_OR_PART = r"(?: day|(?= (?:morning|afternoon|evening|night)))"

_NOT_A_DAY_TO_FLY = (
    rf"24/7|yesterday(?: \w+ing| afternoon)?|last (?:night|evening|week(?:end)?|{_WEEKDAY})"
)

DayReader = Callable[[Calendar, re.Match[str]], Days | None]

# Earlier rows win, so the longer phrase comes before any that it contains.
_DAY_PHRASES: list[tuple[str, DayReader]] = [
    (_LEAD + r"(?P<year>20\d\d)-(?P<month>\d\d)-(?P<day>\d\d)", Calendar.iso_date),
    (rf"{_MONTH} ?{_DAY}{_TO_LAST}", Calendar.named_dates),
    (rf"(?:the )?(?<![:.]){_DAY}{_TO_LAST} (?:of )?{_MONTH}", Calendar.named_dates),
    (rf"{_LEAD}{_MONTH} ?(?:the )?{_DAY}{_YEAR}", Calendar.named_date),
    (rf"{_LEAD}(?<![:.])(?<!flight ){_DAY} ?(?:of )?{_MONTH}{_YEAR}", Calendar.named_date),
    (rf"the (?P<day>\d\d?)(?:st|nd|rd|th)?(?= ?-){_TO_LAST}", Calendar.days_of_month),
    # With a dot, only what cannot be a time of day: "on 2.24", but not "on 2.24 pm".
    (
        r"(?<=\bon )(?P<left>\d\d?)\.(?P<right>\d\d?)(?P<year>)(?! ?[ap]m| fl)",
        Calendar.numeric_date,
    ),
    (
        _LEAD + r"(?P<left>\d\d?)/(?P<right>\d\d?)(?:/(?P<year>(?:20)?\d\d))?" + _NOT_A_FRACTION,
        Calendar.numeric_date,
    ),
    (
        rf"(?:{_WEEKDAY},? (?:the )?|the |(?<=on )|(?<=\d\w\w or ))"
        rf"(?P<day>\d\d?)(?:st|nd|rd|th){_NOT_A_RANK}",
        Calendar.day_of_month,
    ),
    (r"(?:the )?day after tomorrow", lambda calendar, _: calendar.from_today(2)),
    (r"tomorrow", lambda calendar, _: calendar.from_today(1)),
    (r"today|this(?= (?:morning|afternoon|evening))", lambda calendar, _: calendar.from_today(0)),
    (rf"(?:this |(?P<next>next ))?(?P<weekday>{_WEEKDAY})", Calendar.weekday),
    (r"(?:this |the |(?P<next>next ))weekend", Calendar.weekend),
    (r"next week", lambda calendar, _: calendar.from_today(7 - calendar.today.weekday(), count=7)),
    (rf"in {_COUNT} days?", lambda calendar, match: calendar.from_today(_count(match))),
    (rf"{_COUNT} days? later", lambda calendar, match: calendar.from_booked(_count(match))),
    (
        rf"{_COUNT} days? (?:earl(?:y|ier)|sooner)",
        lambda calendar, match: calendar.from_booked(-_count(match)),
    ),
    (r"the day before", lambda calendar, _: calendar.from_booked(-1)),
    (
        rf"the day after|(?:the )?(?:next|following){_DAY_OR_PART}",
        lambda calendar, _: calendar.first_chance(1),
    ),
    (rf"(?:the )?same{_DAY_OR_PART}", lambda calendar, _: calendar.first_chance(0)),
]


# Times of day


class Span(NamedTuple):
    """A range of hours since midnight. An hour past 24 is early on the next day."""

    start: float
    end: float


@dataclass(frozen=True)
class Clock:
    """A time or a range of times. With no am or pm it has two readings, the likelier first."""

    readings: tuple[Span, ...]


_PARTS_OF_DAY = {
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
    """Return the hours that "9", "9:30pm" or "21:30" can mean, the likelier first."""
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
_OLD_TIME = (
    r"\b((?:mov|chang|switch|swap|push|bump)\w*(?: [a-z']+){0,4}?) "
    rf"(?:from )?(?:the )?{_TIME} to (?=(?:the )?{_PLAIN_TIME})"
)

ClockReader = Callable[[re.Match[str]], Clock | None]

_CLOCK_PHRASES: list[tuple[str, ClockReader]] = [
    (rf"between (?P<start>{_TIME}) ?(?:and|to|-) ?(?P<end>{_TIME}){_NOT_AN_AMOUNT}", _range),
    (rf"(?:from )?(?P<start>{_TIME}) ?- ?(?P<end>{_PLAIN_TIME})", _range),
    (rf"(?:from )?(?P<start>{_TIME}) (?:until|through) (?P<end>{_PLAIN_TIME})", _range),
    (rf"(?:from )?(?P<start>{_TIME}) to (?P<end>{_PLAIN_TIME})", _range),
    (rf"(?P<time>{_PLAIN_TIME})", _point),
    (rf"(?P<time>{_TIME}) ?(?:o'?clock|ish)", _point),
    (rf"(?:{_AFTER_PREPOSITION})(?P<time>{_TIME}){_NOT_AN_AMOUNT}", _point),
]


# Replacing every time in a message


class Shift(Enum):
    """A preference that names no time, such as "later". Each value is the pattern for it."""

    SOONEST = (
        r"asap|(?:as )?(?:soon|quickly|early) as (?:possible|you can)|soonest|earliest"
        r"|(?:next|first) (?:available|possible|flight|plane|one out)|right away|immediately"
    )
    EARLIER = r"(?:earlier|sooner)(?! than @)"
    LATER = r"later(?! than @)"


@dataclass(frozen=True)
class Soon:
    """A length of time from now: "in 3 hours" or, as a limit, "in the next 3 hours"."""

    length: timedelta
    is_limit: bool


@dataclass(frozen=True)
class Unreadable:
    """A time that is vague or impossible, or a date with two readings."""


Time = Days | Clock | Span | Shift | Soon | Unreadable

_SOON = (
    r"(?:(?P<limit>(?:with)?in the next|within)|in) "
    rf"(?:(?P<count>\d\d?|an|(?:a )?couple(?: of)?|{'|'.join(_COUNTS)}) ?)?"
    r"(?P<unit>hours?|hrs?|minutes|mins?|(?(limit)days|hours))"
)
_SOON_UNITS = {"h": timedelta(hours=1), "m": timedelta(minutes=1), "d": timedelta(days=1)}
# Phrases that are about time, but cannot be given a date or an hour.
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
    (rf"\b(?:{lexicon.SHORT_TOMORROW}|tom+or+ow?|tmw|tomo|2mor+ow?|2moro)\b", "tomorrow"),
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
        for hour, word in enumerate(NUMBER_WORDS, start=1)
    ),
    (r"  ", " "),
    (r"\b'?till?\b", "until"),
    (r"\b(?:12 ?)?(?:noon|midday)\b", "12pm"),
    (r"\b(?:12 ?)?midnight\b", "12am"),
    (r"(?<=[a-z])-(?=[a-z])", " "),
    (r"\bgood (?:morning|afternoon|evening|night)\b|^ ?(?:morning|evening)[,!] (?=i|my|can)", ""),
    (rf"\b(?:{_NOT_A_DAY_TO_FLY})\b", "then"),
    (_OLD_TIME, r"\1 to "),
]

PLACEHOLDER = r"@\d+"
# One time made of several placeholders, such as "@0 at @1".
PLACEHOLDERS = rf"{PLACEHOLDER}(?: (?:at |on |in the )?{PLACEHOLDER}){{0,3}}"
NOT = rf"(?:{lexicon.CONTRACTED_NEGATION}|{lexicon.NEGATION})"
_FEW_WORDS = r"(?: (?!@)[\w']+){0,5}?"

# Rewrites of indirect requests into plain ones: "not before 6" becomes "from 6".
_PARAPHRASES = [
    (rf"\b{NOT}\b{_FEW_WORDS} wait until {PLACEHOLDERS}", ","),
    (rf"\b{NOT}\b({_FEW_WORDS}) (?:before|until|(?:earlier|sooner) than) @", r"\1 from @"),
    (rf"\b{NOT}\b({_FEW_WORDS}) (?:after|past|later than) @", r"\1 before @"),
    (rf"({PLACEHOLDER}) and @", r"\1 or @"),
    (rf"({PLACEHOLDER}) \(({PLACEHOLDER})\)", r"\1 \2"),
    (rf"({PLACEHOLDER}), ((?:in the|at) @)", r"\1 \2"),
    (rf"\bflight(?:, | \()({PLACEHOLDERS})[,)]", r"flight \1"),
    (rf"({PLACEHOLDERS}) (?:or later|onwards?|at the earliest)", r"from \1"),
    (rf"({PLACEHOLDERS}) (?:or (?:earlier|sooner)|at the latest)", r"by \1"),
]


def replace_times(text: str, calendar: Calendar) -> tuple[str, list[Time]]:
    """Return the text with placeholders for its times, and the times in the placeholders' order."""
    text = _rewrite(text.lower(), _SPELLINGS)
    times: list[Time] = []

    def placeholder(read: Callable[[re.Match[str]], Time | None], match: re.Match[str]) -> str:
        times.append(read(match) or Unreadable())
        return f"@{len(times) - 1}"

    def swap(phrase: str, read: Callable[[re.Match[str]], Time | None], text: str) -> str:
        return re.sub(rf"(?<![\w@])(?:{phrase})(?!\w)", partial(placeholder, read), text)

    text = swap(_VAGUE, lambda _: None, text)
    text = swap(_SOON, _soon, text)
    for phrase, read_day in _DAY_PHRASES:
        text = swap(phrase, partial(read_day, calendar), text)
    for phrase, read_clock in _CLOCK_PHRASES:
        text = swap(phrase, read_clock, text)
    for phrase, span in _PARTS_OF_DAY.items():
        text = swap(phrase, _always(span), text)
    # This comes before the shifts, because "or later" and "no earlier than" are not shifts.
    text = _rewrite(text, _PARAPHRASES)
    for shift in Shift:
        text = swap(shift.value, _always(shift), text)
    return text, times


def _soon(match: re.Match[str]) -> Soon:
    said = match["count"] or "a"
    count = int(said) if said.isdigit() else _COUNTS.get(said, 2 if "couple" in said else 1)
    return Soon(count * _SOON_UNITS[match["unit"][0]], is_limit=bool(match["limit"]))


def _always(time: Time) -> Callable[[re.Match[str]], Time]:
    return lambda _: time


def _rewrite(text: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text
