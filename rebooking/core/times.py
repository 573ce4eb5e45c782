"""Formatting times, and parsing and formatting durations.

`day`, `clock` and `moment` take a time that is already in the right zone. Like `spoken_duration`,
they return a `Phrase`, which follows the conventions of a passenger's language and region.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from babel import Locale
from babel.dates import format_date, format_skeleton, format_time
from babel.units import format_unit

from rebooking.core import languages
from rebooking.core.errors import Invalid
from rebooking.core.phrases import Phrase, joined, local, phrase

HOURS_AND_MINUTES = phrase("{hours} h {minutes} min")

_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_PART = r"(\d{1,9}) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
_SPOKEN = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))
_WRITTEN_CLOCK = re.compile("([0-9]{1,2}):([0-5][0-9])\N{NO-BREAK SPACE}([ap])m")


def day(at: date) -> Phrase:
    """Format a date like "Mon 8 Feb"."""
    return _date(f"{at:%a} {at.day} {at:%b}", at, "MMMEd")


def day_and_year(at: date) -> Phrase:
    """Format a date like "Mon 8 Feb 2027"."""
    return _date(f"{day(at)} {at.year}", at, "yMMMEd")


def short_day(at: date) -> Phrase:
    """Format a date like "8 Feb"."""
    return _date(f"{at.day} {at:%b}", at, "MMMd")


def full_date(at: date) -> Phrase:
    """Format a date like "8 February 2027"."""
    english = f"{at.day} {at:%B} {at.year}"
    return _in_other_languages(english, lambda locale: format_date(at, "long", locale))


def clock(at: datetime | time) -> Phrase:
    """Format a time like "7:05 am". Where people count 24 hours, even in English, it is "07:05"."""
    hour, minute = at.hour, at.minute
    english = f"{hour % 12 or 12}:{minute:02}\N{NO-BREAK SPACE}{'am' if hour < 12 else 'pm'}"

    def translate() -> str:
        written = _local_clock(hour, minute, languages.locale())
        return english if languages.is_english() and written[-1].isalpha() else written

    return Phrase(english, translate)


def reclocked(text: str) -> str:
    """Write the times in a stored English text on the active region's clock."""
    return _WRITTEN_CLOCK.sub(
        lambda at: local(clock(time(int(at[1]) % 12 + (12 if at[3] == "p" else 0), int(at[2])))),
        text,
    )


def moment(at: datetime) -> Phrase:
    """Format a time like "Mon 8 Feb, 7:05 am EST"."""
    zone = at.tzname()
    return Phrase("{}, {} {}" if zone else "{}, {}").format(day(at), clock(at), zone)


def _date(english: str, at: date, skeleton: str) -> Phrase:
    return _in_other_languages(
        english, lambda locale: _local_date(at.year, at.month, at.day, skeleton, locale)
    )


def _in_other_languages(english: str, write: Callable[[Locale], str]) -> Phrase:
    return Phrase(english, lambda: english if languages.is_english() else write(languages.locale()))


# Babel is slow, and a storm's notices name the same few days and times.


@lru_cache(maxsize=1_024)
def _local_date(year: int, month: int, number: int, skeleton: str, locale: Locale) -> str:
    return format_skeleton(skeleton, date(year, month, number), locale=locale)


@lru_cache(maxsize=8_192)
def _local_clock(hour: int, minute: int, locale: Locale) -> str:
    written = format_time(time(hour, minute), "short", locale=locale)
    return "\N{NO-BREAK SPACE}".join(written.split())


def parse_duration(text: str) -> timedelta:
    """Parse 90s, 10m, 1h30m or "2 days". The only number allowed without a unit is 0."""
    text = text.strip().lower()
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,4}}", text, re.ASCII):
        raise Invalid(f"“{text}” is not a length of time. Write it like 90s, 10m, 1h30m or 2d.")
    seconds = sum(int(count) * _UNITS[unit[0]] for count, unit in re.findall(_PART, text))
    return timedelta(seconds=min(seconds, timedelta.max.days * 86_400))


def short_duration(length: timedelta) -> str:
    """Format a duration like "1h30m", which `parse_duration` can read."""
    return "".join(f"{count}{unit[0]}" for count, unit in _parts(length))


def spoken_duration(length: timedelta) -> Phrase:
    """Format a duration like "1 hour 30 minutes"."""
    return joined(_counted(count, unit) for count, unit in _parts(length))


def _counted(count: int, unit: str) -> Phrase:
    return _in_other_languages(
        f"{count} {unit}{'' if count == 1 else 's'}",
        lambda locale: format_unit(count, f"duration-{unit}", locale=locale),
    )


def _parts(length: timedelta) -> list[tuple[int, str]]:
    left = int(length.total_seconds())
    parts = []
    for unit, size in _SPOKEN[0 if length.days > 2 else 1 :]:  # People say 48 hours, but 7 days.
        count, left = divmod(left, size)
        if count:
            parts.append((count, unit))
    return parts or [(0, "second")]


def roughly(span: timedelta) -> Phrase:
    """Format a duration approximately: 45 s, 12 min, 3 h 5 min or 2 d 4 h."""
    seconds = int(abs(span).total_seconds())
    minutes, hours, days = seconds // 60 % 60, seconds // 3600 % 24, seconds // 86_400
    if days:
        pattern = phrase("{days} d {hours} h") if hours else phrase("{days} d")
    elif hours:
        pattern = HOURS_AND_MINUTES if minutes else phrase("{hours} h")
    else:
        pattern = phrase("{minutes} min") if minutes else phrase("{seconds} s")
    return pattern.format(days=days, hours=hours, minutes=minutes, seconds=seconds)
