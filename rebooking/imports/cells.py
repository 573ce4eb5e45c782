"""Reading one cell as people and spreadsheets write it. What could mean two things is refused."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import TypeVar

from babel.numbers import get_currency_symbol

from rebooking.bookings.reports import tidy
from rebooking.core.airports import Airport, airport
from rebooking.core.currencies import usual_places
from rebooking.core.errors import Invalid
from rebooking.core.money import Money, clean_currency
from rebooking.core.reading import Row
from rebooking.core.writing import unguarded

T = TypeVar("T")

_NOTHING = {"", "na", "n/a", "nan", "null", "none", "-", "\\n"}
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "x"), True) | dict.fromkeys(
    ("false", "no", "n", "f"), False
)
_EXPONENT = re.compile(r"\d{1,9}([.,]\d{0,18})?e[-+]?\d\d?", re.ASCII | re.IGNORECASE)
_NUMBER = re.compile(
    r"(?P<whole>\d{0,19}|[1-9]\d{0,2}(?P<group>[,. '])\d{3}((?P=group)\d{3}){0,3})"
    r"((?!(?P=group))[.,](?P<fraction>\d{0,18}))?",
    re.ASCII,
)
_THOUSANDS_OR_FRACTION = re.compile(r"([1-9]\d{0,2})([.,])(\d{3})", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffd]")
remembered = lru_cache(20_000)  # A file says the same few things again and again.


def needed(row: Row, name: str, read: Callable[..., T | None], *hints: object) -> T:
    value = optional(row, name, read, *hints)
    if value is None:
        raise Invalid(
            f"{name} needs a value" + (f", not {quoted(row[name])}." if row[name] else ".")
        )
    return value


def optional(row: Row, name: str, read: Callable[..., T | None], *hints: object) -> T | None:
    if not (cell := row[name]):
        return None
    try:
        return read(cell, *hints)
    except Invalid as problem:
        raise Invalid(f"{name}: {problem}") from None


def quoted(cell: str) -> str:
    return f"“{_CONTROL.sub('?', cell[:40])}{'…' if len(cell) > 40 else ''}”"


def plain(cell: str) -> str:
    """With ordinary letters, digits and spaces in place of their wide and unbreakable forms."""
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()


def says_nothing(cell: str) -> bool:
    return cell.lower() in _NOTHING


@remembered
def text(cell: str, longest: int) -> str:
    cell = tidy(unguarded(cell))
    if _CONTROL.search(cell):
        raise Invalid(f"{quoted(cell)} holds a character that cannot be shown.")
    if len(cell) > longest:
        raise Invalid(f"{quoted(cell)} is over {longest} characters long.")
    return cell


def remark(cell: str, longest: int) -> str | None:
    """Text that may be missing, unlike a name, which may really be Na or Null."""
    return None if says_nothing(cell) else text(cell, longest)


def reference(cell: str, longest: int) -> str | None:
    if "+" in cell and _EXPONENT.fullmatch(cell):
        raise Invalid(f"{quoted(cell)} was rounded by a spreadsheet. Keep that column as text.")
    return remark(cell, longest)


def assistance(cell: str) -> str | None:
    """Any code gives legal priority, so a way of saying no must not be taken for one."""
    is_no = cell.lower() in ("none", "0", "0.0") or _FLAGS.get(cell.lower()) is False
    return "" if is_no else remark(cell, 60)


def word(cell: str, words: Mapping[str, str]) -> str | None:
    if cell in words or says_nothing(cell):
        return words.get(cell)
    try:
        return words[re.sub(r"[\s-]+", "_", plain(cell).lower().rstrip("."))]
    except KeyError:
        choices = ", ".join(filter(None, dict.fromkeys(words.values())))
        raise Invalid(f"{quoted(cell)} is not one of: {choices}.") from None


@remembered
def flag(cell: str) -> bool | None:
    said = plain(cell).lower().rstrip(".")
    if says_nothing(said) or said in _FLAGS:
        return _FLAGS.get(said)
    if (value := _decimal(said)) not in (0, 1):
        raise Invalid(f"{quoted(cell)} is neither yes nor no.")
    return bool(value)


@remembered
def whole(cell: str, most: int, least: int = 0) -> int | None:
    if says_nothing(cell):
        return None
    digits = plain(cell)
    if split := _THOUSANDS_OR_FRACTION.fullmatch(digits):
        if split.group(2, 3) == (".", "000"):
            raise _two_readings(cell, split)
        digits = split[1] + split[3]
    value = _decimal(digits)
    if value is None or value != value.to_integral_value() or not least <= value <= most:
        raise Invalid(f"{quoted(cell)} is not a whole number from {least:,} to {most:,}.")
    return int(value)


@remembered
def amount(cell: str, currency: str) -> Money | None:
    if says_nothing(cell):
        return None
    digits, symbol = plain(cell).upper(), get_currency_symbol(currency, locale="en_US")
    for mark in (currency, symbol.upper(), symbol[-1] if not symbol.isalpha() else ""):
        digits = digits.removeprefix(mark).removesuffix(mark).strip()
    if split := _THOUSANDS_OR_FRACTION.fullmatch(digits):
        # 1,340 dollars are thousands, and 1.340 dinars are not. The other way round, who knows.
        if (split[2] == ".") != (usual_places(currency) == 3):
            raise _two_readings(cell, split)
        digits = digits.replace(",", "")
    value = _decimal(digits)
    if value is None or not 0 <= value < 10**10:
        raise Invalid(f"{quoted(cell)} is not an amount in {currency}. Write it like 1250.00.")
    return Money.from_decimal(Decimal(f"{value:.15g}"), currency)


@remembered
def currency(cell: str) -> str:
    return clean_currency(_code(cell))


@remembered
def carrier(cell: str) -> str:
    code = re.sub(r" ?\(\d\)$", "", _code(cell))  # The BTS numbers a code's former holders.
    if not re.fullmatch(r"[A-Z0-9]{2,3}", code):
        raise Invalid(f"{quoted(cell)} is not an airline's code, such as B6.")
    return code


@remembered
def flight_number(cell: str, carrier: str) -> int | None:
    """As in 507, or B6 507."""
    if cell.upper().startswith(carrier) and not carrier.isdigit() and "." not in cell:
        cell = cell[len(carrier) :].lstrip(" -") or cell
    return whole(cell, 999_999)


@remembered
def place(cell: str) -> Airport:
    if re.fullmatch(r"\d{5}", cell):
        raise Invalid(
            f"{quoted(cell)} is the BTS's number for an airport, and the desk needs its three "
            "letters. Kaggle's October 2015 is like this: get that month from the BTS."
        )
    return airport(_code(cell))


def _code(cell: str) -> str:
    return _CONTROL.sub("?", plain(cell).upper().rstrip(".")[:40])


def _decimal(digits: str) -> Decimal | None:
    digits = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", digits)  # As accountants write a minus.
    sign, digits = ("-" if digits.startswith("-") else ""), re.sub(r"^[-+]", "", digits)
    if _EXPONENT.fullmatch(digits):
        return Decimal(sign + digits.replace(",", "."))
    found = _NUMBER.fullmatch(digits.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    if not found or not (found["whole"] or found["fraction"]):
        return None
    return Decimal(f"{sign}{re.sub('[^0-9]', '', found['whole'])}.{found['fraction'] or 0}")


def _two_readings(cell: str, split: re.Match[str]) -> Invalid:
    fraction = Decimal(f"{split[1]}.{split[3]}").normalize()
    return Invalid(
        f"{quoted(cell)} could be {split[1]}{split[3]} or {fraction:f}. Write it as one of those."
    )
