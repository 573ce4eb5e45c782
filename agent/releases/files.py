"""A release as files: spec.md, prompt.md, skills/NAME.md and release.toml."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent.content import BUILTIN, Content
from agent.releases import checks
from agent.runtime import shipped
from rebooking.core.errors import Invalid

LARGEST_FILE = 4 * checks.LONGEST_TEXT
SPEC, PROMPT, SETTINGS = "spec.md", "prompt.md", "release.toml"

_KEYS = {"model": str, "tools": list, "skills": list, "settings": dict}
_KINDS = {str: "a string", list: "a list of names", dict: "a table"}


def read(folder: Path, *, over: Content) -> Content:
    """Whatever the folder leaves out is taken from `over`."""
    if not folder.is_dir():
        raise Invalid(f"{folder} is not a folder.")
    named = (folder / name for name in (SPEC, PROMPT, SETTINGS))
    paths = [*filter(Path.exists, named), *sorted(folder.glob("skills/*.md"))]
    return parse(((path.name, _start_of(path)) for path in paths), over=over)


def parse(files: Iterable[tuple[str, bytes]], *, over: Content) -> Content:
    """By their bare names, as a browser sends them: any other Markdown file is a skill."""
    texts = _decoded(files)
    declared = _declared(texts.pop(SETTINGS, ""))
    spec, prompt = texts.pop(SPEC, over.spec), texts.pop(PROMPT, over.prompt)
    given = {name.removesuffix(".md"): text for name, text in texts.items()}
    model = declared.get("model", over.model)
    content = replace(
        over,
        spec=spec,
        prompt=prompt,
        skills=_skills(given, over.skills, declared.get("skills")),
        model=model,
        settings=declared.get("settings", {} if model == BUILTIN else over.settings),
    )
    if "tools" in declared:
        return checks.whole(replace(content, tools=shipped.tools(declared["tools"])))
    return checks.whole(shipped.refitted(content))


def write(content: Content, folder: Path) -> None:
    texts = {
        SPEC: content.spec,
        PROMPT: content.prompt,
        SETTINGS: _as_toml(content),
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


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        raise Invalid(f"{path} is not an ordinary file.")
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None


def _decoded(files: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    expected = f"A release's files are {SPEC}, {PROMPT}, {SETTINGS}, and NAME.md for each skill."
    for name, data in files:
        if name != SETTINGS and not name.endswith(".md"):
            raise Invalid(f"“{name}” has no place in a release. {expected}")
        if name in texts:
            raise Invalid(f"There are two files called {name}.")
        if len(data) > LARGEST_FILE:
            raise Invalid(f"{name} is over {LARGEST_FILE // 1000} kB.")
        try:
            texts[name] = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Invalid(f"{name} is not UTF-8 text.") from None
    if not texts:
        raise Invalid(f"There is no file to draft from. {expected}")
    return texts


def _declared(text: str) -> dict[str, Any]:
    try:
        declared = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{SETTINGS} cannot be read: {error}.") from None
    for key, value in declared.items():
        if (kind := _KEYS.get(key)) is None:
            raise Invalid(f"{SETTINGS} has “{key[:40]}”. It can have: {', '.join(_KEYS)}.")
        names = value if isinstance(value, list) else []
        if not isinstance(value, kind) or not all(isinstance(name, str) for name in names):
            raise Invalid(f"In {SETTINGS}, {key} must be {_KINDS[kind]}.")
    return declared


def _skills(
    given: Mapping[str, str], inherited: Mapping[str, str], listed: list[str] | None
) -> dict[str, str]:
    known = {**inherited, **given}
    if listed is None:
        return known
    if unlisted := [name for name in given if name not in listed]:
        raise Invalid(f"{SETTINGS} does not list the skill {unlisted[0]}. Add it to `skills`.")
    if missing := [name for name in listed if name not in known]:
        raise Invalid(f"{SETTINGS} lists the skill {missing[0][:40]}, which has no file.")
    return {name: known[name] for name in listed}


def _as_toml(content: Content) -> str:
    """These values are spelled alike in JSON and in TOML."""
    top = {"model": content.model, "tools": content.tool_names, "skills": list(content.skills)}
    lines = [f"{key} = {json.dumps(value)}" for key, value in top.items()]
    settings = [f"{key} = {json.dumps(value)}" for key, value in content.settings.items()]
    return "\n".join([*lines, "", "[settings]", *settings])
