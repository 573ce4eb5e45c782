"""How a language and region write dates, clocks, sums and units, from Babel's data.

Every name is folded and in lower case, as in `Text.low`, but for currency signs, which keep their
case.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from babel import Locale
from babel.numbers import get_currency_name, get_decimal_symbol, list_currencies
from babel.units import format_unit

from rebooking.core.money import REFERENCE_RATES, USD
from review.checks.parsing.text import fold

TIME_UNITS = tuple(
    f"duration-{unit}" for unit in ("second", "minute", "hour", "day", "week", "month", "year")
)
_UNITS = (*TIME_UNITS, "length-kilometer", "length-mile", "mass-kilogram", "concentr-percent")
_SIGNS_OF_UNITS = {"h": "duration-hour", "%": "concentr-percent"}


@dataclass(frozen=True)
class Conventions:
    language: str
    decimal_point: str
    months: dict[str, int]
    short_months: dict[str, int]
    weekdays: dict[str, int]
    short_weekdays: dict[str, int]
    periods: dict[str, str]
    """CLDR's name for each part of the day, such as "evening1" for "du soir"."""
    hour_words: set[str]
    """What follows an hour to make it a time of day, such as "uhr"."""
    signs: dict[str, str]
    currency_names: dict[str, str]
    units: dict[str, str]
    singular_units: dict[str, str]
    short_units: dict[str, str]
    writes_am: bool
    """Whether its mornings are "a.m.". Elsewhere "am" may be a word, as it is in German."""


@lru_cache(maxsize=64)
def of(tag: str) -> Conventions:
    locale = Locale.parse(tag, sep="-")
    signs = _signs(locale)
    short = _unit_names(locale, "short", 1, 2)
    periods = locale.day_periods["format"]
    return Conventions(
        language=locale.language,
        decimal_point=get_decimal_symbol(locale),
        months=_names(context["wide"] for context in locale.months.values()),
        short_months=_names(context["abbreviated"] for context in locale.months.values()),
        weekdays=_names(context["wide"] for context in locale.days.values()),
        short_weekdays=_names(context["abbreviated"] for context in locale.days.values()),
        periods={
            _plain(name): period
            for width in ("wide", "abbreviated")
            for period, name in periods[width].items()
            if period[-1].isdigit()
        },
        hour_words=set(map(_plain, re.findall(r"'(\w+)'", locale.datetime_skeletons["H"].pattern))),
        signs=signs,
        currency_names=dict(_currency_names(locale, dollar=signs["$"])),
        units=_unit_names(locale, "long", 1, 2),
        singular_units=_unit_names(locale, "long", 1),
        # Most single letters are also words, as the Spanish "a" is.
        short_units={name: unit for name, unit in short.items() if len(name) > 1} | _SIGNS_OF_UNITS,
        writes_am=locale.language == "en" or periods["abbreviated"]["am"].islower(),
    )


def either(names: Iterable[str]) -> str:
    """Return a pattern for any of these names, the longest first. With none, it never matches."""
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"


def _plain(name: str) -> str:
    return fold(name).low.strip(" .")


def _names(tables: Iterable[dict[int, str]]) -> dict[str, int]:
    return {_plain(name): number for table in tables for number, name in table.items()}


def _signs(locale: Locale) -> dict[str, str]:
    """Map signs to currencies. English signs count too, unless the locale has a use for them."""
    signs = {code: code for code in list_currencies()}
    for known in (Locale("en", "001"), Locale("en", "US"), locale):
        signs |= {fold(sign).plain: code for code, sign in known.currency_symbols.items()}
    return {sign: code for sign, code in signs.items() if len(sign) > 1 or not sign.isalnum()}


def _currency_names(locale: Locale, *, dollar: str) -> Iterator[tuple[str, str]]:
    """Yield currencies' names. The word that two dollars' names share means what "$" does."""
    for count in (1, 2):
        names = {code: _plain(get_currency_name(code, count, locale)) for code in REFERENCE_RATES}
        american, canadian = (_plain(get_currency_name(c, count, locale)) for c in (USD, "CAD"))
        yield from ((name, code) for code, name in names.items())
        shared = set(re.split("[ -]", american)) & set(canadian.split())
        yield from ((word, dollar) for word in shared)


def _unit_names(locale: Locale, length: str, *counts: int) -> dict[str, str]:
    return {
        _plain(re.sub(r"\d", "", format_unit(count, unit, length, locale=locale))): unit  # type: ignore[arg-type]
        for unit in _UNITS
        for count in counts
    }
