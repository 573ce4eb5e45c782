"""Reads the shipped spec, prompt and skills, and the tags that they tell a model to write.

The first release is made from these files.
"""

import re
from functools import cache
from importlib.resources import files

SKILLS = ("escalation", "rebooking", "refunds", "looking-things-up")


@cache
def text(name: str) -> str:
    """Return a Markdown file in this folder, such as "spec" or "skills/refunds"."""
    return files(__package__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip()


@cache
def instructions() -> str:
    """Return the system prompt followed by the skills."""
    return "\n\n".join([text("prompt"), *(text(f"skills/{skill}") for skill in SKILLS)])


@cache
def sections() -> dict[str, str]:
    """Return the shipped spec's section titles, by number."""
    return sections_in(text("spec"))


def sections_in(spec: str) -> dict[str, str]:
    """Return any spec's section titles, by number."""
    return dict(re.findall(r"^#{2,3} (\d+(?:\.\d+)?)\.? (.+)$", spec, re.MULTILINE))


def cite(number: str) -> str:
    """Return a section's number and title, for a refusal to quote."""
    return f"{number} {sections()[number]}"


# Tags in a model's text, which are recorded for staff and never shown (spec 7.3)


_MARKER = re.compile(
    r"(?:<|&lt;)[\s/\\]*(executor|advis[oe]r|guardian)\b[^<>]{0,200}?(?:>|&gt;)", re.IGNORECASE
)
_UNCERTAIN = re.compile(
    r"(?:<|&lt;)\s*uncertain\s*(?:>|&gt;)(.*?)(?:(?:<|&lt;)\s*/\s*uncertain\s*(?:>|&gt;)|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_TRANSLATION = re.compile(r"(?:<|&lt;)[\s/]*translation\b[^<>]{0,40}?(?:>|&gt;)", re.IGNORECASE)


def split_translation(text: str) -> tuple[str, str]:
    """Return the English and what is inside `<translation>` tags, each without its markers.

    An unclosed tag runs to the end. If either is missing, the other comes first and "" second.
    """
    before, inside, *after = *_TRANSLATION.split(strip_markers(text)), ""
    english, translation = (
        "\n\n".join(part.strip() for part in (before, *after)).strip(),
        inside.strip(),
    )
    return (english, translation) if english else (translation, "")


def marked_uncertainty(text: str) -> str:
    """Return the text inside `<uncertain>` tags. An unclosed tag runs to the end."""
    return strip_markers(" ".join(found.strip() for found in _UNCERTAIN.findall(text)))


def marked_mode(text: str) -> str:
    """Return the mode named by the first mode tag, or ""."""
    found = _MARKER.search(text)
    return found[1].lower().replace("adviser", "advisor") if found else ""


def strip_markers(text: str) -> str:
    """Remove the mode tags, and the `<uncertain>` tags with their contents."""
    text, removed = text.replace("\0", ""), 1
    while removed:  # Taking one out can join the halves of another.
        text, removed = _MARKER.subn("", text)
        if not removed:
            text, removed = _UNCERTAIN.subn("", text)
    return text.strip()
