"""The ways to name a day."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

# Spelt out, because the calendar module's names follow the locale.
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
NUMERIC_DATE_HORIZON = timedelta(days=30)
# Shorter than a year, so that a date just gone is not taken for next year's.
NAMED_DATE_HORIZON = timedelta(days=300)


@dataclass(frozen=True)
class Days:
    first: date
    count: int = 1
    # True of a day that only follows from the booking: it gives way to the next once it is over.
    movable: bool = False


@dataclass(frozen=True)
class Calendar:
    """Reads a match as days, or as None unless it has just one reading that is still ahead."""

    today: date
    booked: date

    def from_today(self, days: int, count: int = 1) -> Days:
        return Days(self.today + timedelta(days=days), count)

    def from_booked(self, days: int) -> Days:
        return Days(self.booked + timedelta(days=days))

    def first_chance(self, days_after_booked: int) -> Days:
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
        """Of "Feb 9-11", the days that are still ahead."""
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
    return COUNTS.get(match["count"]) or int(match["count"])


_WEEKDAY = (
    r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds?|thu(?:rs?)?|fri"
    r"|(?<!\bi )(?<!we )(?<!ve )(?<!just )sat(?! (?:on|in|at the|here|there|for|around)\b)"
    r"|(?<!the )sun(?! (?:valley|country)))"
)
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may(?! (?:be|have|need|i)\b)"
    r"|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
# In "Monday the 11th" the date is the more exact, so it swallows the weekday.
_LEAD = rf"(?:{_WEEKDAY},? )?(?:the )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?!:\d| ?[ap]m\b)"
_TO_LAST = (
    r" ?(?:-|to|through|thru|or) ?(?:the )?(?P<last>\d\d?)(?:st|nd|rd|th)?(?![:/]\d| ?[ap]m\b)"
)
_YEAR = r"(?:,? (?P<year>20[2-9]\d))?"
_COUNT = rf"(?P<count>\d\d?|{'|'.join(COUNTS)})"
_NOT_A_RANK = (
    r"(?! (?:one|option|choice|time|leg|class|cancel\w*|delay|row|day|bag|person|passenger"
    r"|flight|attempt|try|birthday|anniversary|floor|hour|available)\b)"
)
_NOT_A_FRACTION = r"(?! (?:of|hours?|hrs?|days?|an?)\b)"
_DAY_OR_PART = r"(?: day|(?= (?:morning|afternoon|evening|night)))"

NOT_A_DAY_TO_FLY = (
    rf"24/7|yesterday(?: \w+ing| afternoon)?|last (?:night|evening|week(?:end)?|{_WEEKDAY})"
)

DayReader = Callable[[Calendar, re.Match[str]], Days | None]

# Earlier rows win, so the longer phrase comes before any that it contains.
DAY_PHRASES: list[tuple[str, DayReader]] = [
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
