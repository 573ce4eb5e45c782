"""The days that a report covers."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Self

from django.utils import timezone

from rebooking.core import times
from rebooking.core.errors import Invalid

_EARLIEST, _LATEST = date(1900, 1, 1), date(2999, 12, 31)


@dataclass(frozen=True)
class Period:
    """From one day to another, both included. Either end may be open."""

    first: date | None = None
    last: date | None = None

    @classmethod
    def parse(cls, first: str | None, last: str | None) -> Self:
        """Read two days, or raise `Invalid`. None leaves that end open."""
        start, end = _day("From", first), _day("To", last)
        if start and end and start > end:
            raise Invalid(f"The period ends on {end}, before it begins on {start}. Swap the two.")
        return cls(start, end)

    def __contains__(self, day: date) -> bool:
        return (self.first or day) <= day <= (self.last or day)

    def __str__(self) -> str:
        first, last = (day and times.full_date(day) for day in (self.first, self.last))
        if first and last:
            return str(first) if first == last else f"{first} to {last}"
        return f"From {first}" if first else f"Up to {last}" if last else "Everything on record"

    @property
    def days(self) -> tuple[date, date]:
        """Its ends, for a `range` lookup."""
        return self.first or _EARLIEST, self.last or _LATEST

    @property
    def moments(self) -> tuple[datetime, datetime]:
        """Its first and last moments in the desk's time zone, for a `range` lookup."""
        (first, last), zone = self.days, timezone.get_default_timezone()
        return datetime.combine(first, time.min, zone), datetime.combine(last, time.max, zone)


def _day(name: str, text: str | None) -> date | None:
    if text is None:
        return None
    problem = Invalid(f"{name}: “{text[:40]}” is not a day. Write it like 2027-02-08.")
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip(), re.ASCII):
        raise problem
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise problem from None
    if not _EARLIEST <= day <= _LATEST:
        raise Invalid(f"{name}: the year must be from {_EARLIEST.year} to {_LATEST.year}.")
    return day
