"""Finds the days, times and numbers in a message, and works out what each could mean.

It errs on the side of finding too much, such as the 3 in "3 hours on hold". The classifier decides
which of them are wishes. The patterns are English, and read another language through its gloss.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from agent.language import glossing
from agent.language.reading import Kind, Mention
from rebooking.core.languages import ENGLISH
from review.checks.parsing import lexicon
from review.checks.parsing.lexicon import MONTHS, NUMBER_WORDS, WEEKDAYS

NUMERIC_DATE_HORIZON = timedelta(days=30)
"""Of 3/4, only the reading that is this near counts."""
NAMED_DATE_HORIZON = timedelta(days=300)
"""Shorter than a year, so that a date just gone is not taken for next year's."""
_FIRST_FLIGHTS_LEAVE = 5


class Span(NamedTuple):
    """A range of hours since midnight. An hour past 24 is early on the next day."""

    start: float
    end: float


@dataclass(frozen=True)
class Calendar:
    """The days that others are counted from. A method returns no days if it has no one answer."""

    today: date
    that_day: date
    """The day last talked about: of the flight that was shown, or else of the booked one."""

    def from_today(self, days: int, count: int = 1) -> list[date]:
        return [self.today + timedelta(days=days + more) for more in range(count)]

    def from_that_day(self, days: int) -> list[date]:
        return [max(self.that_day + timedelta(days=days), self.today)]

    def weekday(self, match: re.Match[str]) -> list[date]:
        ahead = (WEEKDAYS.index(match["weekday"][:3]) - self.today.weekday()) % 7
        return self.from_today(ahead or (7 if match["next"] else 0))

    def weekend(self, match: re.Match[str]) -> list[date]:
        to_saturday = WEEKDAYS.index("sat") - self.today.weekday()
        return self.from_today(to_saturday + (7 if match["next"] and to_saturday <= 1 else 0), 2)

    def named_date(self, match: re.Match[str]) -> list[date]:
        month = match["month"]
        number = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
        return list(self._ahead(number, int(match["day"]), NAMED_DATE_HORIZON))

    def numeric_date(self, match: re.Match[str]) -> list[date]:
        left, right = int(match["left"]), int(match["right"])
        is_ambiguous = left != right and max(left, right) <= len(MONTHS)
        horizon = NUMERIC_DATE_HORIZON if is_ambiguous else NAMED_DATE_HORIZON
        found = self._ahead(left, right, horizon) | self._ahead(right, left, horizon)
        return list(found) if len(found) == 1 else []

    def day_of_month(self, match: re.Match[str]) -> list[date]:
        return [day for day in self.from_today(0, 62) if day.day == int(match["day"])][:1]

    def _ahead(self, month: int, day: int, horizon: timedelta) -> set[date]:
        dates = set()
        for year in (self.today.year, self.today.year + 1):
            with suppress(ValueError):
                dates.add(date(year, month, day))
        return {found for found in dates if timedelta(0) <= found - self.today <= horizon}


@dataclass(frozen=True)
class Time:
    """Everything that a mention could mean. "11" is an hour, a flight and a position."""

    days: Callable[[Calendar], list[date]] | None = None
    part: Span | None = None
    hours: tuple[float, ...] = ()
    """With no am or pm there are two, the likelier first."""
    is_the_same_hour: bool = False
    period: timedelta | None = None
    number: int | None = None
    position: int | None = None
    """An index into what was shown, so -1 is the last."""


def find(text: str, language: str = ENGLISH) -> list[Mention]:
    """Return the mentions in a text, in order."""
    if language == ENGLISH:
        return _in_english(text)
    gloss, found = glossing.of(text, language), []
    mentions = _in_english(gloss.text)
    names_a_late_part = any(one.value.part and one.value.part.start >= 12 for one in mentions)
    for mention in mentions:
        time, (start, end) = mention.value, gloss.source_of(mention.start, mention.end)
        if re.fullmatch(r"(?:[1-9]|1[01])h\d\d", gloss.text[mention.start : mention.end]):
            time = _on_either_clock(time, names_a_late_part=names_a_late_part)
        found.append(Mention(start, end, mention.kind, time))
    return found


def _on_either_clock(time: Time, *, names_a_late_part: bool) -> Time:
    """Read "8h" as 8:00, but allow for those who write "ce soir à 8h", or "3 Uhr" for 15:00."""
    (hour,) = time.hours
    if hour < _FIRST_FLIGHTS_LEAVE:
        return replace(time, hours=(hour + 12, hour))
    return replace(time, hours=(hour, hour + 12)) if names_a_late_part else time


def _in_english(text: str) -> list[Mention]:
    found: list[Mention] = []
    lowered = text.encode("ascii", "replace").decode().lower()  # Of the same length.
    for kind, pattern, read in _PATTERNS:
        for match in pattern.finditer(lowered):
            start, end = match.span()
            found.append(Mention(start, end, kind, read(match)))
            lowered = lowered[:start] + "~" * (end - start) + lowered[end:]
    return sorted(found, key=lambda mention: mention.start)


_NIGHT = Span(17, 27)
_PARTS_OF_DAY = {
    r"first thing(?: in the morning)?|early (?:in the )?(?:morning|am)s?|dawn|sun(?:rise|up)": Span(
        3, 9
    ),
    r"(?:late|mid)[ -]?morning": Span(9, 12),
    r"early afternoon": Span(12, 15),
    r"(?:late|mid)[ -]?afternoon": Span(14, 18),
    r"early evening|(?:dinner|supper|tea) ?(?:time)?|dark|sun(?:set|down)": Span(17, 20),
    r"late (?:at )?(?:evening|night)s?|red[ -]?eyes?|overnights?": Span(20, 27),
    r"mornings?|morn|(?<!\bi )a\.?m\.?|breakfast": Span(3, 12),
    r"(?<=after )lunch": Span(11, 13),
    r"lunch ?(?:time)?|middle of the day": Span(11, 14),
    r"afternoons?|aft|arvo": Span(12, 18),
    r"evenings?|eve|night(?:s|time)?|nite": _NIGHT,
    r"(?:(?<=after )|(?<=before ))(?:work|school)": Span(9, 17),
    r"p\.?m\.?|late": Span(12, 27),
    r"early": Span(3, 10),
    r"day ?(?:time|light)": Span(7, 18),
}
_POSITIONS = {
    "first|1st|top|former|earlier|earliest": 0,
    "second|2nd|middle": 1,
    "third|3rd": 2,
    "last|final|bottom|latter|later|latest": -1,
}
_WEEKDAY = rf"(?:{lexicon.WEEKDAY}|sat|sun)"
_MONTH = rf"(?P<month>{lexicon.MONTH})\.?"
_LEAD = rf"(?:{_WEEKDAY},? )?(?:the )?"  # In "Monday the 11th", the date is the more exact.
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?![:.]\d| ?[ap]m\b)"
_COUNT = rf"(?P<count>\d\d?|an?|(?:a )?(?:couple|few)(?: of)?|{'|'.join(NUMBER_WORDS)})"
_HOUR = rf"(?P<half>half (?:past )?)?(?P<hour>[012]?\d|{'|'.join(NUMBER_WORDS)})"
_MINUTE = r"(?:[:.h]?(?P<minute>[0-5]\d)|[ -](?P<spelt>fifteen|thirty|forty[ -]five))"
_SPELT_MINUTES = {"fifte": 15, "thirt": 30, "forty": 45}
_AM_OR_PM = r"(?: ?(?P<half_of_day>[ap])\.?m\.?|(?<=\d)(?P<letter>[ap]))"
_BEFORE_A_PART = r"(?= (?:morning|aft|arvo|evening|night))"
_AFTER_ON_THE = "|".join(
    f"(?<={word} the )" for word in ("on", "for", "by", "to", "until", "till", "after", "before")
)
_A_CARD = "(?:one|option|choice|card|flight)"

Days = Callable[[Calendar, re.Match[str]], list[date]]
Reader = Callable[[re.Match[str]], Time]


def _count(word: str) -> int:
    if word in NUMBER_WORDS:
        return NUMBER_WORDS.index(word) + 1
    return int(word) if word.isdigit() else 1 if word in ("a", "an") else 3


def _days(read: Days, part: Span | None = None) -> Reader:
    return lambda match: Time(days=lambda calendar: read(calendar, match), part=part)


def _from_today(days: int, part: Span | None = None) -> Reader:
    return _days(lambda calendar, _: calendar.from_today(days), part)


def _from_that_day(direction: int) -> Reader:
    def read(calendar: Calendar, match: re.Match[str]) -> list[date]:
        return calendar.from_that_day(direction * _count(match.groupdict().get("count") or "1"))

    return _days(read)


def _clock(match: re.Match[str]) -> Time:
    said = match.groupdict()
    hour, half_of_day = _count(said["hour"]), said.get("half_of_day") or said.get("letter")
    spelt = _SPELT_MINUTES.get((said.get("spelt") or "")[:5], 30 if said["half"] else 0)
    fraction = int(said.get("minute") or spelt) / 60
    am, pm = hour % 12 + fraction, hour % 12 + 12 + fraction
    hours: tuple[float, ...] = (am, pm) if 6 < hour < 12 else (pm, am)
    if hour > 12 or (not half_of_day and re.match(r"0|\d+h", match[0])):
        hours = (hour + fraction,)
    elif half_of_day:
        hours = (am,) if half_of_day == "a" else (pm,)
    # Midnight itself is the end of the day named, not its start.
    return Time(hours=tuple(hour or 24 for hour in hours if hour <= 24))


def _clock_less_minutes(match: re.Match[str]) -> Time:
    return Time(hours=tuple(hour - int(match["less"]) / 60 for hour in _clock(match).hours))


def _hours_of_the_day(match: re.Match[str]) -> Time:
    return Time(part=Span(int(match["start"]), int(match["end"])))


def _number(match: re.Match[str]) -> Time:
    number = _count(match[0])
    as_a_clock = re.fullmatch(f"{_HOUR}{_MINUTE}?", match[0])
    hours = _clock(as_a_clock).hours if as_a_clock else ()
    return Time(hours=hours, number=number, position=number - 1 if 0 < number <= 3 else None)


def _day_or_card(match: re.Match[str]) -> Time:
    return replace(_days(Calendar.day_of_month)(match), position=int(match["day"]) - 1)


def _period(match: re.Match[str]) -> Time:
    unit = timedelta(hours=1) if match["unit"].startswith("h") else timedelta(minutes=1)
    return Time(period=_count(match["count"] or "1") * unit)


def _always(time: Time, match: re.Match[str]) -> Time:
    return time


# Earlier rows win, so a phrase comes before any that it contains.
_PHRASES: list[tuple[Kind, str, Reader]] = [
    # Only a gloss has these four.
    (Kind.DAY, rf"{_LEAD}{_DAY} of month (?P<month>\d\d?)", _days(Calendar.named_date)),
    (Kind.DAY, rf"{_LEAD}(?P<day>\d\d?) of the month", _days(Calendar.day_of_month)),
    (Kind.CLOCK, rf"{_HOUR} less (?P<less>\d\d?){_AM_OR_PM}?", _clock_less_minutes),
    (Kind.PART_OF_DAY, r"from(?P<start>\d\d?)to(?P<end>\d\d?)", _hours_of_the_day),
    (Kind.DAY, rf"{_LEAD}20\d\d-(?P<month>\d\d)-(?P<day>\d\d)", _days(Calendar.named_date)),
    (Kind.DAY, rf"{_LEAD}{_MONTH} ?(?:the )?{_DAY}(?:,? 20\d\d)?", _days(Calendar.named_date)),
    (Kind.DAY, rf"{_LEAD}{_DAY} ?(?:of )?{_MONTH}(?: 20\d\d)?", _days(Calendar.named_date)),
    (Kind.DAY, rf"{_LEAD}(?P<left>\d\d?)/(?P<right>\d\d?)(?:/\d+)?", _days(Calendar.numeric_date)),
    (
        Kind.DAY,
        rf"(?:{_WEEKDAY},? (?:the )?|(?![123]\D))(?P<day>\d\d?)(?:st|nd|rd|th)",
        _days(Calendar.day_of_month),
    ),
    (Kind.NUMBER, rf"(?:{_AFTER_ON_THE})(?P<day>[123])(?:st|nd|rd)(?! {_A_CARD})", _day_or_card),
    (Kind.DAY, r"day after (?:tomorrow|tmrw?)", _from_today(2)),
    (Kind.DAY, rf"tomorrows?|{lexicon.SHORT_TOMORROW}|tmw|tomo|2mo?r+o?w?", _from_today(1)),
    (Kind.DAY, r"tonight|tonite|2nite|2night", _from_today(0, _NIGHT)),
    (Kind.DAY, rf"today|2day|this{_BEFORE_A_PART}", _from_today(0)),
    (Kind.DAY, rf"(?P<next>next )?(?P<weekday>{_WEEKDAY})s?", _days(Calendar.weekday)),
    (Kind.DAY, r"(?P<next>next )?(?:weekends?|wknd)", _days(Calendar.weekend)),
    (Kind.DAY, r"next week", _days(lambda on, _: on.from_today(7 - on.today.weekday(), 7))),
    (Kind.DAY, rf"(?:{_COUNT} )?days? (?:later|after)(?! ~)", _from_that_day(1)),
    (Kind.DAY, rf"(?:{_COUNT} )?days? (?:earlier|early|sooner|before)(?! ~)", _from_that_day(-1)),
    (Kind.DAY, rf"(?:next|following)(?: day|{_BEFORE_A_PART})", _from_that_day(1)),
    (Kind.DAY, rf"(?:same|that)(?:[ -]day|{_BEFORE_A_PART})", _from_that_day(0)),
    (
        Kind.DAY,
        rf"(?<=in ){_COUNT} days",
        _days(lambda calendar, match: calendar.from_today(_count(match["count"]))),
    ),
    (Kind.DAY, r"next month|(?:end|middle) of the (?:week|month)", _days(lambda *_: [])),
    (Kind.PERIOD, rf"(?:{_COUNT} ?)?(?P<unit>hours?|hrs?|minutes|mins?)", _period),
    (Kind.CLOCK, rf"{_HOUR}{_MINUTE}?{_AM_OR_PM}", _clock),
    (Kind.CLOCK, rf"(?=\w+[:.h]\d|half|\w+[ -](?:fift|thirt|fort)){_HOUR}{_MINUTE}?", _clock),
    (Kind.CLOCK, rf"{_HOUR}{_MINUTE}?(?:[ -]?ish| ?o'? ?clock|h)", _clock),
    (Kind.CLOCK, r"(?:12 ?)?(?:noon|mid-?day)(?:[ -]?ish)?", partial(_always, Time(hours=(12,)))),
    (Kind.CLOCK, r"same time", partial(_always, Time(is_the_same_hour=True))),
    (Kind.CLOCK, r"(?:12 ?)?midnight", partial(_always, Time(hours=(24,)))),
    *(
        (Kind.PART_OF_DAY, words, partial(_always, Time(part=span)))
        for words, span in _PARTS_OF_DAY.items()
    ),
    *(
        (Kind.POSITION, words, partial(_always, Time(position=index)))
        for words, index in _POSITIONS.items()
    ),
    (Kind.NUMBER, rf"\d{{1,4}}|{'|'.join(NUMBER_WORDS)}", _number),
    (Kind.NUMBER, r"[a-z][a-z\d](?P<number>\d{2,4})", lambda at: Time(number=int(at["number"]))),
]
_PATTERNS = [
    (kind, re.compile(rf"(?<![\w$])(?<!\d[.,:])(?:{phrase})(?!\w|[.,:]\d)"), read)
    for kind, phrase, read in _PHRASES
]
