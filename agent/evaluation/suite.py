"""Loads the gate's cases: the YAML files in `cases/`, and the cases that leads made from reviews.

Every fault in a file is reported, with the file and the case.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agent.evaluation.schema import Case
from agent.models import MadeCase
from rebooking.core.errors import Invalid, NotFound

FOLDER = Path(__file__).parent / "cases"
HELD_OUT = "held_out"
_PACKAGES = ("agent", "approvals", "rebooking", "review")

MAX_FILE_SIZE = 1_000_000
MAX_VALUES = 5_000
"""The limit for one case, with its YAML aliases expanded."""
_MAX_FAULTS_LISTED = 20
_WORDING = {
    "extra_forbidden": "There is no such field.",
    "missing": "This is missing.",
    "string_pattern_mismatch": "Use small letters, digits and hyphens.",
    "model_type": "This should be a set of fields.",
}


@dataclass(frozen=True)
class Entry:
    """A parsed case, with the data and the file that it was read from."""

    case: Case
    written: dict[str, Any]
    source: str
    held_out: bool

    @property
    def name(self) -> str:
        return self.case.name


def current() -> list[Entry]:
    """Return every case that the gate runs.

    A made case that is also in the files is taken from them.
    """
    shipped = in_files(FOLDER)
    taken = {entry.name for entry in shipped}
    return shipped + [entry for entry in _made_entries() if entry.name not in taken]


def digest() -> str:
    """Hash the current cases, without parsing them, and the code that runs them."""
    files = [(file.parent.name, file.read_bytes().decode("latin-1")) for file in files_in([FOLDER])]
    return hashlib.sha256(json.dumps([files, _made_texts(), code_digest()]).encode()).hexdigest()[
        :12
    ]


@cache
def code_digest() -> str:
    """Hash the desk's code and the built-in engine's examples. Changing either voids a pass."""
    root, code = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for package in _PACKAGES for file in (root / package).rglob("*")):
        if file.suffix in (".py", ".txt"):
            code.update(file.read_bytes())
    return code.hexdigest()


def exported() -> str:
    """Return the cases made from reviews, as YAML."""
    return as_yaml([entry.written for entry in _made_entries()])


def in_files(*paths: Path) -> list[Entry]:
    """Load the cases in these files and folders, or raise `Invalid` listing the faults."""
    entries, faults = [], []
    for file in files_in(paths):
        try:
            text = file.read_text(encoding="utf-8-sig")
            entries += read(text, file.name, held_out=file.parent.name == HELD_OUT)
        except (OSError, UnicodeError) as error:
            faults.append(f"{file} cannot be read: {error}")
        except Invalid as invalid:
            faults += str(invalid).splitlines()
    times = Counter(entry.name for entry in entries)
    duplicates = (entry for entry in entries if times[entry.name] > 1)
    faults += [
        f"{duplicate.source}, case {duplicate.name}: Another case has this name."
        for duplicate in duplicates
    ]
    raise_for_faults(faults)
    return entries


def files_in(paths: Iterable[Path]) -> list[Path]:
    """List the files among these paths, and the YAML files under the folders."""
    groups = (sorted(path.rglob("*.y*ml")) if path.is_dir() else [path] for path in paths)
    return [file for group in groups for file in group]


def named(entries: list[Entry], patterns: Sequence[str]) -> list[Entry]:
    """Select cases by shell-style patterns, each of which must match one."""
    for pattern in patterns:
        if not any(fnmatchcase(entry.name, pattern) for entry in entries):
            raise NotFound(f"No case is called “{pattern}”.")
    return [
        entry for entry in entries if any(fnmatchcase(entry.name, wanted) for wanted in patterns)
    ]


def _made_texts() -> list[str]:
    return list(MadeCase.objects.filter(retired=False).values_list("text", flat=True))


def _made_entries() -> list[Entry]:
    return [entry for text in _made_texts() for entry in read(text, "Cases made from reviews")]


# Parsing YAML


class _Loader(yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):  # type: ignore[misc]
    """A safe YAML loader that refuses a repeated key, which would silently drop an expectation."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"“{key.value}” is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read(text: str, source: str, *, held_out: bool = False) -> list[Entry]:
    """Parse one YAML document of cases, or raise `Invalid` listing the faults."""
    entries, faults = [], []
    for number, written in enumerate(_parsed(text, source), start=1):
        name = written.get("name") if isinstance(written, dict) else None
        where = f"{source}, case {name if isinstance(name, str) else number}"
        if _is_too_large(written):
            faults.append(f"{where}: It holds more than {MAX_VALUES:,} values.")
            continue
        try:
            entries.append(Entry(Case.model_validate(written), written, source, held_out))
        except ValidationError as invalid:
            faults += [f"{where}{_describe_error(error)}" for error in invalid.errors()]
    raise_for_faults(faults)
    return entries


def as_yaml(cases: list[dict[str, Any]]) -> str:
    plain = json.loads(json.dumps(cases, default=str))  # With no enums and no aliases.
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=100)


def raise_for_faults(faults: list[str]) -> None:
    """Raise `Invalid` with the first faults, if there are any."""
    if faults:
        more = (
            [f"And {len(faults) - _MAX_FAULTS_LISTED} more."] if faults[_MAX_FAULTS_LISTED:] else []
        )
        raise Invalid("\n".join([*faults[:_MAX_FAULTS_LISTED], *more]))


def _parsed(text: str, source: str) -> list[Any]:
    if len(text) > MAX_FILE_SIZE:
        raise Invalid(f"{source} is over {MAX_FILE_SIZE:,} characters. Split it.")
    try:
        found = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Invalid(f"{source}{line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Invalid(f"{source} cannot be read as YAML: {error}") from None
    if not isinstance(found, list):
        raise Invalid(f"{source} should be a list of cases, each beginning with “- name:”.")
    return found


def _is_too_large(written: object) -> bool:
    waiting = [written]
    for _ in range(MAX_VALUES):
        if not waiting:
            return False
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return True


def _describe_error(error: ErrorDetails) -> str:
    path = " ".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    why = _WORDING.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return f", {path}: {why}" if path else f": {why}"
