"""Staff pages: the assistant's spec and tools, a test of retrieval, and traces."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from agent import tracing
from agent.language import loading, retrieval
from agent.language.hub import EmbeddingsUnavailable
from agent.models import Step, Turn
from agent.prompts import brief
from agent.runtime import catalogue
from rebooking.core import history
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


@dataclass
class Row:
    """One line of a trace's timeline."""

    at: datetime
    title: str
    who: str = ""
    about: str = ""
    in_a_turn: bool = False
    milliseconds: int | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    content: str = ""
    is_trouble: bool = False

    @property
    def dollars(self) -> str:
        return _dollars(self.figures["microdollars"]) if self.figures.get("microdollars") else ""


@for_roles(Role.REVIEWER, Role.LEAD, Role.ADMIN)
def trace_page(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    """Show a conversation's steps and events as a timeline."""
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    steps = list(Step.objects.filter(turn__message__conversation=conversation))
    logged = history.with_subjects(Event.objects.filter(booking_id=conversation.booking_id))
    rows = [*map(_step_row, steps), *(_event_row(event, subject) for event, subject in logged)]
    read = tracing.sum_of(steps, "input_tokens")
    context = {
        "conversation": conversation,
        "booking": conversation.booking,
        "trace_id": f"{tracing.trace_id(conversation):032x}",
        "rows": sorted(rows, key=lambda row: row.at),
        "slowest": max((step.milliseconds for step in steps), default=0) or 1,
        "totals": {
            "Turns": len({step.turn_id for step in steps}),
            "Rounds": sum(step.kind == Step.Kind.ROUND for step in steps),
            "Tokens read": f"{read:,}",
            "From the cache": f"{tracing.sum_of(steps, 'cache_read_tokens') / (read or 1):.0%}",
            "Tokens written": f"{tracing.sum_of(steps, 'output_tokens'):,}",
            "Cost": _dollars(tracing.sum_of(steps, "microdollars")),
        },
    }
    return render(request, "agent/trace.html", context)


def _step_row(step: Step) -> Row:
    details = step.details
    confidence = details.get("confidence")
    remarks = (
        confidence and f"Confidence {confidence:.2f}.",
        details.get("hand_over") and "Handed over before any model was asked.",
        details.get("refused") and f"Refused under spec {details['refused']}.",
        details.get("cut_off") and "Cut off, and discarded.",
        details.get("cause"),
        details.get("retry_after") and f"Trying again in {details['retry_after']} s.",
    )
    return Row(
        step.started_at,
        str(step),
        about=" ".join(filter(None, remarks)),
        in_a_turn=True,
        milliseconds=step.milliseconds,
        figures=details,
        content=_message_text(step.content),
        is_trouble=step.kind == Step.Kind.FAULT
        or bool(details.get("refused") or details.get("cut_off")),
    )


def _event_row(event: Event, subject: Any) -> Row:
    row = Row(event.at, str(event), event.actor, history.describe(event, subject))
    if event.kind.startswith("guardian."):
        verdict = event.data["blocked_by"].replace("_", " ") or (
            "Finance will decide" if event.data["finance_will_decide"] else "within the limits"
        )
        row.about = f"{event.data['amount'] or 'No sum'}: {verdict}. Spec {event.data['spec']}."
        row.is_trouble = bool(event.data["blocked_by"])
    elif isinstance(subject, Turn):
        row.about += f". The model marked it: {subject.marked_mode or 'nothing'}."
    elif waits := [
        span for span in tracing.spans_of_event(event, subject) if span.end > span.start
    ]:
        took = (waits[0].end - waits[0].start) / timedelta(seconds=1)
        row.title, row.about = (
            f"{waits[0].name.capitalize()}: {row.title.lower()}",
            f"After {took:.1f} s.",
        )
    row.in_a_turn = event.actor_kind == "assistant"
    return row


def _message_text(content: str) -> str:
    """Extract what was said, called or returned from a stored Pydantic AI message."""
    lines = []
    for part in json.loads(content)["parts"] if content else []:
        value = part.get("args" if part["part_kind"] == "tool-call" else "content") or ""
        text = value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)
        lines.append(f"{part['tool_name']}({text})" if part["part_kind"] == "tool-call" else text)
    return "\n".join(lines)


def _dollars(microdollars: int) -> str:
    return f"${microdollars / 1_000_000:.4f}"
