"""Mends the typos that would hide a day or a time. The classifier copes with the rest."""

import re
from difflib import get_close_matches
from functools import lru_cache

_OFTEN_MISTYPED = (
    *("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
    *("tomorrow", "tonight", "weekend", "morning", "afternoon", "evening"),
)


def respell(text: str) -> str:
    """Straighten apostrophes, and mend typos in the words for days and their parts."""
    return re.sub(r"[A-Za-z]{5,11}", lambda word: _mended(word[0]), text.replace("’", "'"))


@lru_cache(maxsize=4096)
def _mended(word: str) -> str:
    lower = word.lower()
    alike = [known for known in _OFTEN_MISTYPED if known[0] == lower[0]]
    near = get_close_matches(lower, alike, n=1, cutoff=0.82)
    return near[0] if near and not lower.startswith(near[0]) else word
