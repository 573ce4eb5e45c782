import json

from django.http import HttpResponse
from django.shortcuts import render

from agent.prompts import agent_brief
from agent.runtime import catalogue
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles
from review.articles import markup


@for_roles(Role.ADMIN)
def assistant_page(request: StaffRequest) -> HttpResponse:
    from agent.tools.manifest import (  # Slow to import, and no other page needs it.
        LEFT_OUT,
        MANIFEST,
    )

    release = catalogue.live()
    content = release.content
    tools = [
        {
            "name": definition.name,
            "description": definition.description,
            "writes": tool.writes,
            "spec": agent_brief.cite(tool.spec),
            "schema": json.dumps(definition.parameters_json_schema, indent=2),
            "returns": sorted(tool.returns),
        }
        for tool, definition in zip(MANIFEST.tools.values(), MANIFEST.definitions, strict=True)
        if tool.name in content.tool_names
    ]
    texts = {"The spec": content.spec, "The system prompt": content.prompt}
    texts |= {f"Skill: {name.replace('-', ' ')}": text for name, text in content.skills.items()}
    context = {
        "release": release,
        "tools": tools,
        "left_out": LEFT_OUT,
        "texts": {title: markup.as_html(_demoted(text)) for title, text in texts.items()},
    }
    return render(request, "agent/assistant.html", context)


def _demoted(text: str) -> str:
    """Without its own title, and with its headings under the page's."""
    body = text.partition("\n")[2] if text.startswith("# ") else text
    return body.replace("\n##", "\n###")
