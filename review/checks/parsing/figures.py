"""Finds the amounts, quantities, flight numbers, days and times in a reply."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from babel.numbers import get_currency_symbol

from rebooking.core import airlines
from rebooking.core.money import REFERENCE_RATES, Money, exponent
from review.checks.parsing import lexicon
from review.checks.parsing.lexicon import joined
from review.checks.parsing.text import ALONE, Span, Taken, Text, fold

# Amounts, quantities and flight numbers


_DOLLARS = "USD CAD AUD NZD SGD HKD MXN"
_CODES = (
    "usd|cad|aud|nzd|sgd|hkd|mxn|eur|gbp|chf|jpy|inr|cny|brl|sek|nok|dkk|isk|pln|zar|aed|krw|czk|huf"
    "|ils|thb|myr|idr|clp|vnd|twd"
)
_NAMES = {
    _DOLLARS: "$, dollar, buck, grand",
    "USD": "us$, us dollar",
    "EUR": "€, euro",
    "GBP": "£, pound, quid",
    "CAD": "c$, ca$, canadian dollar",
    "AUD": "a$, au$, australian dollar",
    "JPY CNY": "¥, yen",
    "INR": "₹, rupee",
    "CHF": "franc",
    "MXN": "peso",
    "DKK ISK NOK SEK": "kr, krona, krone, kroner, kronor, kronur",
    "PLN": "zl, zloty",
    "HUF": "forint",
}
# The signs with which the desk itself writes money, such as NZ$ and ₩.
_OWN_SIGNS = {
    fold(sign).low: frozenset({code})
    for code in REFERENCE_RATES
    if (sign := get_currency_symbol(code, locale="en_US")) != code
}
_CURRENCIES = {
    **{code: frozenset({code.upper()}) for code in _CODES.split("|")},
    **_OWN_SIGNS,
    **{
        name: frozenset(codes.split())
        for codes, names in _NAMES.items()
        for name in names.split(", ")
    },
}
_PREFIX = "|".join(map(re.escape, _OWN_SIGNS))
_SIGN = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_NUMBER = r"(?P<number>\d{1,12}(?:[.,]\d{1,3}){0,4})(?!\d)"
_CENTS = (
    r"(?:,? (?:and )?(?P<cents>\d\d?)(?: cents?| pence|(?= ?(?:$|[^\w :]|to |back|in |for ))))?"
)
_AMOUNTS = [
    re.compile(
        rf"(?<![a-z])(?P<sign>{_PREFIX}|(?:us|c|au)?\$|kr|{_CODES}) ?\$?{_NUMBER}(?P<k>k\b)?"
        rf"(?: (?P<code>{_CODES})\b)?"
    ),
    re.compile(rf"\b(?!{_CODES})(?P<other>[a-z]{{3}})(?=\d+[.,]\d){_NUMBER}"),
    re.compile(rf"{ALONE}{_NUMBER}[ -]?(?P<sign>{_SIGN})s?(?!\w){_CENTS}"),
    re.compile(rf"{ALONE}(?P<cents>\d\d?) (?:cents|pence)\b"),
]
_BARE_AMOUNTS = [
    re.compile(rf"{ALONE}(?P<number>\d{{1,9}}(?:,\d{{3}}){{0,3}}\.\d\d)\b(?![.:]\d)"),
    re.compile(
        joined(rf"""\b(?:refund(?:ed)?|fare|voucher|credit|compensation|total|amount|owed?|fee|pay)
        (?: you)?(?: (?:of|is|was|for|will be|would be|comes to|worth|at)|:)? {_NUMBER}(?<!\b1)
        (?: (?P<tens>\d\d)(?: (?P<cents>\d\d))?)?
        (?= ?(?:$|[^\w %:]|(?:to|back|in|for|and|which|as|on|per|each|if|once)\b))""")
    ),
    re.compile(rf"\b(?:get|receive|have|you) {_NUMBER}(?= back\b)"),
]
_MINUTES = {"min": 1, "h": 60, "day": 1440, "week": 10_080, "month": 43_200, "year": 525_600}
_QUANTITY = re.compile(
    joined(rf"""(?:{ALONE}{_NUMBER}(?P<half> and a half)?|\b(?P<article>half an|an?)(?= (?:hour
    |week|month|year)))(?:[ -]?(?:(?:business|working|calendar|full|more|extra) )?
    (?:(?P<time>min(?=ute|s?\b)|h(?=ours?\b|rs?\b|\b)|day|week|month|year)[a-z]{{0,5}}
    (?:,? (?:and )?(?P<minutes>\d\d?) ?m(?:in(?:ute)?s?)?\b)?|(?P<unit>%|per ?cent|kg|kilo|lb|km
    |kilomet
    |mile|point|cm|inch|ml)[a-z]{{0,5}}))?(?!\w)""")
)
_UNITS = {"percent": "%", "per cent": "%", "kilo": "kg"}

_DIGITS = r"(?P<number>\d{1,5}(?:[ -]\d\d?(?![\d:]|\.\d| ?[ap]m\b| [a-z]{3}\b(?<=feb|jan))){0,3})"
_FLIGHTS = [
    re.compile(
        r"(?<![\w$€£-])(?P<carrier>[A-Z]{2}|[A-Z]\d|\d[A-Z])[ -]?" + _DIGITS + r"(?![\w:%]|[.,]\d)"
    ),
    re.compile(
        r"\b(?:flights?|jetblue|delta|united|american|southwest|alaska)(?: number)?:? ?#?"
        r"(?:(?P<carrier>(?!at|on|in|is|to|of|by|or)[a-z]{2}|[a-z]\d)[ -]?)?"
        + _DIGITS
        + r"(?![\w:%]|[.,]\d| (?:[ap]m|hours?|minutes?|days?|more|of|stop)\b)",
        re.I,
    ),
    re.compile(r"(?<![\w-])(?P<carrier>[a-z]\d|[a-z]{2}(?! ))[ ]?(?P<number>\d{3,4})(?![\w:])"),
]
_NOT_FLIGHTS = re.compile(
    r"(?:eu|uk|ec)\W?261|(?:am|pm|at|on|in|to|of|by|or|is|id|ok|no)\W|us \d\d?$"
)


@dataclass(frozen=True)
class Amount:
    span: Span
    value: Decimal
    currencies: frozenset[str]
    """The currencies that it could be in. Empty if the text does not say."""

    def is_worth(self, money: Money) -> bool:
        return self.value == money.decimal and money.currency in (
            self.currencies or [money.currency]
        )


@dataclass(frozen=True)
class Quantity:
    span: Span
    number: Decimal
    unit: str = ""
    minutes: Decimal | None = None
    """Set if it is a length of time."""


@dataclass(frozen=True)
class FlightNumber:
    span: Span
    carrier: str
    number: int


def figures_in(text: Text) -> tuple[list[Amount], list[Quantity]]:
    """Return the amounts of money, and the quantities that are not part of one."""
    amounts = list(amounts_in(text))
    priced = {at for amount in amounts for at in range(*amount.span)}
    return amounts, [quantity for quantity in quantities_in(text) if quantity.span[0] not in priced]


def is_currency(code: str) -> bool:
    return code.lower() in _CURRENCIES


def amounts_in(text: Text, *, bare: bool = False) -> Iterator[Amount]:
    """Yield the amounts that have a currency or, if `bare`, the numbers that can only be money."""
    for pattern in _BARE_AMOUNTS if bare else _AMOUNTS:
        for found in pattern.finditer(text.low):
            parts = found.groupdict("")
            value = _value(parts.get("number", "0") + parts.get("tens", ""))
            value *= 1000 if parts.get("k") or parts.get("sign") == "grand" else 1
            value += Decimal(parts.get("cents") or 0) / 100
            currencies = _CURRENCIES.get(parts.get("code") or parts.get("sign", ""), frozenset())
            if parts.get("other"):
                currencies = frozenset({text.plain[slice(*found.span("other"))]})
                if not all(map(str.isupper, currencies)):
                    continue
                if exponent(*currencies) == 3 and re.search(r"\.\d{3}$", parts["number"]):
                    value /= 1000  # A dinar has three decimal places.
            yield Amount((found.start("number" if bare else 0), found.end()), value, currencies)


def quantities_in(text: Text) -> Iterator[Quantity]:
    for found in _QUANTITY.finditer(text.low):
        half = Decimal("0.5")
        number = half if found["article"] == "half an" else _value(found["number"] or "1")
        number += half if found["half"] else 0
        if found["time"]:
            minutes = number * _MINUTES[found["time"]] + int(found["minutes"] or 0)
            yield Quantity(found.span(), number, "time", minutes)
        else:
            yield Quantity(found.span(), number, _UNITS.get(found["unit"], found["unit"] or ""))


def flights_in(text: Text) -> Iterator[FlightNumber]:
    for pattern in _FLIGHTS:
        for found in pattern.finditer(text.plain):
            if _has_an_airlines_code(found) or not _NOT_FLIGHTS.match(found[0].lower()):
                number = int(re.sub(r"\D", "", found["number"]))
                yield FlightNumber(found.span(), (found["carrier"] or "").upper(), number)


def _has_an_airlines_code(found: re.Match[str]) -> bool:
    """Whether it is a flight such as AM 211, and not "7 AM 8 Feb" or a word in a shouted text."""
    before = found.string[: found.start()].rstrip()
    return found["carrier"] in airlines.NAMES and not (
        before[-1:].isdigit() or found.string.isupper()
    )


def _value(written: str) -> Decimal:
    """Parse 1,075.50 or 1.075,50. Only the last separator can be the decimal one."""
    whole, fraction = re.fullmatch(r"(.*?)(?:[.,](\d\d?))?", written).groups("0")  # type: ignore[union-attr]
    return Decimal(f"{re.sub(r'[.,]', '', whole)}.{fraction}")


# Days and times

_DAYS_AHEAD = {"yesterday": -1, "today": 0, "this": 0, "tonight": 0, "tomorrow": 1}
_HOURS_OF = {
    "morning": (*range(12),),
    "afternoon": (*range(12, 19),),
    "evening": (*range(16, 24),),
    "night": (*range(18, 24), *range(5)),
}
_NOON, _DAY = 12 * 60, 24 * 60

_MONTH = rf"(?P<month>{lexicon.MONTH})"
_NTH = r"(?P<day>\d\d?|first|second)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? ?(?P<year>(?:19|20) ?\d\d)\b(?!:| hours))?"
_NO_CLOCK = r"(?![:.]\d| ?[ap]m\b)"
_DATES = [
    re.compile(r"\b(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)"),
    re.compile(rf"{ALONE}(?:the )?{_NTH}(?: of |[ -])?{_MONTH}(?![a-z]){_YEAR}"),
    re.compile(rf"\b{_MONTH} ?(?:the )?{_NTH}\b{_NO_CLOCK}{_YEAR}"),
    re.compile(
        rf"{ALONE}(?!24/7)(?P<day>\d\d?)(?:/|[.-](?=\d\d?[.-]\d{{4}}))(?P<either>\d\d?)"
        r"(?:[/.-](?P<year>\d{4}|\d\d))?\b"
    ),
    re.compile(
        r"(?:(?<=day )|(?<=day, )|\b(?=the (?:[4-9]|\d\d)))(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)\b"
        r"(?= ?(?:[^\w ]|$|(?:at|and|or|in|from|with|is|instead|to|for)\b))"
    ),
]
_NAMED_DAY = re.compile(
    joined(rf"""\b(?:(?P<weekday>{lexicon.WEEKDAY}|sat|sun)
    |(?P<after>(?:the )?day after )?(?P<ahead>yesterday|today|tonight
    |tomorrow|this(?= (?:morning|afternoon|evening))))\b(?: (?P<part>morning|afternoon|evening
    |night)\b)?""")
)
_HALF = r"(?P<half> ?[ap]m\b|[ap]\b| in the (?:morning|afternoon|evening)| at night| noon)"
_BY = r"(?:(?<=\bat )|(?<=\bby )|(?<=\buntil )|(?<=\bafter )|(?<=\bbefore )|(?<=\baround ))"
_ENDS = joined(r"""(?= ?(?:$|[^\w %$€£-]|(?:on|and|or|from|to|sharp|local|in|instead|but|so|this
    |tomorrow|today|tonight|[a-z]{3,6}day)\b))(?![.,:/]\d)""")
_HOUR = r"(?P<hour>\d\d?|noon|midnight)"
_CLOCKS = [
    re.compile(
        rf"{ALONE}(?:a )?(?P<offset>half|quarter|\d\d?)(?: minutes)? "
        rf"(?P<way>past|after(?<=quarter after)|to(?<=quarter to)) {_HOUR}\b(?!:){_HALF}?"
    ),
    re.compile(
        rf"(?<=\bat )(?P<offset>5|10|20|25)(?: minutes)? (?P<way>to) {_HOUR}\b(?!:){_HALF}?"
    ),
    re.compile(rf"(?<=\bat )(?P<offset>half) {_HOUR}\b{_HALF}?"),
    re.compile(rf"(?:{ALONE}|(?<=\dt))(?P<hour>\d\d?)[:h](?P<minute>\d\d)(?::\d\d)?(?!\d){_HALF}?"),
    re.compile(rf"{ALONE}(?P<hour>\d\d?)(?:[. -]?(?P<minute>\d\d|0[ -]\d))?(?: oclock)?{_HALF}"),
    re.compile(rf"{ALONE}(?P<hour>\d\d?) oclock"),
    re.compile(rf"{ALONE}(?:0 )?(?P<hour>\d\d?)(?P<minute>[0-5]\d)(?<=\d{{4}}) ?(?:hours|hrs|h)\b"),
    re.compile(rf"{_BY}(?P<hour>\d\d?)(?:[. -]?(?P<minute>\d\d|0[ -]\d))\b{_ENDS}"),
    re.compile(rf"(?<=\bat )(?P<hour>\d\d?)\b{_ENDS}"),
    re.compile(r"(?<=\bthe )(?P<hour>\d\d?)[. ](?P<minute>\d\d)(?= (?:flight|departure|service))"),
    re.compile(r"\b(?P<hour>noon|midday|midnight)\b"),
]
# People write EST all year round, so a zone stands for its region's clocks.
_ZONES = {
    re.compile(rf"\b(?:{names})\b(?i: (?:standard |daylight )?time\b)?"): tuple(map(ZoneInfo, keys))
    for names, keys in {
        "E[SD]?T|Eastern|eastern(?= time)": ["America/New_York"],
        "C[SD]?T|[Cc]entral(?= [Tt]ime)|Central(?! [A-Z])": ["America/Chicago"],
        "M[SD]?T|Mountain|mountain(?= time)": ["America/Denver", "America/Phoenix"],
        "P[SD]?T|Pacific|pacific(?= time)": ["America/Los_Angeles"],
        "(?:UTC|GMT)(?! ?[+-])": ["UTC"],
        "BST|(?:UK|Irish)(?= time)": ["Europe/London"],
        "CES?T|Central European": ["Europe/Paris"],
    }.items()
}
_TOGETHER = re.compile(r"[ ,(t]{0,3}(?:(?:at|on|the|of|@) ){0,2}")


@dataclass(frozen=True)
class When:
    """A day or time, as far as the text gives it. A part that it does not give is None."""

    span: Span
    weekday: int | None = None
    days_ahead: int | None = None
    dates: tuple[tuple[int | None, int], ...] | None = None
    """Possible (month, day) pairs. 9/2 has two."""
    year: int | None = None
    hours: tuple[int, ...] | None = None
    """The hours of a part of the day, such as the morning."""
    minutes: tuple[int, ...] | None = None
    """Possible minutes since midnight. "Half past seven" has two."""
    zones: tuple[ZoneInfo, ...] | None = None
    """Set if the text names a time zone. Otherwise the airport's is meant."""

    def fits(self, at: datetime, now: datetime) -> bool:
        """Whether it could describe the time `at`."""
        return any(self._fits(local, now) for local in self._on_its_clocks(at))

    def _on_its_clocks(self, at: datetime) -> list[datetime]:
        return [at.astimezone(zone) for zone in self.zones] if self.zones else [at]

    def _fits(self, at: datetime, now: datetime) -> bool:
        return (
            self.is_on(at.date(), now.astimezone(at.tzinfo).date())
            and (self.hours is None or at.hour in self.hours)
            and (self.minutes is None or at.hour * 60 + at.minute in self.minutes)
        )

    def is_on(self, day: date, today: date) -> bool:
        return (
            self.weekday in (None, day.weekday())
            and self.year in (None, day.year)
            and (self.days_ahead is None or day == today + timedelta(self.days_ahead))
            and (
                self.dates is None or bool({(day.month, day.day), (None, day.day)} & {*self.dates})
            )
        )

    def bounds(self, at: datetime, now: datetime, *, is_latest: bool) -> bool:
        """Whether `at` is no later than this or, if not `is_latest`, no earlier."""
        at = self._on_its_clocks(at)[0]
        today, step = now.astimezone(at.tzinfo).date(), 1 if is_latest else -1
        if self.is_on(at.date(), today):
            clock = at.hour * 60 + at.minute
            return any(
                step * ((minute or _DAY * is_latest) - clock) >= 0 for minute in self.minutes or [0]
            )
        return any(self.is_on(at.date() + timedelta(step * days), today) for days in (1, 2, 3))

    def parts(self) -> dict[str, object]:
        named = ((field.name, getattr(self, field.name)) for field in fields(self)[1:])
        return {name: value for name, value in named if value is not None}


def whens_in(text: Text) -> list[When]:
    """Return the days and times in the text. Adjacent ones, like "Tuesday at 7 pm", become one."""
    found = Taken(text).free([*_dates(text), *_clocks(text), *_named_days(text), *_zones(text)])
    whens: list[When] = []
    for when in sorted(found, key=lambda mention: mention.span):
        last = whens[-1] if whens else None
        if (
            last
            and _TOGETHER.fullmatch(text.low, last.span[1], when.span[0])
            and not last.parts().keys() & when.parts().keys()
        ):
            whens[-1] = replace(last, span=(last.span[0], when.span[1]), **when.parts())  # type: ignore[arg-type]
        elif not when.zones:
            whens.append(when)
    return whens


def _dates(text: Text) -> Iterator[When]:
    for found in (found for pattern in _DATES for found in pattern.finditer(text.low)):
        parts = found.groupdict()
        day = {"first": 1, "second": 2}.get(parts["day"]) or int(parts["day"])
        month = parts.get("month") or ""
        if month == "may" and text.plain[found.start("month")] == "m" and " of " not in found[0]:
            continue
        dates: tuple[tuple[int | None, int], ...] = ((None, day),)
        if either := parts.get("either"):
            dates = ((int(either), day), (day, int(either)))
        elif month:
            dates = ((int(month) if month.isdigit() else lexicon.MONTHS.index(month[:3]) + 1, day),)
        year = int(parts["year"].replace(" ", "")) if parts.get("year") else None
        if day <= 31:
            yield When(found.span(), dates=dates, year=year and (year + 2000 * (year < 100)))


def _named_days(text: Text) -> Iterator[When]:
    for found in _NAMED_DAY.finditer(text.low):
        hours = _HOURS_OF.get("evening" if found["ahead"] == "tonight" else found["part"])
        if found["ahead"]:
            ahead = _DAYS_AHEAD[found["ahead"]] + bool(found["after"])
            yield When(found.span(), days_ahead=ahead, hours=hours)
        elif found["weekday"] not in ("sat", "sun", "wed") or text.plain[found.start()].isupper():
            yield When(
                found.span(), weekday=lexicon.WEEKDAYS.index(found["weekday"][:3]), hours=hours
            )


def _zones(text: Text) -> Iterator[When]:
    for pattern, zones in _ZONES.items():
        yield from (When(found.span(), zones=zones) for found in pattern.finditer(text.plain))


def _clocks(text: Text) -> Iterator[When]:
    for found in (found for pattern in _CLOCKS for found in pattern.finditer(text.low)):
        parts = found.groupdict()
        written, half = parts["hour"], (parts.get("half") or "").strip()
        hour = int(written) if written.isdigit() else 0 if written == "midnight" else 12
        minute = int(re.sub(r"\D", "", parts.get("minute") or "0"))
        if offset := parts.get("offset"):
            minute = {"half": 30, "quarter": 15}.get(offset) or int(offset)
            minute *= -1 if parts.get("way") == "to" else 1
        if hour > 24 or minute > 59:
            continue
        if hour > 12 or not written.isdigit() or (written[0] == "0" and not half):
            readings = [hour * 60]
        elif half and half != "at night":
            readings = [hour % 12 * 60 + _NOON * (half[0] != "a" and "morning" not in half)]
        else:
            readings = [hour % 12 * 60, hour % 12 * 60 + _NOON]
        yield When(found.span(), minutes=tuple((reading + minute) % _DAY for reading in readings))
