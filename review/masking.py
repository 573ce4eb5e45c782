"""Card and passport numbers are masked before a passenger's message is stored."""

import re

_GAP = r"[ \t\N{NO-BREAK SPACE}.\-\N{EN DASH}]{0,2}"
_DIGIT_RUN = re.compile(rf"\d(?:{_GAP}\d){{12,}}")
_IN_FOURS = re.compile(r"[2-6]\d{3}([ -])\d{4}\1\d{4}\1\d{4}")
_SECURITY_CODE = re.compile(r"\b((?:cvv2?|cvc2?|csc|security code)\b\D{0,12})\d{3,4}\b", re.I)
# One or two letters and seven or eight digits is a passport's shape, and no flight's or booking's.
_PASSPORT_SHAPE = re.compile(r"\b[A-Z]{1,2}\d{7,8}\b", re.I)
_SAYS_PASSPORT = re.compile(r"pass?e?port|pasaporte|reisepass|\bppt\b|travel document", re.I)
_COULD_BE_A_PASSPORT = re.compile(
    r"\b(?:(?=(?:[A-Z]*\d){3})[A-Z\d]{7,10}|\d{3}[ -]\d{3}[ -]\d{3}"
    r"|[A-Z]{1,2}[ -]\d{6,8})\b(?![.,:]\d)",
    re.I,
)


def masked(text: str) -> str:
    text = _DIGIT_RUN.sub(lambda run: _without_cards(run[0]), text)
    text = _SECURITY_CODE.sub(r"\1[removed]", text)
    passports = _COULD_BE_A_PASSPORT if _SAYS_PASSPORT.search(text) else _PASSPORT_SHAPE
    return passports.sub("[passport number]", text)


def _without_cards(run: str) -> str:
    """A run of digits may hold a card between other numbers, such as before its expiry date."""
    groups = list(re.finditer(r"\d+", run))
    for at, first in enumerate(groups):
        for last in reversed(groups[at : at + 19]):
            written = run[first.start() : last.end()]
            digits = "".join(str(int(each)) for each in written if each.isdecimal())
            if _is_a_card(digits) or _IN_FOURS.fullmatch(written):  # The second, though mistyped.
                rest = _without_cards(run[last.end() :])
                return f"{run[: first.start()]}[card ending {digits[-4:]}]{rest}"
    return run


def _is_a_card(digits: str) -> bool:
    """Luhn's check, on a card's length and first digit. Of cards, only Visa's have 13 digits."""
    shaped = (14 <= len(digits) <= 19 and digits[0] in "23456") or (len(digits), digits[0]) == (
        13,
        "4",
    )
    doubled = (
        sum(divmod(int(each) * (1 + at % 2), 10)) for at, each in enumerate(reversed(digits))
    )
    return shaped and sum(doubled) % 10 == 0
