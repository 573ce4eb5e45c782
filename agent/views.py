"""Staff pages: the assistant's spec and tools, a test of retrieval, and traces."""

import json
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from agent import timeline, tracing
from agent.language import loading, retrieval
from agent.language.hub import EmbeddingsUnavailable
from agent.models import Step
from agent.prompts import brief
from agent.runtime import catalogue
from rebooking.core.models import Event, Role
from rebooking.core.pages import StaffRequest, for_roles
from review.articles import markup
from review.models import Conversation

_NEAREST_SHOWN = 6


@for_roles(Role.ADMIN)
def assistant_page(request: StaffRequest) -> HttpResponse:
    """Show the live release's spec, prompt, skills and tools, and what it is denied on purpose."""
    from agent.tools.manifest import LEFT_OUT, MANIFEST  # Slow to import.

    release = catalogue.live()
    content = release.content
    tools = [
        {
            "name": definition.name,
            "description": definition.description,
            "writes": tool.writes,
            "spec": brief.cite(tool.spec),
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
        "texts": {title: markup.as_html(_demote_headings(text)) for title, text in texts.items()},
    }
    return render(request, "agent/assistant.html", context)


def _demote_headings(text: str) -> str:
    """Drop a Markdown text's title, and move its headings below the page's own."""
    body = text.partition("\n")[2] if text.startswith("# ") else text
    return body.replace("\n##", "\n###")


@for_roles(Role.LEAD)
def try_a_question(request: StaffRequest) -> HttpResponse:
    """Show which passages of the articles the assistant would retrieve for a question."""
    question = request.GET.get("q", "").strip()
    context: dict[str, object] = {"question": question, "fits_from": retrieval.FITS_FROM}
    if question:
        try:
            nearest = retrieval.closest(question, loading.embedder(), limit=_NEAREST_SHOWN)
        except EmbeddingsUnavailable as error:
            return render(request, "agent/try.html", {**context, "problem": error}, status=503)
        found = [match for match in nearest[: retrieval.MAX_CITED] if match.fits]
        context |= {"found": found, "missed": nearest[len(found) :][: retrieval.MAX_CITED]}
    return render(request, "agent/try.html", context)


@for_roles(Role.REVIEWER, Role.LEAD, Role.ADMIN)
def trace_page(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    """Show a conversation's steps and events as a timeline."""
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    steps = list(Step.objects.filter(turn__message__conversation=conversation))
    events = Event.objects.filter(booking_id=conversation.booking_id)
    read = tracing.sum_of(steps, "input_tokens")
    totals: dict[str, object] = {"Messages worked on": len({step.turn_id for step in steps})}
    if read:  # The built-in engine uses no tokens.
        totals |= {
            "Calls to the model": sum(step.kind == Step.Kind.ROUND for step in steps),
            "Tokens read": f"{read:,}",
            "From the cache": f"{tracing.sum_of(steps, 'cache_read_tokens') / read:.0%}",
            "Tokens written": f"{tracing.sum_of(steps, 'output_tokens'):,}",
        }
    totals["Cost"] = timeline.dollars(tracing.sum_of(steps, "microdollars"))
    context = {
        "conversation": conversation,
        "booking": conversation.booking,
        "trace_id": f"{tracing.trace_id(conversation):032x}",
        "rows": timeline.rows(steps, events),
        "slowest": max((step.milliseconds for step in steps), default=0) or 1,
        "totals": totals,
        "has_tokens": bool(read),
    }
    return render(request, "agent/trace.html", context)
