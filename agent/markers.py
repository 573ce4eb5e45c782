"""Mode markers: recorded, and never shown (spec 7.3)."""

import re

_MARKER = re.compile(
    r"(?:<|&lt;)[\s/\\]*(executor|advis[oe]r|guardian)\b[^<>]{0,200}?(?:>|&gt;)", re.IGNORECASE
)


def first_in(text: str) -> str:
    found = _MARKER.search(text)
    return found[1].lower().replace("adviser", "advisor") if found else ""


def without(text: str) -> str:
    text, removed = text.replace("\0", ""), 1
    while removed:  # Taking one out can join the halves of another.
        text, removed = _MARKER.subn("", text)
    return text.strip()
