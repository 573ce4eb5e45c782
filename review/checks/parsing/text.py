"""Text that is rewritten to be easier to read, and remembers where each character came from."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol, TypeVar

from anyascii import anyascii

Span = tuple[int, int]
Edit = tuple[int, int, str]

ALONE = r"(?<![\w$€£])(?<!\d[:.,/])"
"""Comes before a number that is not the tail of a word, an amount or another number."""
_GAP = "~"
"""Stands where something has been dealt with and taken out."""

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
        return self.starts[span[0]], self.ends[span[1] - 1]

    def rewritten(self, edits: Iterable[Edit]) -> "Text":
        """Where two edits overlap, the one that starts first wins."""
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
        return Text(plain, [*starts, *self.starts[done:]], [*ends, *self.ends[done:]])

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
    """A stretch of text is one thing: 7.05 is a time or an amount, and never both."""

    def __init__(self, text: Text) -> None:
        self._taken = bytearray(len(text.plain))

    def claim(self, span: Span) -> bool:
        start, end = span
        if is_free := not any(self._taken[start:end]):
            self._taken[start:end] = b"\1" * (end - start)
        return is_free

    def free(self, mentions: Iterable[Mention]) -> list[Mention]:
        return [each for each in mentions if self.claim(each.span)]


def fold(original: str) -> Text:
    """As it looks: in ASCII and currency signs, with nothing invisible and no emphasis."""
    text = Text.of(original)
    text = text.rewritten((*each.span(), _folded(each[0])) for each in _UNUSUAL.finditer(original))
    return text.rewritten((*each.span(), " ") for each in _SPACES.finditer(text.plain))


@lru_cache(maxsize=256)
def any_of(*wordings: str) -> re.Pattern[str]:
    """A pattern for whole words. Line breaks in it are only layout."""
    return re.compile(rf"\b(?:{joined('|'.join(wordings))})(?!\w)")


def joined(pattern: str) -> str:
    return re.sub(r"\n *", "", pattern)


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
