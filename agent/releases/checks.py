"""What a release may contain. Each function returns the value tidied, or says what is wrong."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from agent.content import BUILTIN, Content
from agent.prompts import agent_brief
from agent.runtime import shipped
from rebooking.core.errors import Invalid

LONGEST_TEXT = 40_000
MOST_SKILLS = 20
THINKING = ("off", "minimal", "low", "medium", "high")

_LEAST_THOUGHT = 1_024
_SKILL_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")
_MODEL_NAME = re.compile(r"builtin|[\w-]{1,40}:[!-~]{1,150}", re.ASCII)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_SECRET = re.compile(
    r"\b(?:sk|rk|whsec)[-_][\w-]{20,}|-----BEGIN [A-Z ]{0,20}PRIVATE KEY|://[^\s/:@]+:[^\s/@]+@"
)


@dataclass(frozen=True)
class Number:
    kind: type[int] | type[float]
    least: int
    most: int


NUMBERS = {
    "temperature": Number(float, 0, 2),
    "top_p": Number(float, 0, 1),
    "max_tokens": Number(int, 100, 8_000),
    "seed": Number(int, 0, 2**31 - 1),
}
"""With `thinking`, every setting there is. None can carry a key, a header or an address."""


def whole(content: Content) -> Content:
    if not shipped.fits(content):
        raise Invalid("Its tools are not those of this version of the desk.")
    if len(content.skills) > MOST_SKILLS:
        raise Invalid(f"A release has at most {MOST_SKILLS} skills.")
    return replace(
        content,
        spec=spec(content.spec),
        prompt=text(content.prompt, "The prompt"),
        skills={
            skill_name(name): text(words, f"The skill {name}")
            for name, words in content.skills.items()
        },
        model=model(content.model),
        settings=settings(content.settings, content.model),
    )


def text(words: str, what: str) -> str:
    """A browser's line endings must not make a different release."""
    words = words.replace("\r\n", "\n").strip()
    if not words:
        raise Invalid(f"{what} is empty.")
    if len(words) > LONGEST_TEXT:
        raise Invalid(f"{what} has {len(words):,} characters. The most is {LONGEST_TEXT:,}.")
    for pattern, problem in (
        (_UNPRINTABLE, "a control character"),
        (_SECRET, "what looks like a key or password, and a release can never be edited"),
    ):
        if found := pattern.search(words):
            line = words.count("\n", 0, found.start()) + 1
            raise Invalid(f"{what} has, on line {line}, {problem}.")
    return words


def spec(words: str) -> str:
    words = text(words, "The spec")
    present = agent_brief.sections_in(words)
    if missing := [number for number in agent_brief.sections() if number not in present]:
        raise Invalid(
            f"The spec has no heading for section {', '.join(missing)}. "
            "Tools and cases cite sections by number, so keep every heading."
        )
    return words


def skill_name(name: str) -> str:
    if not _SKILL_NAME.fullmatch(name):
        raise Invalid(
            f"“{name[:60]}” cannot name a skill. Use up to 40 small letters, digits and hyphens."
        )
    return name


def model(name: str) -> str:
    if not _MODEL_NAME.fullmatch(name) or _SECRET.search(name):
        raise Invalid("The model can be builtin, anthropic:NAME or openai:NAME, and holds no key.")
    if (provider := name.partition(":")[0]) not in (BUILTIN, "anthropic", "openai"):
        from pydantic_ai.providers import infer_provider_class  # It takes a second.

        try:
            infer_provider_class(provider)
        except (ValueError, ImportError) as error:
            raise Invalid(f"The model {name} cannot be used. {error}") from None
    return name


def settings(given: Mapping[str, Any], model_name: str) -> dict[str, Any]:
    if given and model_name == BUILTIN:
        raise Invalid("The built-in engine takes no settings. Clear them, or choose a model.")
    chosen = {name: setting(name, given[name]) for name in sorted(given)}
    thinks = model_name.startswith("anthropic:") and chosen.get("thinking", "off") != "off"
    if thinks and chosen.get("max_tokens", math.inf) <= _LEAST_THOUGHT:
        raise Invalid(f"With thinking on, Anthropic needs max_tokens above {_LEAST_THOUGHT:,}.")
    return chosen


def setting(name: str, value: Any) -> Any:
    if name == "thinking":
        if value not in THINKING:
            raise Invalid(f"thinking can be: {', '.join(THINKING)}.")
        return value
    if (number := NUMBERS.get(name)) is None:
        raise Invalid(
            f"There is no setting “{name[:40]}”. There are: {', '.join(NUMBERS)}, thinking. "
            "Keys and addresses belong in the environment."
        )
    if type(value) not in (int, number.kind) or not number.least <= value <= number.most:
        what = "a whole number" if number.kind is int else "a number"
        raise Invalid(f"{name} must be {what} from {number.least:,} to {number.most:,}.")
    return number.kind(value)  # Or 1 and 1.0 would be two releases.
