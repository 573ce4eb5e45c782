"""Reads what kind of money a passenger asks for. Only the fare counts as a refund."""

import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from agent.language import phrases
from rebooking.core.errors import Invalid
from rebooking.core.money import Money
from review.checks.parsing import lexicon

_FOOD = r"meals?|food|dinner|lunch|eat"
_RIDES = r"taxi|cab|uber|lyft|shuttle"
# The keys appear in the notes for staff.
_EXTRAS = {
    "somewhere to stay": (
        r"hotels?|motel|(?<!leg )rooms?|accomm?odations?|lodging|sleep|beds?|put (?:me|us) up"
        r"|(?:to|we|i) stay(?! (?:at )?home| put| here)|spend the night"
    ),
    "expenses": (
        rf"expenses?|receipts?|{_FOOD}|{_RIDES}|parking|wages|rental|clothes|toiletries"
        r"|out of pocket"
    ),
    "compensation": (
        r"compensat\w+|comp|(?:eu|ec|uk) ?261|appr|damages|partial refund|the difference"
    ),
    "a voucher or miles": r"vouchers?|(?:a|some|travel|flight) credit(?! card)|miles|points",
    "a fee back": r"fees?|upgrade|wi-?fi|legroom|charged(?: me| us)? twice|double billed",
}
# An offer covers everyone on the booking, so a claim for part of the party needs staff.
_SOME_OF_THE_PARTY = (
    r"(?:just|only) (?:for )?(?:my (?:husband|wife|partner|son|daughter|friend|mother|father)"
    r"|his|her|mine|one)|one of (?:us|the|our)|(?:his|her|one) (?:ticket|fare) only"
)
_GOODWILL = r"good ?will|gesture|for (?:the|my|our|all the) (?:trouble|inconvenience|hassle)"
_FARE = (
    r"ref[und]{2,3}\w*|back|return\w*|cancel|fare|tickets?"
    r"|(?:the|my|our) money|cash|reimburs\w+"
)
_PLAINLY_THE_FARE = r"refund\w*|money back|fare"
_CARE = rf"{_EXTRAS['somewhere to stay']}|{_FOOD}"
_SPENT = rf"reimburs\w+|receipts?|expenses?|paid|spent|bought|{_RIDES}|miles|points"
_CURRENCIES = {
    code: "|".join(map(re.escape, (code.lower(), *names)))
    for code, names in lexicon.CURRENCY_NAMES.items()
}
_NUMBER = r"\d(?:[\d,]*\d)?(?:\.\d+)?"


class Kind(Enum):
    FARE = auto()
    GOODWILL = auto()
    FOR_STAFF = auto()


@dataclass(frozen=True)
class Claim:
    kind: Kind
    extras: list[str]
    """What they ask for besides the fare, in words for staff."""
    sums: list[Money]
    entitlement: str | None = None
    """"compensation" or "care", if they ask for only that and name no sum of their own."""


def read_claim(text: str) -> Claim:
    asked = ", ".join(phrases.unrefused_clauses(text)).lower()
    extras = [name for name, words in _EXTRAS.items() if _says(words, asked)]
    if _says(_SOME_OF_THE_PARTY, asked):
        extras.append("money for only some of the party")
    sums = _sums(asked)
    if _says(_GOODWILL, asked):
        is_plain = len(sums) == 1 and not extras and not _says(_PLAINLY_THE_FARE, asked)
        kind = Kind.GOODWILL if is_plain else Kind.FOR_STAFF
        extras.append("goodwill")
    else:
        kind = Kind.FARE if _says(_FARE, asked) and not extras else Kind.FOR_STAFF
    if extras and _says(_PLAINLY_THE_FARE, asked):
        extras.append("perhaps the fare too")
    return Claim(kind, extras, sums, None if sums else _entitlement(asked, extras))


def _entitlement(asked: str, extras: list[str]) -> str | None:
    if extras == ["compensation"]:
        return "compensation"
    may_be_care = {"somewhere to stay", "expenses", "a voucher or miles"}.issuperset(extras)
    return "care" if may_be_care and _says(_CARE, asked) and not _says(_SPENT, asked) else None


def _says(words: str, text: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b", text))


def _sums(text: str) -> list[Money]:
    sums = []
    for currency, sign in _CURRENCIES.items():
        before = rf"(?<![a-z])(?:{sign}) ?({_NUMBER})(?![\dk]|[.,]\d)"
        after = rf"(?<![\d.,$€£])({_NUMBER}) ?(?:{sign})(?!\w)"
        for found in re.finditer(f"{before}|{after}", text):
            with suppress(Invalid):
                sums.append(Money.parse(found[1] or found[2], currency))
    return sums
