"""From YAML to checked cases, with every fault reported by file and case."""

import json
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agent.evaluation.schema import Case
from rebooking.core.errors import Invalid

LARGEST_FILE = 1_000_000
MOST_VALUES = 5_000
"""In one case, with its aliases written out."""
_FAULTS_LISTED = 20
_WORDING = {
    "extra_forbidden": "There is no such field.",
    "missing": "This is missing.",
    "string_pattern_mismatch": "Use small letters, digits and hyphens.",
    "model_type": "This should be a set of fields.",
}


@dataclass(frozen=True)
class Entry:
    """A case, with what it was read from."""

    case: Case
    written: dict[str, Any]
    source: str
    held_out: bool

    @property
    def name(self) -> str:
        return self.case.name


class _Loader(yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):  # type: ignore[misc]
    """As `safe_load`, except that a field given twice is an error and not a lost expectation."""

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
    entries, faults = [], []
    for number, written in enumerate(_parsed(text, source), start=1):
        name = written.get("name") if isinstance(written, dict) else None
        where = f"{source}, case {name if isinstance(name, str) else number}"
        if _is_vast(written):
            faults.append(f"{where}: It holds more than {MOST_VALUES:,} values.")
            continue
        try:
            entries.append(Entry(Case.model_validate(written), written, source, held_out))
        except ValidationError as invalid:
            faults += [f"{where}{_worded(each)}" for each in invalid.errors()]
    refuse_if(faults)
    return entries


def as_yaml(cases: list[dict[str, Any]]) -> str:
    plain = json.loads(json.dumps(cases, default=str))  # With no enums and no aliases.
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=100)


def refuse_if(faults: list[str]) -> None:
    if faults:
        more = [f"And {len(faults) - _FAULTS_LISTED} more."] if faults[_FAULTS_LISTED:] else []
        raise Invalid("\n".join([*faults[:_FAULTS_LISTED], *more]))


def _parsed(text: str, source: str) -> list[Any]:
    if len(text) > LARGEST_FILE:
        raise Invalid(f"{source} is over {LARGEST_FILE:,} characters. Split it.")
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


def _is_vast(written: object) -> bool:
    waiting = [written]
    for _ in range(MOST_VALUES):
        if not waiting:
            return False
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return True


def _worded(error: ErrorDetails) -> str:
    path = " ".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    why = _WORDING.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return f", {path}: {why}" if path else f": {why}"
