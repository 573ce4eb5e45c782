"""The shipped spec, system prompt and skills, from which the first release is made."""

import re
from functools import cache
from importlib.resources import files

SKILLS = ("escalation", "rebooking", "refunds", "looking-things-up")


@cache
def text(name: str) -> str:
    return files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip()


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
