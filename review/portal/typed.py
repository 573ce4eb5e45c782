"""Reading the sums and dates that passengers type, as their locale writes them.

What has only one reading is taken in any locale, since a phone's number pad may have only a point
or only a comma.
"""

import re
from contextlib import suppress
from datetime import date
from typing import Any

from babel import Locale
from babel.numbers import get_decimal_symbol, get_group_symbol
from django import forms

from rebooking.core import languages
from rebooking.core.money import Money, exponent
from rebooking.core.phrases import Phrase, phrase

_SUM = re.compile(r"(?P<before>[^0-9.,]*)(?P<number>[0-9][0-9.,'’\s]*)(?P<after>[^0-9]*)")
_NUMBER = re.compile(
    r"(?P<whole>[0-9]+|[1-9][0-9]{0,2}(?P<group>[.,'’ ])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?:(?!(?P=group))[.,](?P<fraction>[0-9]+))?"
)
_THOUSANDS_OR_DECIMALS = re.compile(r"([1-9][0-9]{0,2})([.,])([0-9]{3})")
_DATE = re.compile(r"([0-9]{1,2}) ?[./-] ?([0-9]{1,2}) ?[./-] ?([0-9]{4})")


def read_amount(text: str, currency: str) -> str:
    """Rewrite a sum, such as "1 250,50 €", for `Money.parse`, which refuses what is not one."""
    if not (found := _SUM.fullmatch(text)):
        return text
    number, locale = " ".join(found["number"].split()), languages.locale()
    if unclear := _THOUSANDS_OR_DECIMALS.fullmatch(number):
        whole, mark, rest = unclear.groups()
        if mark == get_group_symbol(locale):
            number = whole + rest
        elif mark != get_decimal_symbol(locale) or exponent(currency) < len(rest):
            raise forms.ValidationError(
                phrase(
                    "“{text}” could be read in two ways. Write {whole} for a whole number, or use "
                    "two decimal places.",
                    text=text,
                    whole=whole + rest,
                )
            )
    if not (parts := _NUMBER.fullmatch(number)):
        return text
    whole = re.sub("[^0-9]", "", parts["whole"])
    symbol = (found["before"] + found["after"]).strip()
    return symbol + ".".join(filter(None, [whole, parts["fraction"]]))


def write_amount(amount: Money) -> Phrase:
    """Write a sum for a form's field, so that `read_amount` reads it back the same."""
    digits = str(amount.decimal)
    return Phrase.of(lambda: digits.replace(".", get_decimal_symbol(languages.locale())))


class DayField(forms.DateField):
    """An optional day, from a date picker or else typed in figures."""

    def __init__(self, *, label: str) -> None:
        super().__init__(label=label, required=False, input_formats=["%Y-%m-%d"])

    def to_python(self, value: Any) -> date | None:
        if not (found := _DATE.fullmatch(str(value).strip())):
            return super().to_python(value)
        first, second, year = map(int, found.groups())
        readings = {}
        for order, month, day in (("dMy", second, first), ("Mdy", first, second)):
            with suppress(ValueError):
                readings[order] = date(year, month, day)
        if own := readings.get(_order_of(languages.locale())):
            return own
        if len(days := set(readings.values())) > 1:
            raise forms.ValidationError(
                phrase(
                    "“{text}” could be two different days. Write the year, the month and then the "
                    "day, like {example}.",
                    text=found[0],
                    example=min(days).isoformat(),
                )
            )
        return days.pop() if days else super().to_python(value)


def _order_of(locale: Locale) -> str:
    """Return the order of a date's figures, such as "dMy". English has none without a region."""
    if str(locale) == languages.ENGLISH:
        return ""
    return "".join(dict.fromkeys(re.findall("[dMy]", locale.date_formats["short"].pattern)))
