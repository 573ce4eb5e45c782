"""Normalises a reply for parsing, while remembering where each character came from.

`fold` reduces it to plain characters, and `respell` gives numbers, contractions and abbreviations
one spelling. A finding in the result can still point at the words as they were written.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol, TypeVar

from anyascii import anyascii
from text_to_num import Token, find_numbers

from review.checks.parsing.lexicon import SHORT_TOMORROW, joined

Span = tuple[int, int]
Edit = tuple[int, int, str]

ALONE = r"(?<![\w$€£])(?<!\d[:.,/])"
"""A pattern to put before a number, so that it is not the tail of a word, amount or other number.
"""
_GAP = "~"
"""Replaces text that has been checked and removed."""

# Transliteration goes by sound, and would turn the Cyrillic letter that looks like p into r.
_LOOK_ALIKES = dict(
    zip(
        "аеорсухіјѕԁһԛԝАВЕКМНОРСТУХІЈЅοανρικυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ",
        "aeopcyxijsdhqwABEKMHOPCTYXIJSoavpikuABEZHIKMNOPTYX",
        strict=True,
    )
)
_MARKS = {"—": " - ", "•": "-", "→": " to ", "«": '"', "»": '"', "\t": " ", "*": "", "`": ""}
_UNUSUAL = re.compile(r"[^\n -)+-_a-~]")
_SPACES = re.compile(r" {2,}")
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')\]]{0,2} |\n")


@dataclass(frozen=True)
class Text:
    """Rewritten text, with each character's start and end in the original. It is hashable."""

    plain: str
    starts: Sequence[int]
    ends: Sequence[int]

    @classmethod
    def of(cls, original: str) -> "Text":
        return cls(original, range(len(original)), range(1, len(original) + 1))

    @cached_property
    def low(self) -> str:
        return self.plain.lower()

    def in_original(self, span: Span) -> Span:
        """Convert a span of this text to a span of the original."""
        return self.starts[span[0]], self.ends[span[1] - 1]

    def rewritten(self, edits: Iterable[Edit]) -> "Text":
        """Apply (start, end, replacement) edits.

        Where two overlap, the one that starts first wins.
        """
        parts: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        done = 0
        for start, end, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
            if start >= done:
                parts += self.plain[done:start], new
                starts += [*self.starts[done:start], *[self.starts[start]] * len(new)]
                ends += [*self.ends[done:start], *[self.ends[end - 1]] * len(new)]
                done = end
        if not parts:
            return self
        plain = "".join(parts) + self.plain[done:]
        return Text(plain, (*starts, *self.starts[done:]), (*ends, *self.ends[done:]))

    def without(self, spans: Iterable[Span]) -> "Text":
        return self.rewritten((start, end, _GAP) for start, end in spans)

    def sentences(self) -> Iterator[Span]:
        start = 0
        for found in _SENTENCE_END.finditer(self.plain):
            if end := len(self.plain[start : found.end()].rstrip()):
                yield start, start + end
            start = found.end()
        if self.plain[start:].strip():
            yield start, len(self.plain)


class _Mention(Protocol):
    @property
    def span(self) -> Span: ...


Mention = TypeVar("Mention", bound=_Mention)


class Taken:
    """Tracks the spans that have been read, so that 7.05 is a time or an amount, never both."""

    def __init__(self, text: Text) -> None:
        self._taken = bytearray(len(text.plain))

    def claim(self, span: Span) -> bool:
        """Take the span if all of it is free, and return whether it was."""
        start, end = span
        if is_free := not any(self._taken[start:end]):
            self._taken[start:end] = b"\1" * (end - start)
        return is_free

    def free(self, mentions: Iterable[Mention]) -> list[Mention]:
        """Take and return the mentions whose spans are still free."""
        return [mention for mention in mentions if self.claim(mention.span)]


def fold(original: str) -> Text:
    """Reduce text to how it looks: ASCII and currency signs, with nothing invisible or bold."""
    text = Text.of(original)
    text = text.rewritten(
        (*match.span(), _folded(match[0])) for match in _UNUSUAL.finditer(original)
    )
    return text.rewritten((*match.span(), " ") for match in _SPACES.finditer(text.plain))


@lru_cache(maxsize=1024)
def _folded(character: str) -> str:
    if (known := _MARKS.get(character, _LOOK_ALIKES.get(character))) is not None:
        return known
    category, usual = unicodedata.category(character), unicodedata.normalize("NFKC", character)
    if category == "Sc":
        return usual[0]
    if category in ("Zl", "Zp"):
        return "\n"
    if category[0] in "CM":
        return ""
    if category == "So" and not usual.isalnum():
        return " "
    return anyascii(character)[:3]


# Normalising the spelling


_TOKEN = re.compile(r"[a-z]+|[^a-z -]+| - ")
_ANY_TOKEN = re.compile(r"[^\W\d_]+|[\d_]+|[^\w\s-]+| - |\n")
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
        rf"\b(?:{SHORT_TOMORROW})\b": "tomorrow",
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
_CODE_AND_NUMBER = re.compile(r"[A-Z]{2} ?\d")
_A_HUNDRED = re.compile(r"\ba (?=1000?\b|1\d\d\b)")


class _Word(Token):  # type: ignore[misc]
    """A token in the form that text2num takes."""

    def __init__(self, found: re.Match[str]) -> None:
        self.found = found

    def text(self) -> str:
        return self.found[0].lower()

    def nt_separated(self, previous: "_Word") -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


@lru_cache(maxsize=64)
def respell(text: Text) -> Text:
    """Make "we'll refund two hundred dollars" into "we will refund 200 dollars"."""
    text = text.rewritten([*_words(text), *_numbers(text)])
    noughts = [(*match.span(), "0") for match in _NOUGHT.finditer(text.low)]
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


def spelt_numbers(text: str, language: str) -> Iterator[tuple[Span, float]]:
    """Yield the numbers that are spelt out. Raise `ValueError` if text2num lacks the language."""
    words = [_Word(found) for found in _ANY_TOKEN.finditer(text)]
    for number in find_numbers(words, language, 0):
        start, end = words[number.start].found.start(), words[number.end - 1].found.end()
        if text[start:end].lower() != "o":
            yield (start, end), number.value


def _numbers(text: Text) -> Iterator[Edit]:
    words = [_Word(found) for found in _TOKEN.finditer(text.low)]
    for number in find_numbers(words, "en", 0):
        first, last = words[number.start].found, words[number.end - 1].found
        if _CODE_AND_NUMBER.match(text.plain, first.start()):
            continue  # The airline's code in "OS 504" is read as noughts.
        if text.low[first.start() : last.end()] not in ("o", "first", "second", "million"):
            yield first.start(), last.end(), number.text
