"""Rewrites a message into the few English words that the engine's patterns look for.

So the logic for days, times and directions is written once, and a language needs only its
`words.txt`. The result is a gloss, and no translation: "el lunes a las 9 de la noche, porfa"
becomes "monday at 9 pm, please". Each word that no rule knows becomes "_", so that a foreign word
is never taken for an English one.

`words.txt` holds rules, which are applied in order. A line may hold several, with " ; " between.

- A rule is `pattern = replacement`. The pattern is a regular expression for whole words, in lower
  case and without accents. The replacement may be empty, and may name groups, as in `\\1`.
- English is written in capitals, so that a later rule can tell it from the language's own words.
- `~word` also matches that word with a letter dropped, doubled or swapped with the next.
- `@name = pattern` names a pattern for later rules. Those in `_NAMED` are always there.

`times.py` reads some forms besides English: `8 LESS 15` is 7:45, `8H30` is on the 24-hour clock,
`9 OF MONTH 2` is 9 February, `2 OF THE MONTH` is the 2nd, and `FROM12TO19` is a part of the day.
`NEXT MONTH` stands for any date that is too vague to search on.
`simple_parts.py` lists the words for passengers and journeys.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

from anyascii import anyascii

from agent.language.reading import Mention, Reading
from rebooking.core import languages
from rebooking.core.languages import ENGLISH
from review.checks.parsing.lexicon import MONTHS, WEEKDAYS

UNKNOWN = "_"

_MONTH = "|".join(MONTHS).upper()
_NAMED = {
    "weekday": "|".join(WEEKDAYS).upper(),
    "month": _MONTH,
    "hour": r"(?<!\d[:.,/])(?:[01]?\d|2[0-4])",
    "clock": r"(?<!\d[:.,/])(?:[01]?\d|2[0-4])(?:[:H][0-5]\d| LESS \d\d?)?",
    "date": r"(?<!\d[:.,/])(?:0?[1-9]|[12]\d|3[01])",
    # After a number: that it is not yet part of a time, a date or a period.
    "bare": rf"(?![:.,/]?\d|\w| (?:[AP]M|LESS|HOURS|MINUTES|DAYS|OF|{_MONTH})\b)",
}
_EDGE = r"(?:(?<!\w)|(?!\w))"
_LEFT_OVER = re.compile(r"\b(?![a-z][a-z\d]\d{2,4}\b)\w*[a-z]\w*")
"""A word that no rule has rewritten, unless it is a flight number."""

Span = tuple[int, int]
_Letters = list[tuple[str, Span]]


@dataclass(frozen=True)
class Gloss:
    text: str
    """In lower case."""
    sources: tuple[Span, ...]
    """The stretch of the message that each character came from."""

    def source_of(self, start: int, end: int) -> Span:
        """Return the stretch of the message that a stretch of the gloss came from."""
        return _hull([self.sources[at] for at in range(start, end) if self.text[at] != " "])

    def made_from(self, start: int, end: int) -> Span:
        """Return the stretch of the gloss that a stretch of the message became. It may be empty."""
        made = [
            (at, at + 1)
            for at, (first, last) in enumerate(self.sources)
            if first < end and start < last and self.text[at] != " "
        ]
        before = sum(last <= start for _, last in self.sources)
        return _hull(made) if made else (before, before)

    def before(self, start: int) -> str:
        """Return the gloss of what comes before this place in the message."""
        return self.text[: self.made_from(start, start + 1)[0]]


@lru_cache(maxsize=256)
def of(text: str, language: str) -> Gloss:
    """Return a message's gloss. That of an English one is its own words."""
    letters = _squeezed([(c, (at, at + 1)) for at, one in enumerate(text) for c in _folded(one)])
    words = "".join(letter for letter, _ in letters)
    for pattern, replacement in _rules(language):
        if matches := list(pattern.finditer(words)):
            for match in reversed(matches):
                letters[match.start() : match.end()] = _replaced(match, replacement, letters)
            letters = _squeezed(letters)
            words = "".join(letter for letter, _ in letters)
    return Gloss(words.lower(), tuple(source for _, source in letters))


def knows(word: str, language: str) -> bool:
    """Whether a rule rewrites this word when it stands alone."""
    return language != ENGLISH and of(word, language).text != UNKNOWN


def in_english(reading: Reading, mentions: list[Mention]) -> tuple[Reading, list[Mention]]:
    """Return a message with its gloss for its text, and its mentions where they are in that."""
    if reading.language == ENGLISH:
        return reading, mentions
    gloss = of(reading.text, reading.language)
    spans = (gloss.made_from(mention.start, mention.end) for mention in mentions)
    moved = [replace(m, start=a, end=b) for m, (a, b) in zip(mentions, spans, strict=True)]
    return replace(reading, text=gloss.text, language=ENGLISH), moved


@cache
def _rules(language: str) -> list[tuple[re.Pattern[str], str]]:
    if language == ENGLISH:
        return []
    named, rules = dict(_NAMED), []
    for line in languages.data_lines(language, "words.txt"):
        for rule in line.split(" ; "):
            words, _, english = (side.strip() for side in rule.rpartition(" ="))
            if not words:
                raise ValueError(f"{language}/words.txt has no “pattern =” in: {rule}")
            if re.fullmatch(r"@\w+", words):
                named[words[1:]] = _expanded(english, named)
            else:
                rules.append((re.compile(f"{_EDGE}(?:{_expanded(words, named)}){_EDGE}"), english))
    return [*rules, (_LEFT_OVER, UNKNOWN)]


def _expanded(pattern: str, named: dict[str, str]) -> str:
    pattern = re.sub(r"~([a-z]+)", lambda word: f"(?:{'|'.join(_typos(word[1]))})", pattern)
    return re.sub(r"@([a-z]+)", lambda name: f"(?:{named[name[1]]})", pattern)


def _typos(word: str) -> Iterator[str]:
    yield "".join(f"{letter}+" for letter in word)
    for at in range(1, len(word)):
        yield word[:at] + word[at + 1 :]
        yield word[:at] + word[at + 1 : at + 2] + word[at] + word[at + 2 :]


def _replaced(match: re.Match[str], replacement: str, letters: _Letters) -> _Letters:
    """Fill in a replacement. A group keeps its source, and new words take that of those dropped.

    So a mention does not spread over the preposition beside it, which has no role.
    """
    pieces = re.split(r"\\(\d)", replacement or " ")
    groups = [match.span(int(number)) for number in pieces[1::2] if match[int(number)]]
    first = min(groups)[0] if groups else match.end()
    dropped = {
        at: letters[at][1]
        for at in range(*match.span())
        if letters[at][0] != " " and not any(start <= at < end for start, end in groups)
    }
    made: _Letters = []
    for index, piece in enumerate(pieces):
        if index % 2:
            made += letters[slice(*match.span(int(piece)))]
        else:
            sources = [source for at, source in dropped.items() if (at > first) == bool(index)]
            source = _hull(sources or [(made[-1] if made else letters[match.start()])[1]])
            made += [(letter, source) for letter in piece]
    return made


def _folded(letter: str) -> str:
    if unicodedata.category(letter) == "So":  # An emoji would become its name.
        return " "
    return " " if letter.isspace() and letter != "\n" else anyascii(letter).lower()


def _squeezed(letters: _Letters) -> _Letters:
    """Leave one space between words."""
    pairs = pairwise([(" ", (0, 0)), *letters])
    return [one for last, one in pairs if one[0] != " " or last[0] != " "]


def _hull(spans: list[Span]) -> Span:
    return min(start for start, _ in spans), max(end for _, end in spans)
