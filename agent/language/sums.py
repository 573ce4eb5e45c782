"""Finds the sums of money that a message names."""

import re
from contextlib import suppress

from text_to_num import alpha2digit

from agent.language import glossing
from rebooking.core.errors import Invalid
from rebooking.core.languages import ENGLISH
from rebooking.core.money import USD, Money
from review.checks.parsing import figures
from review.checks.parsing.text import Taken, fold

_WORDS = re.compile(r"(?<![^\W\d_])(?![A-Z]{2,3}\b)[^\W\d_]{3,}(?:[ -][^\W\d_]+)?")
"""One or two words, as in "dólares canadienses", but no code such as CHF or the US of US$."""
_BETWEEN_THOUSANDS = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")


def find(message: str, paid_in: str, language: str = ENGLISH) -> list[Money]:
    """Return the sums that name a currency. $ or kr means the booking's own, if it can."""
    text, sums = fold(message if language == ENGLISH else _in_english(message, language)), []
    for amount in Taken(text).free(figures.amounts_in(text)):
        possible = amount.currencies & {paid_in} or amount.currencies & {USD} or amount.currencies
        if len(possible) == 1:
            with suppress(Invalid):
                sums.append(Money.from_decimal(amount.value, *possible))
    return sums


def _in_english(message: str, language: str) -> str:
    """Gloss the words alone, since the rules for dates and clocks would rewrite "12.50"."""
    with suppress(ValueError):  # text2num does not know every language.
        message = alpha2digit(message, language)
    message = _BETWEEN_THOUSANDS.sub("", message)
    return _WORDS.sub(lambda words: glossing.of(words[0], language).text, message)
