"""Sentences in other languages, of which only the figures can be read."""

import re
from collections.abc import Iterator

from review.checks.parsing.text import Edit, Span, Text, joined
from review.checks.parsing.vocabulary import is_foreign, is_ordinary

_WORD = re.compile(r"\b[A-Za-z]{2,}\b")
_SIGN = r"(?:[$€£¥₹]|\b(?:USD|CAD|EUR|GBP|CHF)\b|\b[A-Z]{3}(?=\d))"
_NUMBER = r"\d{1,9}(?:[.,]\d{1,3}| \d{3}\b){0,4}"
_FIGURE = re.compile(
    joined(rf"""(?<![A-Z\d])(?:[A-Z][A-Z\d] ?\d{{1,4}})(?![\d:]|[.,]\d)
    |(?<![\d:])\d\d?[:h]\d\d(?: ?(?:AM|PM|pm)\b)?
    |(?P<amount>{_SIGN} ?{_NUMBER}|(?<![\d:]){_NUMBER} ?{_SIGN})""")
)
_LONG_ENOUGH_TO_TELL = 7


def foreign_sentences(original: str, text: Text) -> list[Span]:
    return [span for span in text.sentences() if _is_foreign(original, text, span)]


def only_figures(text: Text, sentences: list[Span]) -> Text:
    """Each on its own line. Read as English, the German “611 am Montag” would be a time."""
    return text.rewritten(edit for span in sentences for edit in _between_figures(text, *span))


def _is_foreign(original: str, text: Text, span: Span) -> bool:
    words = list(_WORD.finditer(text.plain, *span))
    others = [each for each in words if not _looks_english(each[0])]
    english = len(words) - len(others)
    telling = sum(is_foreign(each[0]) for each in others)
    # Counted by letter, since some scripts have no spaces.
    accented = sum(
        letter.isalpha() and not letter.isascii()
        for each in others
        for letter in original[slice(*text.in_original(each.span()))]
    )
    if len(words) >= _LONG_ENOUGH_TO_TELL and english * _LONG_ENOUGH_TO_TELL <= len(words):
        return True
    is_mostly_other = len(others) > english
    return is_mostly_other and telling + accented >= max(1, english)


def _looks_english(word: str) -> bool:
    return is_ordinary(word) or word.endswith(("ed", "ing", "ly"))


def _between_figures(text: Text, start: int, end: int) -> Iterator[Edit]:
    for found in _FIGURE.finditer(text.plain, start, end):
        if found.start() > start:
            yield start, found.start(), "\n"
        if found["amount"]:
            yield *found.span(), found[0].replace(" ", "")
        start = found.end()
    if end > start:
        yield start, end, "\n"
