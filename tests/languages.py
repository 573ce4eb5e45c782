"""Helps to check that what a passenger reads is all in their language."""

import re

OTHERS = ("es", "fr", "de")

_ONLY_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|is|are|for|from|with|this|that|we|our|not|of|to|it|at|by|have|can|then"
    r"|flights?|refund|booking|cancelled|delayed|hours?|days?|seats?|voucher|accept|\d pm"
    r"|(?:tue|wed|thu|fri|sat|sun|mon) \d+|january|february)\b",
    re.IGNORECASE,
)


def english_in(text):
    """Return the common English words in a text, each with the words around it."""
    text = " ".join(re.sub(r"https?://\S+", "", text).split())
    return [text[max(at.start() - 25, 0) : at.end() + 25] for at in _ONLY_ENGLISH.finditer(text)]
