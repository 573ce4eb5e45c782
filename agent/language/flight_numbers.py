"""The flight that a passenger asks for by its number."""

import re
from collections.abc import Collection

from agent.language import clauses
from agent.language.times import MONTHS

_NOT_A_FLIGHT = (
    r"(?![:./-]\d| ?(?:[ap]\.?m|th|hours?|hrs?|min\w*|days?|weeks?|people|seats?|of|me|us|to \d"
    rf"|times|o'?clock|{'|'.join(rf'{month}[a-z]*' for month in MONTHS)})\b)"
)
_FLIGHT = re.compile(
    r"(?:(?i:\b(?:flight|flt|fl)\.? ?(?:number|no\.?)? ?#? ?"
    r"(?:(?!at|on|in|by|to|or|is)[a-z][a-z\d] ?)?)"
    r"|(?i:\bon )#|\b(?!AT|ON|IN|BY|TO|OR|IS|OF|MY)(?:[A-Z][A-Z\d]) ?(?=\d\d)"
    r"|(?i:\b(?:me|us) on )(?=\d{3}))"
    rf"(?P<number>\d{{1,4}})\b(?i:{_NOT_A_FLIGHT})"
)


def asked_for(text: str, *, booked: Collection[int]) -> int | None:
    """The first number asked for that is not one of the flights that they have."""
    found = (each for clause in clauses.asked_for(text) for each in _FLIGHT.finditer(clause))
    numbers = (int(each["number"]) for each in found)
    return next((number for number in numbers if number and number not in booked), None)


def without(text: str, number: int | None) -> str:
    """The text with that flight left unnamed, so that the times beside it read as wishes."""
    return _FLIGHT.sub(lambda each: "it" if int(each["number"]) == number else each[0], text)
