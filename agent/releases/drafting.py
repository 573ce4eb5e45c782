"""Drafts releases, reads and writes them as files, and previews their changes and cost.

Drafting changes nothing for passengers. Each `clean_` function returns its value tidied, or raises
`Invalid`. As files, a release is spec.md, prompt.md, release.toml and skills/NAME.md.
"""

import json
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from agent.llm import spending
from agent.models import BUILTIN, Content, Release, Step
from agent.prompts import brief
from agent.runtime import catalogue
from agent.runtime.catalogue import SECRET_PATTERN
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.models import Role
from review import diffs
from review.diffs import Chunk

MAX_NOTE_LENGTH = 200

MAX_TEXT_LENGTH = 40_000
MAX_SKILLS = 20
THINKING = ("off", "minimal", "low", "medium", "high")

_MIN_THINKING_TOKENS = 1_024
_SKILL_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")

MAX_FILE_SIZE = 4 * MAX_TEXT_LENGTH
SPEC_FILE, PROMPT_FILE, SETTINGS_FILE = "spec.md", "prompt.md", "release.toml"

_KEYS = {"model": str, "tools": list, "skills": list, "settings": dict}
_KINDS = {str: "a string", list: "a list of names", dict: "a table"}

_CONTEXT_LINES = 2

CONVERSATION_TOKENS, REPLY_TOKENS = 1_000, 200
"""Assumed for a typical round, on top of what every request carries."""
_LATEST_ROUNDS = 200


def draft(
    content: Content, *, origin: Release.Origin, note: str, actor: Actor
) -> tuple[Release, bool]:
    """Record a release, and return it with whether it is new.

    The same content is the same release.
    """
    catalogue.require_role(actor, Role.ADMIN)
    content, note = clean_content(content), " ".join(note.split())
    if len(note) > MAX_NOTE_LENGTH:
        raise Invalid(f"The note has {len(note):,} characters. The most is {MAX_NOTE_LENGTH}.")
    note = note and clean_text(note, "The note")
    catalogue.live()
    is_new = not Release.objects.filter(digest=content.digest).exists()
    return catalogue.record(content, origin=origin, note=note, actor=actor), is_new


# Validation


@dataclass(frozen=True)
class NumericRange:
    kind: type[int] | type[float]
    least: int
    most: int


NUMERIC_SETTINGS = {
    "temperature": NumericRange(float, 0, 2),
    "top_p": NumericRange(float, 0, 1),
    "max_tokens": NumericRange(int, 100, 8_000),
    "seed": NumericRange(int, 0, 2**31 - 1),
}
"""These and `thinking` are all the model settings. None can carry a key, a header or an address."""


def clean_content(content: Content) -> Content:
    """Validate every part of a release."""
    if not catalogue.has_current_tools(content):
        raise Invalid("Its tools are not those of this version of the desk.")
    if len(content.skills) > MAX_SKILLS:
        raise Invalid(f"A release has at most {MAX_SKILLS} skills.")
    return replace(
        content,
        spec=clean_spec(content.spec),
        prompt=clean_text(content.prompt, "The prompt"),
        skills={
            clean_skill_name(name): clean_text(words, f"The skill {name}")
            for name, words in content.skills.items()
        },
        model=catalogue.clean_model_name(content.model),
        settings=clean_settings(content.settings, content.model),
    )


def clean_text(words: str, what: str) -> str:
    """Validate a text. Line endings are normalised, so that a browser's do not change the hash."""
    words = words.replace("\r\n", "\n").strip()
    if not words:
        raise Invalid(f"{what} is empty.")
    if len(words) > MAX_TEXT_LENGTH:
        raise Invalid(f"{what} has {len(words):,} characters. The most is {MAX_TEXT_LENGTH:,}.")
    for pattern, problem in (
        (_UNPRINTABLE, "a control character"),
        (SECRET_PATTERN, "what looks like a key or password, and a release can never be edited"),
    ):
        if found := pattern.search(words):
            line = words.count("\n", 0, found.start()) + 1
            raise Invalid(f"{what} has, on line {line}, {problem}.")
    return words


def clean_spec(words: str) -> str:
    """Validate a spec, which must keep every section of the shipped one."""
    words = clean_text(words, "The spec")
    present = brief.sections_in(words)
    if missing := [number for number in brief.sections() if number not in present]:
        raise Invalid(
            f"The spec has no heading for section {', '.join(missing)}. "
            "Tools and cases cite sections by number, so keep every heading."
        )
    return words


def clean_skill_name(name: str) -> str:
    if not _SKILL_NAME.fullmatch(name):
        raise Invalid(
            f"“{name[:60]}” cannot name a skill. Use up to 40 small letters, digits and hyphens."
        )
    return name


def clean_settings(given: Mapping[str, Any], model_name: str) -> dict[str, Any]:
    if given and model_name == BUILTIN:
        raise Invalid("The built-in engine takes no settings. Clear them, or choose a model.")
    chosen = {name: clean_setting(name, given[name]) for name in sorted(given)}
    thinks = model_name.startswith("anthropic:") and chosen.get("thinking", "off") != "off"
    if thinks and chosen.get("max_tokens", math.inf) <= _MIN_THINKING_TOKENS:
        raise Invalid(
            f"With thinking on, Anthropic needs max_tokens above {_MIN_THINKING_TOKENS:,}."
        )
    return chosen


def clean_setting(name: str, value: Any) -> Any:
    if name == "thinking":
        if value not in THINKING:
            raise Invalid(f"thinking can be: {', '.join(THINKING)}.")
        return value
    if (number := NUMERIC_SETTINGS.get(name)) is None:
        raise Invalid(
            f"There is no setting “{name[:40]}”. "
            f"There are: {', '.join(NUMERIC_SETTINGS)}, thinking. "
            "Keys and addresses belong in the environment."
        )
    if type(value) not in (int, number.kind) or not number.least <= value <= number.most:
        what = "a whole number" if number.kind is int else "a number"
        raise Invalid(f"{name} must be {what} from {number.least:,} to {number.most:,}.")
    return number.kind(value)  # Or 1 and 1.0 would be two releases.


# Files


def read_folder(folder: Path, *, over: Content) -> Content:
    """Read a release from a folder, taking whatever is missing from `over`."""
    if not folder.is_dir():
        raise Invalid(f"{folder} is not a folder.")
    named = (folder / name for name in (SPEC_FILE, PROMPT_FILE, SETTINGS_FILE))
    paths = [*filter(Path.exists, named), *sorted(folder.glob("skills/*.md"))]
    return parse_files(((path.name, _read_file(path)) for path in paths), over=over)


def parse_files(files: Iterable[tuple[str, bytes]], *, over: Content) -> Content:
    """Read a release from files with bare names, as a browser uploads them.

    Any Markdown file other than the spec and the prompt is a skill.
    """
    texts = _decoded(files)
    declared = _parse_toml(texts.pop(SETTINGS_FILE, ""))
    spec, prompt = texts.pop(SPEC_FILE, over.spec), texts.pop(PROMPT_FILE, over.prompt)
    given = {name.removesuffix(".md"): text for name, text in texts.items()}
    model = declared.get("model", over.model)
    content = replace(
        over,
        spec=spec,
        prompt=prompt,
        skills=_choose_skills(given, over.skills, declared.get("skills")),
        model=model,
        settings=declared.get("settings", {} if model == BUILTIN else over.settings),
    )
    if "tools" in declared:
        return clean_content(replace(content, tools=catalogue.tools_named(declared["tools"])))
    return clean_content(catalogue.with_current_tools(content))


def write_folder(content: Content, folder: Path) -> None:
    """Write a release's files into a new or empty folder."""
    texts = {
        SPEC_FILE: content.spec,
        PROMPT_FILE: content.prompt,
        SETTINGS_FILE: _as_toml(content),
        **{f"skills/{name}.md": text for name, text in content.skills.items()},
    }
    try:
        if folder.exists() and any(folder.iterdir()):
            raise Invalid(f"{folder} is not empty. Name a new folder, so that nothing is lost.")
        (folder / "skills").mkdir(parents=True)
        for name, text in texts.items():
            (folder / name).write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise Invalid(f"Cannot write to {folder}: {error.strerror}.") from None


def _read_file(path: Path) -> bytes:
    if not path.is_file():
        raise Invalid(f"{path} is not an ordinary file.")
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None


def _decoded(files: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    expected = (
        f"A release's files are {SPEC_FILE}, {PROMPT_FILE}, {SETTINGS_FILE}, "
        "and NAME.md for each skill."
    )
    for name, data in files:
        if name != SETTINGS_FILE and not name.endswith(".md"):
            raise Invalid(f"“{name}” has no place in a release. {expected}")
        if name in texts:
            raise Invalid(f"There are two files called {name}.")
        if len(data) > MAX_FILE_SIZE:
            raise Invalid(f"{name} is over {MAX_FILE_SIZE // 1000} kB.")
        try:
            texts[name] = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Invalid(f"{name} is not UTF-8 text.") from None
    if not texts:
        raise Invalid(f"There is no file to draft from. {expected}")
    return texts


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        declared = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{SETTINGS_FILE} cannot be read: {error}.") from None
    for key, value in declared.items():
        if (kind := _KEYS.get(key)) is None:
            raise Invalid(f"{SETTINGS_FILE} has “{key[:40]}”. It can have: {', '.join(_KEYS)}.")
        names = value if isinstance(value, list) else []
        if not isinstance(value, kind) or not all(isinstance(name, str) for name in names):
            raise Invalid(f"In {SETTINGS_FILE}, {key} must be {_KINDS[kind]}.")
    return declared


def _choose_skills(
    given: Mapping[str, str], inherited: Mapping[str, str], listed: list[str] | None
) -> dict[str, str]:
    known = {**inherited, **given}
    if listed is None:
        return known
    if unlisted := [name for name in given if name not in listed]:
        raise Invalid(f"{SETTINGS_FILE} does not list the skill {unlisted[0]}. Add it to `skills`.")
    if missing := [name for name in listed if name not in known]:
        raise Invalid(f"{SETTINGS_FILE} lists the skill {missing[0][:40]}, which has no file.")
    return {name: known[name] for name in listed}


def _as_toml(content: Content) -> str:
    """Write release.toml with `json.dumps`, since these values are spelled alike in both."""
    top = {"model": content.model, "tools": content.tool_names, "skills": list(content.skills)}
    lines = [f"{key} = {json.dumps(value)}" for key, value in top.items()]
    settings = [f"{key} = {json.dumps(value)}" for key, value in content.settings.items()]
    return "\n".join([*lines, "", "[settings]", *settings])


# Differences between two releases


@dataclass(frozen=True)
class Change:
    """The differences in one part of a release, such as its prompt."""

    part: str
    stretches: list[Chunk]


def changes_between(old: Content, new: Content) -> list[Change]:
    """Compare two releases, part by part."""
    before, after = _parts(old), _parts(new)
    if sorted(old.skills) == sorted(new.skills):
        before["Order of the skills"] = ", ".join(old.skills)
        after["Order of the skills"] = ", ".join(new.skills)
    return [
        _change(part, before.get(part), after.get(part))
        for part in after | before
        if before.get(part) != after.get(part)
    ]


def _parts(content: Content) -> dict[str, str]:
    settings = [f"{name}: {value}" for name, value in content.settings.items()]
    return {
        "Model": "\n".join([content.model, *settings]),
        "Prompt": content.prompt,
        **{f"Skill {name}": text for name, text in content.skills.items()},
        "Spec": content.spec,
        **{
            f"Tool {tool.name}": f"{tool.description}\n{json.dumps(tool.schema, indent=2)}"
            for tool in content.tools
        },
    }


def _change(part: str, old: str | None, new: str | None) -> Change:
    if old is None:
        return Change(f"{part}: added", [Chunk(added=new or "")])
    if new is None:
        return Change(f"{part}: left out", [Chunk(removed=old)])
    return Change(part, [_collapse(stretch) for stretch in diffs.between(old, new)])


def _collapse(stretch: Chunk) -> Chunk:
    """Shorten a long unchanged run to the lines next to a change."""
    lines = stretch.same.splitlines(keepends=True)
    if (hidden := len(lines) - 2 * _CONTEXT_LINES) <= 2:
        return stretch
    kept = [*lines[:_CONTEXT_LINES], f"[{hidden} lines are the same]\n", *lines[-_CONTEXT_LINES:]]
    return replace(stretch, same="".join(kept))


# Cost


@dataclass(frozen=True)
class RoundCost:
    """What one request to the model costs, in dollars.

    None means not known, or not yet measured.
    """

    fixed_tokens: int
    uncached: float | None
    cached: float | None
    measured: float | None


def cost_per_round(release: Release) -> RoundCost:
    """Estimate a round's cost from the release's length, and measure it from recent rounds."""
    content = release.content
    tools = json.dumps([asdict(tool) for tool in content.tools])
    fixed = (len(content.instructions) + len(tools)) // spending.CHARACTERS_PER_TOKEN
    if release.model == BUILTIN:
        return RoundCost(fixed, 0, 0, None)
    uncached, cached = (_estimate(release.model, fixed, cached) for cached in (0, fixed))
    return RoundCost(fixed, uncached, cached, _measured(release))


def format_dollars(dollars: float | None) -> str:
    if dollars is None:
        return "\N{EN DASH}"
    return f"${dollars:.4f}" if dollars else "$0"


def _estimate(model: str, fixed_tokens: int, cached_tokens: int) -> float | None:
    from pydantic_ai.usage import RequestUsage  # Slow to import.

    usage = RequestUsage(
        input_tokens=fixed_tokens + CONVERSATION_TOKENS,
        cache_read_tokens=cached_tokens,
        output_tokens=REPLY_TOKENS,
    )
    cost = spending.microdollars(spending.example(model, usage), model)
    return None if cost is None else cost / 1e6


def _measured(release: Release) -> float | None:
    rounds = Step.objects.filter(turn__rollout__release=release, kind=Step.Kind.ROUND)
    latest = rounds.order_by("-pk").values_list("details", flat=True)[:_LATEST_ROUNDS]
    costs = [cost for details in latest if (cost := details.get("microdollars")) is not None]
    return fmean(costs) / 1e6 if costs else None
