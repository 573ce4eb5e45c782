"""What differs between two releases, part by part."""

import json
from dataclasses import dataclass, replace

from agent.content import Content
from review import diffs
from review.diffs import Stretch

_LINES_AROUND = 2


@dataclass(frozen=True)
class Change:
    part: str
    stretches: list[Stretch]


def between(old: Content, new: Content) -> list[Change]:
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
        return Change(f"{part}: added", [Stretch(added=new or "")])
    if new is None:
        return Change(f"{part}: left out", [Stretch(removed=old)])
    return Change(part, [_folded(each) for each in diffs.between(old, new)])


def _folded(stretch: Stretch) -> Stretch:
    """Of a long unchanged run, only the lines next to a change."""
    lines = stretch.same.splitlines(keepends=True)
    if (hidden := len(lines) - 2 * _LINES_AROUND) <= 2:
        return stretch
    kept = [*lines[:_LINES_AROUND], f"[{hidden} lines are the same]\n", *lines[-_LINES_AROUND:]]
    return replace(stretch, same="".join(kept))
