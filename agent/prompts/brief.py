"""The shipped spec, system prompt and skills, from which the first release is made."""

# MERGED: Markers of mode and uncertainty: recorded, and never shown (spec 7.3).

import re
from functools import cache
from importlib.resources import files

SKILLS = ("escalation", "rebooking", "refunds", "looking-things-up")


_MARKER = re.compile(
    r"(?:<|&lt;)[\s/\\]*(executor|advis[oe]r|guardian)\b[^<>]{0,200}?(?:>|&gt;)", re.IGNORECASE
)
_UNCERTAIN = re.compile(
    r"(?:<|&lt;)\s*uncertain\s*(?:>|&gt;)(.*?)(?:(?:<|&lt;)\s*/\s*uncertain\s*(?:>|&gt;)|\Z)",
    re.IGNORECASE | re.DOTALL,
)


@cache
def text(name: str) -> str:
    return files(__package__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip()


@cache
def instructions() -> str:
    return "\n\n".join([text("prompt"), *(text(f"skills/{skill}") for skill in SKILLS)])


@cache
def sections() -> dict[str, str]:
    return sections_in(text("spec"))


def sections_in(spec: str) -> dict[str, str]:
    """A spec's titles by number."""
    return dict(re.findall(r"^#{2,3} (\d+(?:\.\d+)?)\.? (.+)$", spec, re.MULTILINE))


def cite(number: str) -> str:
    return f"{number} {sections()[number]}"


def marked_uncertainty(text: str) -> str:
    """What the model set apart for the reviewer. If it never closed the marker, all the rest."""
    return strip_markers(" ".join(found.strip() for found in _UNCERTAIN.findall(text)))


def marked_mode(text: str) -> str:
    found = _MARKER.search(text)
    return found[1].lower().replace("adviser", "advisor") if found else ""


def strip_markers(text: str) -> str:
    text, removed = text.replace("\0", ""), 1
    while removed:  # Taking one out can join the halves of another.
        text, removed = _MARKER.subn("", text)
        if not removed:
            text, removed = _UNCERTAIN.subn("", text)
    return text.strip()
