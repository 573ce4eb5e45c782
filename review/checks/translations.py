"""Checks that a reply's translation has exactly the figures of its English.

The English is checked against the records, so the same figures in the same order are true as well.
No check can vouch for the words between them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from rebooking.core import languages
from review.checks.parsing import prose
from review.checks.parsing.any_language import Figure, Kind, Meaning, figures_in
from review.checks.parsing.text import Span, Text, fold
from review.checks.records import Records
from review.checks.report import Finding, Translation
from review.translated import paragraphs

_MISSING = "The reply must be written in English, and then translated into {language}."
_PARAGRAPHS = "The translation must have one paragraph for each of the English's {count}."
_ADDED = "The English of this paragraph does not have this {kind}."
_DROPPED = "This lacks the English's {kind}, “{quote}”."
_MOVED = "Each {kind} must come as often as in the English, and in the same order."

_PASSAGE_END = re.compile(r"(?<=[.!?:])\s+|[“”\"\n]")
_WORDS_IN_A_PASSAGE = 3
_MAY_BE_REPEATED = (Kind.NAME, Kind.CODE, Kind.FLIGHT)
"""One language says "it" or "she" where another says the name again."""
_PROPER_NOUN = re.compile(r"\b[A-Z][a-z]+\b")
_BLANK = "~"


@dataclass(frozen=True)
class _Read:
    """A figure, with the one meaning that it is taken in."""

    span: Span
    kind: Kind
    value: object
    is_certain: bool


def compare(
    english: str, translation: Translation, records: Records | None
) -> tuple[list[Finding], str]:
    """Return the findings, and the translation with all that it shares with the English blanked.

    The rest has yet to be checked for links and personal data.
    """
    text = translation.text
    if not text:
        return [_missing(translation, english)], ""
    if not translation.by_staff and (text == english or _is_mostly_foreign(english)):
        return [_missing(translation, english)], text
    ours, theirs = paragraphs(english), paragraphs(text)
    findings, rest, done = [], "", 0
    if len(ours) != len(theirs):
        why = _PARAGRAPHS.format(count=len(ours))
        findings.append(Finding(Finding.Kind.TRANSLATION, 0, len(text), why, in_translation=True))
        ours, theirs = [english], [text]
    names, party = ({records.booking.reference}, records.passengers) if records else (set(), [])
    names.update(name for one in party for name in (one.first_name, one.last_name))
    for original, paragraph in zip(ours, theirs, strict=True):
        start = text.index(paragraph, done)
        faults, unshared = _compare_paragraph(original, paragraph, translation.language, names)
        findings += [
            Finding(Finding.Kind.TRANSLATION, start + first, start + last, why, in_translation=True)
            for (first, last), why in faults
        ]
        rest, done = rest + text[done:start] + unshared, start + len(paragraph)
    return findings, rest


def _missing(translation: Translation, english: str) -> Finding:
    why = _MISSING.format(language=languages.english_name(translation.language))
    return Finding(Finding.Kind.TRANSLATION, 0, len(english), why)


def _is_mostly_foreign(english: str) -> bool:
    text = fold(english)
    foreign = sum(end - start for start, end in prose.foreign_sentences(english, text))
    return 2 * foreign > len(text.plain)


def _compare_paragraph(
    english: str, paragraph: str, tag: str, names: set[str]
) -> tuple[list[tuple[Span, str]], str]:
    if paragraph == english:
        return [], _BLANK * len(paragraph)
    english, paragraph = _without_shared_passages(english, paragraph)
    in_english = figures_in(english, languages.ENGLISH, names)
    # "Santo Domingo" names no Sunday.
    nouns = set(_PROPER_NOUN.findall(_blanked(english, [figure.span for figure in in_english])))
    translated = [
        replace(figure, is_certain=False) if paragraph[slice(*figure.span)] in nouns else figure
        for figure in figures_in(paragraph, tag, names)
    ]
    ours, theirs = _read(in_english, beside=translated), _read(translated, beside=in_english)
    faults = [
        (span or (0, len(paragraph)), why)
        for kind in Kind
        for span, why in _differences(_of_kind(ours, kind), _of_kind(theirs, kind), english)
    ]
    known = {(figure.kind, figure.value) for figure in ours if figure.kind != Kind.NAME}
    shared = [figure.span for figure in theirs if (figure.kind, figure.value) in known]
    return faults, _blanked(paragraph, shared)


def _without_shared_passages(english: str, paragraph: str) -> tuple[str, str]:
    """Blank the sentences that stay in English, such as those of an untranslated article."""
    for passage in map(str.strip, _PASSAGE_END.split(english)):
        if len(re.findall(r"\b[a-z]{2,}\b", passage)) >= _WORDS_IN_A_PASSAGE:
            whole = re.compile(rf"(?<![^\s“\"«„]){re.escape(passage)}(?![^\s”\"»“])")
            if (ours := whole.search(english)) and (theirs := whole.search(paragraph)):
                english = _blanked(english, [ours.span()])
                paragraph = _blanked(paragraph, [theirs.span()])
    return english, paragraph


def _blanked(text: str, spans: list[Span]) -> str:
    return Text.of(text).rewritten((a, b, _BLANK * (b - a)) for a, b in spans).plain


def _read(figures: list[Figure], *, beside: list[Figure]) -> list[_Read]:
    """Take each figure in a meaning that the other text has, or else in its likeliest."""
    known: set[Meaning] = {meaning for figure in beside for meaning in figure.meanings}
    return [
        _Read(figure.span, *min(figure.meanings, key=lambda m: m not in known), figure.is_certain)
        for figure in figures
    ]


def _of_kind(figures: list[_Read], kind: Kind) -> list[_Read]:
    same = [figure for figure in figures if figure.kind == kind]
    if kind not in _MAY_BE_REPEATED:
        return same
    runs = groupby(same, lambda figure: figure.value)
    return [max(run, key=lambda figure: figure.is_certain) for _, run in runs]


def _differences(
    ours: list[_Read], theirs: list[_Read], english: str
) -> Iterator[tuple[Span | None, str]]:
    """Yield how the figures of one kind differ. One that is missing has no span."""
    if _agree(ours, theirs):
        return
    added, dropped = _only_in(theirs, ours), _only_in(ours, theirs)
    for figure in added:
        yield figure.span, _ADDED.format(kind=figure.kind)
    for figure in dropped:
        yield None, _DROPPED.format(kind=figure.kind, quote=english[slice(*figure.span)])
    if not (added or dropped):
        yield (theirs[0].span[0], theirs[-1].span[1]), _MOVED.format(kind=theirs[0].kind)


def _only_in(figures: list[_Read], others: list[_Read]) -> list[_Read]:
    values = {figure.value for figure in others}
    return [figure for figure in figures if figure.is_certain and figure.value not in values]


def _agree(ours: list[_Read], theirs: list[_Read]) -> bool:
    """Whether the two are the same in order, once any of the uncertain figures are left out."""

    def past_the_uncertain(counts: set[int]) -> set[int]:
        for at, figure in enumerate(theirs):
            if at in counts and not figure.is_certain:
                counts.add(at + 1)
        return counts

    used = past_the_uncertain({0})  # How many of theirs could be accounted for so far.
    for figure in ours:
        matched = {at + 1 for at in used if at < len(theirs) and theirs[at].value == figure.value}
        used = past_the_uncertain(matched if figure.is_certain else matched | used)
    return len(theirs) in used
