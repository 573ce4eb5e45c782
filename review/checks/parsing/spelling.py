"""One spelling for what can be written several ways: numbers, contractions and abbreviations."""

import re
from collections.abc import Iterator

from text_to_num import Token, find_numbers

from review.checks.parsing.text import Edit, Text, joined

_TOKEN = re.compile(r"[a-z]+|[^a-z -]+| - ")
_PEOPLE = "i|we|you|they|he|she|it|that|there|here|what|who"
_RESPELLINGS = [
    (re.compile(joined(pattern)), new)
    for pattern, new in {
        r"\b(?:can'?t|cannot)\b": "can not",
        r"\bwon'?t\b": "will not",
        r"""n't\b|(?:(?<=\bdo)|(?<=\bis)|(?<=\bdid)|(?<=\bhas)|(?<=\bwas)|(?<=\bare)|(?<=\bdoes)
            |(?<=\bhave))nt\b""": " not",
        r"'ll\b|(?<=\bi)ll(?= (?!and |or |with )[a-z])|(?<=\byou)ll\b": " will",
        r"'ve\b|(?:(?<=\bi)|(?<=\bwe)|(?<=\byou))ve\b": " have",
        r"'re\b|(?<=\byou)re\b": " are",
        r"(?<=\bi)'?m\b": " am",
        r"(?<=[a-z])'d\b(?= (?:already )?(?:\w+ed|paid|been)\b)(?! need)": " had",
        r"(?<=[a-z])'d\b": " would",
        r"'s(?= (?:been|gone|got|left)\b)": " has",
        r"(?<=\blet)'s\b": " us",
        r"'s(?= (?:[a-z]{2,12}ed|now|all|on|being|a|the|only|still|not|already|paid|sent|held"
        r"|yours)\b)": " is",
        r"\bu\b(?![.-])": "you",
        r"\bur\b": "your",
        r"\bgonna\b": "going to",
        r"\b(?:tmrw|tmr|tomoz)\b": "tomorrow",
        r"\bflt\b\.?": "flight",
        r"\be\.g\.": "for example",
        r"\be-mail": "email",
        r"\bre-(?=book|rout|issu)": "re",
        r"\bno\.(?= ?\d)": "number",
        r"(?<=\d) ?o'? ?clock\b": " oclock",
    }.items()
]
_IS = re.compile(rf"\b(?:{_PEOPLE})('s)\b")
_INITIALS = re.compile(r"(?<![a-z])([ap]\. ?m|u\.[sk])\b(\.)?")
_NEW_SENTENCE = re.compile(r" (?!(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|[A-Z]{2}))[A-Z]|\n|$")
_SHORTENED = re.compile(
    r"\b(?:mrs?|ms|dr|st|ft|approx)(\.) "
    r"|\b(?:jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec|mon|tues?|wed|thu|thurs|fri|sat|sun)"
    r"(\.)(?=,| \d| at | feb| jan)"
)
_NOUGHT = re.compile(r"(?<=\d[ -])(?:oh|o)(?=[ -](?:\d|oh\b))|\boh(?= \d{1,4} (?:\d|hours))")
_A_HUNDRED = re.compile(r"\ba (?=1000?\b|1\d\d\b)")


class _Word(Token):  # type: ignore[misc]
    def __init__(self, found: re.Match[str]) -> None:
        self.found = found

    def text(self) -> str:
        return self.found[0]

    def nt_separated(self, previous: "_Word") -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def respell(text: Text) -> Text:
    """Makes “we'll refund two hundred dollars” into “we will refund 200 dollars”."""
    text = text.rewritten([*_words(text), *_numbers(text)])
    noughts = [(*each.span(), "0") for each in _NOUGHT.finditer(text.low)]
    return text.rewritten([*noughts, *((*a.span(), "") for a in _A_HUNDRED.finditer(text.low))])


def _words(text: Text) -> Iterator[Edit]:
    for pattern, new in _RESPELLINGS:
        yield from ((*found.span(), new) for found in pattern.finditer(text.low))
    yield from ((*found.span(1), " is") for found in _IS.finditer(text.low))
    for found in _SHORTENED.finditer(text.low):
        yield *found.span(found.lastindex or 0), ""
    for found in _INITIALS.finditer(text.low):
        letters = found[1][0] + found[1][-1]
        if letters[0] == "u":
            yield *found.span(), letters.upper()
        else:
            ends_sentence = found[2] and _NEW_SENTENCE.match(text.plain, found.end())
            yield *found.span(), letters + ("." if ends_sentence else "")


def _numbers(text: Text) -> Iterator[Edit]:
    words = [_Word(found) for found in _TOKEN.finditer(text.low)]
    for number in find_numbers(words, "en", 0):
        first, last = words[number.start].found, words[number.end - 1].found
        if text.low[first.start() : last.end()] not in ("o", "first", "second", "million"):
            yield first.start(), last.end(), number.text
