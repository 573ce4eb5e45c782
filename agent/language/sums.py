"""Finds the sums of money that a message names."""

import re
from contextlib import suppress

from rebooking.core.errors import Invalid
from rebooking.core.money import Money
from review.checks.parsing import lexicon

_NUMBER = r"\d(?:[\d,]*\d)?(?:\.\d+)?"


def find(text: str) -> list[Money]:
    sums = []
    for currency, names in lexicon.CURRENCY_NAMES.items():
        sign = "|".join(map(re.escape, (currency.lower(), *names)))
        before = rf"(?<![a-z])(?:{sign}) ?({_NUMBER})(?![\dk]|[.,]\d)"
        after = rf"(?<![\d.,$€£])({_NUMBER}) ?(?:{sign})(?!\w)"
        for found in re.finditer(f"{before}|{after}", text.lower()):
            with suppress(Invalid):
                sums.append(Money.parse(found[1] or found[2], currency))
    return sums
