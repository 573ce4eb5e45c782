"""Word-by-word diffs of two texts, which `review/_diff.html` renders."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from rebooking.core import languages
from review.models import Review


@dataclass(frozen=True)
class Chunk:
    """One piece of a diff: either unchanged text, or text that was removed, added or replaced."""

    same: str = ""
    removed: str = ""
    added: str = ""


def between(old: str, new: str) -> list[Chunk]:
    """Return the diff from `old` to `new`.

    Lines are compared first, and words only within changed lines, because comparing every word of a
    long article is slow.
    """
    chunks: list[Chunk] = []
    for lines in _compare(_lines(old), _lines(new)):
        if lines.removed and lines.added:
            chunks += _compare(_words(lines.removed), _words(lines.added))
        else:
            chunks.append(lines)
    return chunks


def of_review(review: Review) -> list[Chunk]:
    """Return what a reviewer changed: in the English, and then in any translation."""
    draft, chunks = review.draft, between(review.draft.text, review.text)
    if not draft.translation:
        return chunks
    heading = Chunk(same=f"\nAs sent, in place of the {languages.english_name(draft.language)}:\n")
    return [*chunks, heading, *between(draft.translation, review.translation or review.text)]


def _compare(old: list[str], new: list[str]) -> Iterator[Chunk]:
    # Ignore trailing spaces: a last word has not changed just because more text follows it.
    old_keys, new_keys = ([piece.rstrip(" ") for piece in pieces] for pieces in (old, new))
    matcher = SequenceMatcher(None, old_keys, new_keys)
    for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        before, after = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        yield Chunk(same=after) if kind == "equal" else Chunk(removed=before, added=after)


def _lines(text: str) -> list[str]:
    return f"{text}\n".splitlines(keepends=True)


def _words(text: str) -> list[str]:
    return re.findall(r"\S+ *|\s", text)
