"""What the model is told: the spec, the system prompt and the skills, as files beside this one."""

import re
from functools import cache
from importlib.resources import files

SKILLS = ("escalation", "rebooking", "refunds", "looking-things-up")


@cache
def text(name: str) -> str:
    return files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip()


@cache
def instructions() -> str:
    """The same bytes in every request, so that a provider can cache them."""
    return "\n\n".join([text("prompt"), *(text(f"skills/{skill}") for skill in SKILLS)])


@cache
def sections() -> dict[str, str]:
    """The spec's titles by number."""
    return dict(re.findall(r"^#{2,3} (\d+(?:\.\d+)?)\.? (.+)$", text("spec"), re.MULTILINE))


def cite(number: str) -> str:
    return f"{number} {sections()[number]}"
