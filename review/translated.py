"""Works out what a passenger gets from a draft with a translation, after a reviewer's edits.

Most reviewers read only English. So a paragraph of the assistant's translation is sent only with
the English that it translates, and any other paragraph goes in English.
"""

import hashlib
import re
from dataclasses import dataclass

from review.models import MAX_REPLY_LENGTH, Draft

MAX_TRANSLATION_LENGTH = 2 * MAX_REPLY_LENGTH
"""Most languages take more letters than English does."""


def paragraphs(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"\n\s*\n", text) if part.strip()]


def is_same(text: str, other: str) -> bool:
    """Whether two texts have the same paragraphs and lines, whatever the spaces in them."""
    return list(map(_lines, paragraphs(text))) == list(map(_lines, paragraphs(other)))


@dataclass(frozen=True)
class Reply:
    """A draft's two texts, as they stand in a reviewer's boxes."""

    draft: Draft
    english: str
    typed: str
    """What is in the translation's box."""

    @property
    def translation(self) -> str:
        """What is sent in place of the English, or "" if the English itself is."""
        sent = "\n\n".join(text for _, text in self.parts)
        if is_same(sent, self.english):
            return ""
        return self.draft.translation if is_same(sent, self.draft.translation) else sent

    @property
    def parts(self) -> list[tuple[bool, str]]:
        """Each paragraph that the passenger gets, after whether it is translated."""
        english, typed = paragraphs(self.english), paragraphs(self.typed)
        if not (self.draft.language and typed):
            return [(False, text) for text in english]
        drafted = paragraphs(self.draft.text)
        beside = english if len(typed) == len(english) else drafted
        if len(typed) != len(beside):  # Nothing says which is which, so the checks stop it.
            return [(True, text) for text in typed]
        pairs = [
            *zip(drafted, paragraphs(self.draft.translation), strict=False),
            *(pair for pair in zip(beside, typed, strict=True) if pair[1] in self._rewritten),
        ]
        known = {_key(original): text for original, text in pairs}
        sent = [(text, known.get(_key(text), text)) for text in english]
        return [(text != original, text) for original, text in sent]

    @property
    def is_english_edited(self) -> bool:
        return not is_same(self.english, self.draft.text)

    @property
    def is_edited(self) -> bool:
        return self.is_english_edited or self.translation != self.draft.translation

    @property
    def has_own_words(self) -> bool:
        """Whether a person wrote any of the translation that is sent."""
        own = self._rewritten
        return any(is_translated and text in own for is_translated, text in self.parts)

    @property
    def needs_showing(self) -> bool:
        """Whether the reviewer cannot tell from the two boxes what the passenger will get."""
        is_as_typed = is_same(self.translation, self.typed)
        return bool(self.draft.language) and (self.is_english_edited or not is_as_typed)

    @property
    def needs_vouching(self) -> bool:
        """Whether both texts were changed, so that only a person can say that they still agree."""
        rewritten = self.has_own_words or len(self.parts) != len(paragraphs(self.english))
        return self.is_english_edited and rewritten

    @property
    def digest(self) -> str:
        """What a page posts to say that it showed exactly this."""
        both = repr([_key(self.english), _key(self.translation)])
        return hashlib.sha256(both.encode()).hexdigest()[:16]

    @property
    def _rewritten(self) -> set[str]:
        drafted = set(map(_lines, paragraphs(self.draft.translation)))
        return {text for text in paragraphs(self.typed) if _lines(text) not in drafted}


def _key(text: str) -> str:
    return " ".join(text.split())


def _lines(text: str) -> tuple[str, ...]:
    return tuple(map(_key, text.splitlines()))
