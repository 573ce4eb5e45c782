"""Articles in a passenger's language.

Only the starter articles have translations, in `rebooking/locale/<code>/articles/`. Each title,
heading and paragraph is looked up by its English words. So one that a lead has changed or written
stays in English, and a translation is never out of date.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Self

from django.conf import settings
from django.utils.html import format_html
from django.utils.safestring import SafeString

from rebooking.core import languages
from rebooking.core.phrases import Phrase
from review.articles import markup

_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-ZÀ-Þ¿¡])")


class Words(Phrase):
    """An article's title or passage. A page marks it as English if it has no translation."""

    __slots__ = ()

    def __new__(cls, english: str) -> Self:
        return super().__new__(cls, english, lambda: _translated(english))

    def __html__(self) -> str:
        if languages.is_english() or self in _table():
            return super().__html__()
        return format_html('<span lang="en">{}</span>', self.local())


def excerpt(passage: str, keep: Callable[[str], bool]) -> Phrase:
    """Return those of a passage's sentences that `keep` accepts in English, in any language."""
    kept = list(map(keep, sentences(passage)))

    def cut(text: str) -> str:
        found = sentences(text)
        if len(found) != len(kept):  # There is no telling which of them to drop.
            found = sentences(passage)
        return " ".join(sentence for sentence, stays in zip(found, kept, strict=True) if stays)

    return Phrase(cut(passage), lambda: cut(_translated(passage)))


def as_html(text: str) -> SafeString:
    """Render an article as safe HTML, in the active language as far as it is translated."""
    return markup.as_html(text, None if languages.is_english() else _table())


def sentences(text: str) -> list[str]:
    return _BETWEEN_SENTENCES.split(text)


def blocks_of(file: Path) -> list[str]:
    """Return the title, headings and paragraphs of a starter article or its translation.

    They have no other Markdown. Unlike `markup`, this keeps no-break spaces.
    """
    blocks = re.split(r"\n\s*\n", file.read_text(encoding="utf-8-sig").strip())
    return [block.lstrip("# ").replace("\n", " ").strip() for block in blocks]


def folder_for(language: str) -> Path:
    return Path(settings.LOCALE_PATHS[0], language, "articles")


def _translated(text: str) -> str:
    """Translate a passage, which has a paragraph to a line."""
    return "\n".join(_table().get(line, line) for line in text.split("\n"))


def _table() -> dict[str, str]:
    return _read(languages.base(languages.active()))


@cache
def _read(language: str) -> dict[str, str]:
    """Map each English block to its translation, leaving out any file that does not line up."""
    table: dict[str, str] = {}
    for starter in markup.STARTER_FILES:
        if (file := folder_for(language) / starter.name).exists():
            english, translated = blocks_of(starter), blocks_of(file)
            if len(english) == len(translated):
                table.update(zip(english, translated, strict=True))
    return table
