"""Amounts, lengths of time, other quantities and flight numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from rebooking.core.money import Money
from review.checks.parsing.text import ALONE, Span, Text, joined

_DOLLARS = frozenset({"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"})
_CODES = "usd|cad|aud|nzd|sgd|hkd|mxn|eur|gbp|chf|jpy|inr|cny|brl|sek|nok|dkk|isk|pln|zar|aed|krw"
_CURRENCIES = {
    **{code: frozenset({code.upper()}) for code in _CODES.split("|")},
    **dict.fromkeys(("$", "dollar", "buck", "grand"), _DOLLARS),
    **dict.fromkeys(("us$", "us dollar"), frozenset({"USD"})),
    **dict.fromkeys(("c$", "ca$", "canadian dollar"), frozenset({"CAD"})),
    **dict.fromkeys(("a$", "au$", "australian dollar"), frozenset({"AUD"})),
    **dict.fromkeys(("€", "euro"), frozenset({"EUR"})),
    **dict.fromkeys(("£", "pound", "quid"), frozenset({"GBP"})),
    **dict.fromkeys(("¥", "yen"), frozenset({"JPY", "CNY"})),
    **dict.fromkeys(("₹", "rupee"), frozenset({"INR"})),
    "franc": frozenset({"CHF"}),
    "peso": frozenset({"MXN"}),
}
_SIGN = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_NUMBER = r"(?P<number>\d{1,12}(?:[.,]\d{1,3}){0,4})(?!\d)"
_CENTS = (
    r"(?:,? (?:and )?(?P<cents>\d\d?)(?: cents?| pence|(?= ?(?:$|[^\w :]|to |back|in |for ))))?"
)
_AMOUNTS = [
    re.compile(
        rf"(?<![a-z])(?P<sign>(?:us|ca?|au?)?\$|[€£¥₹]|{_CODES}) ?\$?{_NUMBER}(?P<k>k\b)?"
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
    """Those that it could be in. Empty if it does not say."""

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
    """If it is a length of time."""


@dataclass(frozen=True)
class FlightNumber:
    span: Span
    carrier: str
    number: int


def is_currency(code: str) -> bool:
    return code.lower() in _CURRENCIES


def amounts_in(text: Text, *, bare: bool = False) -> Iterator[Amount]:
    """With a currency or, if `bare`, numbers that can be nothing but money."""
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
            if not _NOT_FLIGHTS.match(found[0].lower()):
                number = int(re.sub(r"\D", "", found["number"]))
                yield FlightNumber(found.span(), (found["carrier"] or "").upper(), number)


def _value(written: str) -> Decimal:
    """Reads both 1,075.50 and 1.075,50: only the last mark can be a decimal one."""
    whole, fraction = re.fullmatch(r"(.*?)(?:[.,](\d\d?))?", written).groups("0")  # type: ignore[union-attr]
    return Decimal(f"{re.sub(r'[.,]', '', whole)}.{fraction}")
