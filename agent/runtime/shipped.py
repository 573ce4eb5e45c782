"""What this version of the desk comes with: its files, and the tools in its code."""

from collections.abc import Collection
from dataclasses import replace

from django.conf import settings

from agent.content import Content, Tool
from agent.prompts import agent_brief
from rebooking.core.errors import Invalid


def content(model: str = "") -> Content:
    return Content(
        spec=agent_brief.text("spec"),
        prompt=agent_brief.text("prompt"),
        skills={name: agent_brief.text(f"skills/{name}") for name in agent_brief.SKILLS},
        tools=every_tool(),
        model=model or settings.DESK_MODEL,
    )


def every_tool() -> tuple[Tool, ...]:
    from agent.tools.manifest import MANIFEST  # Slow to import, and most pages do without it.

    return tuple(
        Tool(each.name, each.description or "", each.parameters_json_schema)
        for each in MANIFEST.definitions
    )


def tools(names: Collection[str]) -> tuple[Tool, ...]:
    known = [tool.name for tool in every_tool()]
    if unknown := [name for name in names if name not in known]:
        raise Invalid(f"There is no tool “{unknown[0][:40]}”. There are: {', '.join(known)}.")
    return tuple(tool for tool in every_tool() if tool.name in names)


def fits(release: Content) -> bool:
    """Whether the code still has each of its tools, exactly as it describes them."""
    return release.tools == refitted(release).tools


def refitted(release: Content) -> Content:
    """With its tools as the code has them now. It gains none that it did not have."""
    names = release.tool_names
    return replace(release, tools=tuple(tool for tool in every_tool() if tool.name in names))
