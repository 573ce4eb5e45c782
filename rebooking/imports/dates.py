"""Reading dates and times. Which of day and month comes first is settled once for a whole file."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from dateutil import parser

from rebooking.core.errors import Invalid
from rebooking.imports.cells import plain, quoted, remembered, says_nothing, whole
from rebooking.imports.options import DATE_ORDERS, Options

_SPREADSHEET_EPOCH = date(1899, 12, 30)
_TO_1904 = date(1904, 1, 1) - _SPREADSHEET_EPOCH
_SERIAL = re.compile(r"\d{5}([.,]0*)?")
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d)(\.\d+)?)? ?((?P<half>[AP])\.?M\.?)?"
_TIMESTAMP = re.compile(
    rf"(?P<day>.*?\d)(T|,? +){_CLOCK}"
    r" ?(?P<zone>(Z|UTC|GMT)?((?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")


class OrderLearnt(Exception):
    """A date has settled the order, after others that needed it. Read the file again."""


class Dates:
    def __init__(self, options: Options) -> None:
        self.options, self.order = options, options.date_order
        self.settled_by = ""
        self.was_ambiguous = False
        self.counts_from_1904 = False

    def day(self, cell: str) -> date | None:
        """Any time of day that follows it is ignored."""
        if says_nothing(cell):
            return None
        days = readings(cell)
        if not days:
            raise Invalid(f"{quoted(cell)} is not a date. Write it like 2027-02-08.")
        if self.counts_from_1904 and _SERIAL.fullmatch(plain(cell)):
            return days[""] + _TO_1904
        if "" in days:
            return days[""]
        if not self.order:
            self._settle(cell, days)
        if self.order not in days:
            source = f"as {quoted(self.settled_by)} is" if self.settled_by else "as you chose"
            raise Invalid(f"{quoted(cell)} is not written {DATE_ORDERS[self.order]}, {source}.")
        return days[self.order]

    def moment(self, cell: str) -> datetime | None:
        """A date with its time, and with its UTC offset if it has one."""
        if says_nothing(cell):
            return None
        if _ISO.match(cell):
            with suppress(ValueError):
                if _is_in_range(at := datetime.fromisoformat(cell)):
                    return at
        said, clock, zone = plain(cell).upper(), None, None
        if serial := re.fullmatch(r"(\d{5})([.,](\d{1,20}))?", said):
            said, clock = serial[1], round(float(f"0.{serial[3] or 0}") * 24 * 60)
        elif len(said) < 60 and (found := _TIMESTAMP.fullmatch(said)):
            with suppress(ValueError):
                said, zone, clock = found["day"], _zone(found), _minutes(found)
        if clock is None or not (day := self.day(said)):
            raise Invalid(
                f"{quoted(cell)} is not a date and time. Write it like 2027-02-08T07:00:00-05:00."
            )
        return datetime(day.year, day.month, day.day, tzinfo=zone) + timedelta(minutes=clock)

    def _settle(self, cell: str, days: dict[str, date]) -> None:
        if len(days) > 1:
            self.was_ambiguous = True
            either = " or ".join(f"{day.day} {day:%B}" for day in days.values())
            option = self.options.called("date_order", "dmy (day first) or mdy (month first)")
            raise Invalid(f"{quoted(cell)} could be {either}. Say which with {option}.")
        [self.order], self.settled_by = days, cell
        if self.was_ambiguous:
            raise OrderLearnt


@remembered
def readings(cell: str) -> dict[str, date]:
    """The days that it could be, by order of writing. The order is "" if that does not matter."""
    said = plain(cell).upper()[:60]
    if found := _TIMESTAMP.fullmatch(said):
        said = found["day"]
    days: dict[str, date | None] = {}
    if _SERIAL.fullmatch(said):
        days[""] = _SPREADSHEET_EPOCH + timedelta(days=int(said[:5]))
    elif found := re.fullmatch(r"(\d{4})(?:[-/. ](\d\d?)[-/. ](\d\d?)|(\d\d)(\d\d))", said):
        days[""] = calendar_day(*(int(part) for part in found.groups() if part))
    elif found := re.fullmatch(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)", said):
        one, other, year = map(int, found.groups())
        year += 0 if year > 99 else 1900 if year >= 80 else 2000
        days = {"dmy": calendar_day(year, other, one), "mdy": calendar_day(year, one, other)}
        days = {"": days["dmy"]} if one == other else days
    elif re.search("[A-Z]{3}", said):
        days[""] = _in_words(said)
    return {order: day for order, day in days.items() if day and _is_in_range(day)}


@remembered
def clock(cell: str) -> int | None:
    """Minutes after midnight, from 27, 0520, 2400, 5:20 or 5:20 PM."""
    if says_nothing(cell):
        return None
    with suppress(ValueError, Invalid):
        if found := re.fullmatch(_CLOCK, plain(cell).upper()):
            return _minutes(found)
        # 7.00 may be seven o'clock, or 0007 as a spreadsheet writes it, so only 7.0 is taken.
        if not re.fullmatch(r"\d\d?[.,]\d\d", cell):
            return _on_the_clock(*divmod(whole(cell, 2400) or 0, 100))
    raise Invalid(f"{quoted(cell)} is not a time of day. Write it like 0520 or 05:20.")


@remembered
def is_a_clock(cell: str) -> bool:
    """Whether it is meant as a time with no date."""
    pattern = rf"{_CLOCK}|\d{{1,4}}([.,]\d+)?(E\+?\d+)?|\d \d{{3}}"
    return bool(re.fullmatch(pattern, plain(cell).upper()))


def at_airport(moment: datetime, zone: ZoneInfo) -> datetime:
    """The instant in UTC. With no offset, a time is on the airport's clock."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise Invalid(f"The clocks change at {moment:%H:%M} that day. Add its UTC offset.")
    return moment.astimezone(UTC)


def calendar_day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _is_in_range(day: date) -> bool:
    return 1980 <= day.year <= 2200


def _minutes(found: re.Match[str]) -> int:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (found["half"] == "P")
    return _on_the_clock(hour, int(found["minute"]))


def _on_the_clock(hour: int, minute: int) -> int:
    if minute > 59 or (hour, minute) > (24, 0):
        raise ValueError
    return hour * 60 + minute


def _zone(found: re.Match[str]) -> timezone | None:
    if not found["zone"]:
        return None
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    return timezone(-offset if found["sign"] == "-" else offset)


def _in_words(said: str) -> date | None:
    """The parser fills in whatever is left out, so only a whole date survives two defaults."""
    try:
        one, other = (
            parser.parse(said, default=default, dayfirst=True, ignoretz=True).date()
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
    except (ValueError, ArithmeticError):
        return None
    return one if one == other else None
