"""Masks card and passport numbers in a passenger's message or a staff note, before it is stored."""

import re
from collections.abc import Callable

from rebooking.core.phrases import Phrase, local, phrase

_CARD = phrase("[card ending {digits}]")
_PASSPORT = phrase("[passport number]")
_REMOVED = phrase("[removed]")
_MASKED_CARD = re.compile(r"\[card ending (\d{4})\]")

# The separators that people type between a card's digits. U+200B is a zero-width space, and U+2010
# to U+2015 are dashes.
_GAP = r"[\s.,/_\-\u200b\u2010-\u2015]{0,3}"
_DIGIT_RUN = re.compile(rf"\d(?:{_GAP}\d){{12,}}")
_CARD_GROUPINGS = re.compile(r"1[4-9]|4 4 4 [2-4]|4 4 4 4 3|4 6 [45]|8 8|4 12")
_MAX_GROUPS = 5
# The first digits and lengths that the card schemes use.
_ISSUED = re.compile(
    r"(?:2[2-7]|5\d)\d{14}|4\d{15}(?:\d{3})?|(?:3[47]|1\d)\d{13}|3[0689]\d{12,14}|(?:35|6\d)\d{14,17}"
)
_SAYS_CARD = re.compile(r"\b(?:card|visa|amex|mastercard|tarjeta|carte)\b\D{0,20}$", re.I)
_SAYS_OTHERWISE = re.compile(r"(?:\+|\b(?:flights?|tickets?)(?: numbers?)?\W{0,3})$", re.I)
_SECURITY_CODE = re.compile(
    r"\b((?:cvv2?|cvc2?|csc|security code)(?![a-z])\D{0,12})\d{3,4}\b", re.I
)

# Formats that only a passport number has: no flight number or booking reference matches them.
_PASSPORT_SHAPE = re.compile(
    r"\b(?:[A-Z]\d{7,8}|[A-Z]{2}\d{6,7}|\d\d[A-Z]{2}\d{5})\b(?!(?:-[\da-f]{4}){3})",  # Not a UUID.
    re.I,
)
_SAYS_PASSPORT = re.compile(r"pass?[aei]?port|reisepass|\bppt?\b|travel doc", re.I)
_COULD_BE_A_PASSPORT = re.compile(
    r"""
    (?:\b|(?<=passport))
    (?<![$€£¥+]) (?<!\d[-.]) (?<!\d\)\ )        # Not a sum, or the end of a phone number.
    (?![A-Z]{3}\d{4}\b)                         # Not a flight, like JBU1234.
    (?!\d\d?(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\d)
    (?: (?=(?:[A-Z]{0,6}\d){3})[A-Z\d]{7,9}
      | (?<!\d\ )\d{3}[ -]\d{3}[ -]\d{3}(?![ -]\d{3})
      | (?-i:[A-Z]{1,2})[ -]\d{6,8}
      | [A-Z]\d{3,4}[ -]\d{4}  # In groups, like L898 9023.
    )\b (?![.,:]\d{1,2}\b)
    """,
    re.I | re.X,
)


def masked(text: str) -> str:
    """Return `text` with card numbers, security codes and passport numbers replaced by labels."""
    text = _DIGIT_RUN.sub(_without_cards, text)
    text = _SECURITY_CODE.sub(rf"\1{_REMOVED}", text)
    text = _PASSPORT_SHAPE.sub(_PASSPORT, text)
    if _SAYS_PASSPORT.search(text):
        return _COULD_BE_A_PASSPORT.sub(_PASSPORT, text)
    return text


def with_local_labels(text: str) -> Phrase:
    """Return a masked message for its writer. It is stored with English labels, for staff."""

    def translate() -> str:
        shown = _MASKED_CARD.sub(lambda card: local(_CARD.format(digits=card[1])), text)
        return shown.replace(_PASSPORT, local(_PASSPORT)).replace(_REMOVED, local(_REMOVED))

    return Phrase(text, translate)


def _without_cards(found: re.Match[str]) -> str:
    """Mask the card numbers in one run of digits.

    One in ten of all numbers passes the Luhn check, so the grouping of the digits and the words
    before them are taken into account too.
    """
    run, lead_in = found[0], found.string[: found.start()][-40:]
    is_called_a_card = bool(_SAYS_CARD.search(lead_in))
    is_called_otherwise = bool(_SAYS_OTHERWISE.search(lead_in))
    digits, is_evenly_spaced = _digits(run), len(set(re.findall(r"\D+", run))) <= 1
    if is_called_a_card and 13 <= len(digits) <= 19 and _passes_luhn(digits):
        return _mask(run)
    if (
        is_evenly_spaced
        and not is_called_otherwise
        and _ISSUED.fullmatch(digits)
        and _passes_luhn(digits)
    ):
        return _mask(run)
    # A card number may be next to other numbers, such as its expiry date.
    run = _mask_each(run, lambda card: _passes_luhn(_digits(card)))
    if is_called_otherwise:
        return run
    # A mistyped card number fails the Luhn check, but still gives most of the real one away.
    return _mask_each(
        run, lambda card: is_called_a_card or (len(_digits(card)) == 16 and "," not in card)
    )


def _mask_each(run: str, is_a_card: Callable[[str], bool]) -> str:
    """Mask each sequence of digit groups that `is_a_card` accepts.

    Where two such sequences overlap, either could be the card, so one mask covers both.
    """
    groups = list(re.finditer(r"\d+", run))
    spans: list[tuple[int, int]] = []
    for at, first in enumerate(groups):
        for last in groups[at : at + _MAX_GROUPS]:
            start, end = first.start(), last.end()
            if _is_laid_out_as_a_card(run[start:end]) and is_a_card(run[start:end]):
                if spans and start < spans[-1][1]:
                    start, end = spans[-1][0], max(end, spans.pop()[1])
                spans.append((start, end))
    for start, end in reversed(spans):
        run = run[:start] + _mask(run[start:end]) + run[end:]
    return run


def _mask(card: str) -> str:
    return _CARD.format(digits=_digits(card)[-4:])


def _is_laid_out_as_a_card(written: str) -> bool:
    grouping = " ".join(str(len(group)) for group in re.findall(r"\d+", written))
    is_grouped = "[" not in written and "]" not in written and _CARD_GROUPINGS.fullmatch(grouping)
    return bool(is_grouped and _ISSUED.fullmatch(_digits(written)))


def _digits(written: str) -> str:
    """Return only the digits, as 0 to 9, whichever script they were typed in."""
    return "".join(str(int(character)) for character in written if character.isdecimal())


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(product, 10)) for product in doubled) % 10 == 0
