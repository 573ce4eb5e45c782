"""What changed between two texts, word by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher


@dataclass(frozen=True)
class Chunk:
    same: str = ""
    removed: str = ""
    added: str = ""


def between(old: str, new: str) -> list[Chunk]:
    """Lines are compared first, since comparing every word of a long article is slow."""
    stretches: list[Chunk] = []
    for lines in _compare(_lines(old), _lines(new)):
        if lines.removed and lines.added:
            stretches += _compare(_words(lines.removed), _words(lines.added))
        else:
            stretches.append(lines)
    return stretches


def _compare(old: list[str], new: list[str]) -> Iterator[Chunk]:
    # A last word that gains a space, because more now follows it, has not changed.
    old_keys, new_keys = ([piece.rstrip(" ") for piece in each] for each in (old, new))
    matcher = SequenceMatcher(None, old_keys, new_keys)
    for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        before, after = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        yield Chunk(same=after) if kind == "equal" else Chunk(removed=before, added=after)


def _lines(text: str) -> list[str]:
    return f"{text}\n".splitlines(keepends=True)


def _words(text: str) -> list[str]:
    return re.findall(r"\S+ *|\s", text)
