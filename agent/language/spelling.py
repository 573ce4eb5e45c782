"""Mends the typos that would hide a day, a time, a direction or a request for a person."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache

_OFTEN_MISTYPED = (
    *("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
    *("tomorrow", "tonight", "weekend", "morning", "afternoon", "evening"),
    *("outbound", "return"),
    *("representative", "supervisor", "operator", "human"),
)


def respell(text: str, is_a_word: Callable[[str], bool]) -> str:
    """Mend typos of those words. The classifier copes with the rest.

    A real word is never a typo, so "tight" does not become "tonight".
    """

    def mend(found: re.Match[str]) -> str:
        return found[0] if is_a_word(found[0].lower()) else _mended(found[0])

    return re.sub(r"[A-Za-z]{4,15}", mend, text)


@lru_cache(maxsize=4096)
def _mended(word: str) -> str:
    lower = word.lower()
    alike = [known for known in _OFTEN_MISTYPED if known[0] == lower[0]]
    near = get_close_matches(lower, alike, n=1, cutoff=0.82)
    return near[0] if near and not lower.startswith(near[0]) else word
