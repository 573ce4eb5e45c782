"""Builds each conversation's trace from its events and steps, and exports it to OpenTelemetry.

Spans follow OpenTelemetry's conventions for generative AI. Their attributes are figures and codes,
never anyone's words.

The desk worker exports by following the sealed event log. So a trace is whole whichever processes
made it, and nothing is lost while the collector is down. A span may be sent twice, always with the
same id.
"""

import hashlib
import os
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from django.db.models import Model
from django.utils import timezone

from agent.models import Step, TraceExport, Turn
from rebooking.core import chain, history, jobs
from rebooking.core.models import Event
from review.models import Conversation, Draft, Message

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan

ROOT = "conversation"

_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
}
_VALIDATED = ("draft.queued_for_review", "draft.failed_validation", "reply.sent_unreviewed")
_REVIEWED = ("reply.sent", "reply.edited_and_sent", "draft.rejected")

Value = str | int | float | bool | list[str]

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_BATCH = 500
_MAX_BATCHES = 10
_FIRST_EXPORT_COVERS = timedelta(hours=1)


@dataclass(frozen=True)
class Span:
    """One span of a trace, independent of OpenTelemetry's classes, which are slow to import."""

    key: str
    """Unique in its trace, and the same each time the span is built."""
    parent: str
    name: str
    start: datetime
    end: datetime
    attributes: dict[str, Value] = field(default_factory=dict)
    error: str = ""


def spans_of_event(event: Event, subject: Model | None) -> list[Span]:
    """Return an event's spans. A turn's last event gives the spans of the whole turn."""
    key, own = f"event {event.pk}", {"desk.event": event.kind, **_attributes(event.data)}
    if event.kind == "conversation.opened":
        return [Span(ROOT, "", ROOT, event.at, event.at)]
    if isinstance(subject, Turn):
        if event.kind == "turn.ended":
            return spans_of_turn(subject, ended_at=event.at)
        return [Span(key, _turn_key(subject), "guardian", event.at, event.at, own)]
    draft = subject.draft if isinstance(subject, Message) else subject
    if isinstance(draft, Draft) and event.kind in _VALIDATED:
        return [Span(key, ROOT, "validation", draft.written_at, event.at, own)]
    if isinstance(draft, Draft) and event.kind in _REVIEWED:
        return [Span(key, ROOT, "review", draft.written_at, event.at, own)]
    return [Span(key, ROOT, event.kind, event.at, event.at, own)]


def spans_of_turn(turn: Turn, *, ended_at: datetime) -> list[Span]:
    """Return a span for the turn, and a child for each of its steps."""
    steps = list(turn.steps.all())
    totals = {name: total for name in (*_USAGE, "microdollars") if (total := sum_of(steps, name))}
    facts = {"outcome": turn.outcome, "mode": turn.mode, "marked_mode": turn.marked_mode}
    attributes: dict[str, Value] = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "rebooking_assistant",
        **(
            {"gen_ai.agent.version": turn.release, **_model_attributes(turn.model)}
            if turn.model
            else {}
        ),
        **_attributes({**facts, **totals}),
    }
    start = steps[0].started_at if steps else ended_at
    whole = Span(
        _turn_key(turn), ROOT, "invoke_agent rebooking_assistant", start, ended_at, attributes
    )
    return [whole, *(_span_of_step(step, whole.key) for step in steps)]


def sum_of(steps: list[Step], detail: str) -> int:
    """Add up one figure from the steps' details."""
    return sum(step.details.get(detail) or 0 for step in steps)


def trace_id(conversation: Conversation) -> int:
    return conversation.pk.int


def _span_of_step(step: Step, parent: str) -> Span:
    details, error = dict(step.details), ""
    attributes: dict[str, Value]
    if step.kind == Step.Kind.TRIAGE:
        name, attributes = "triage", {"desk.intent": step.name}
    elif step.kind == Step.Kind.TOOL:
        name = f"execute_tool {step.name}"
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": step.name,
            "gen_ai.tool.type": "function",
        }
    else:
        attributes = {"gen_ai.operation.name": "chat", **_model_attributes(step.name)}
        name, error = f"chat {attributes['gen_ai.request.model']}", details.pop("cause", "")
        if reason := details.pop("finish_reason", None):
            attributes["gen_ai.response.finish_reasons"] = [reason]
    end = step.started_at + timedelta(milliseconds=step.milliseconds)
    return Span(
        f"step {step.pk}",
        parent,
        name,
        step.started_at,
        end,
        attributes | _attributes(details),
        error,
    )


def _model_attributes(name: str) -> dict[str, Value]:
    provider, _, model = name.partition(":")
    return {"gen_ai.provider.name": provider, "gen_ai.request.model": model or provider}


def _attributes(facts: dict[str, object]) -> dict[str, Value]:
    """Turn facts into attributes, named by the conventions or else under `desk.`."""
    return {
        _USAGE.get(name, f"desk.{name}"): value
        for name, value in facts.items()
        if isinstance(value, str | int | float) and value != ""
    }


def _turn_key(turn: Turn) -> str:
    return f"turn {turn.pk}"


# Exporting


def has_a_collector() -> bool:
    return any(map(os.environ.get, _ENDPOINTS))


def collector_answers() -> bool:
    """Test the collector with an export that has no spans."""
    return _export([], seconds=3)


def export_new_spans() -> None:
    """Send the collector the spans of the events that were sealed since the last export."""
    if not has_a_collector():
        return
    TraceExport.objects.get_or_create({"position": _where_to_begin}, pk=1)
    if (export := jobs.lease(TraceExport, 1, length=timedelta(minutes=3))) is None:
        return
    try:
        for _ in range(_MAX_BATCHES):
            batch = list(chain.events_after(export.position)[:_BATCH])
            if not batch or not _send(batch):
                break
            export.position = batch[-1].position or 0
            jobs.still_leased(export).update(position=export.position)
    finally:
        jobs.postpone(export, timedelta(0))


def _where_to_begin() -> int:
    before = chain.events_after(0).filter(at__lt=timezone.now() - _FIRST_EXPORT_COVERS)
    return before.values_list("position", flat=True).last() or 0


def _send(batch: list[Event]) -> bool:
    # Slow to import, and most desks export nothing.
    from opentelemetry.sdk.resources import Resource

    bookings = {event.booking_id for event in batch}
    conversations = {
        conversation.booking_id: conversation
        for conversation in Conversation.objects.filter(booking__in=bookings)
    }
    resource = Resource.create(
        {"service.name": os.environ.get("OTEL_SERVICE_NAME", "rebooking-desk")}
    )
    readable = [
        _to_otel(span, conversations[event.booking_id], resource)
        for event, subject in history.with_subjects(
            sealed for sealed in batch if sealed.booking_id in conversations
        )
        if event.booking_id
        for span in spans_of_event(event, subject)
    ]
    return not readable or _export(readable)


def _export(readable: list["ReadableSpan"], seconds: float | None = None) -> bool:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import SpanExportResult

    exporter = OTLPSpanExporter(timeout=seconds)
    try:
        return exporter.export(readable) is SpanExportResult.SUCCESS
    finally:
        exporter.shutdown()  # type: ignore[no-untyped-call]


def _to_otel(span: Span, conversation: Conversation, resource: "Resource") -> "ReadableSpan":
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope
    from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

    def context(key: str) -> SpanContext:
        span_id = int.from_bytes(hashlib.sha256(f"{conversation.pk} {key}".encode()).digest()[:8])
        return SpanContext(trace_id(conversation), span_id, False, TraceFlags(TraceFlags.SAMPLED))

    failure = {"error.type": "_OTHER"} if span.error else {}
    return ReadableSpan(
        span.name,
        context(span.key),
        context(span.parent) if span.parent else None,
        resource,
        {"gen_ai.conversation.id": str(conversation.pk), **span.attributes, **failure},
        kind=SpanKind.CLIENT if span.name.startswith("chat ") else SpanKind.INTERNAL,
        status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
        start_time=_nanoseconds(span.start),
        end_time=_nanoseconds(span.end),
        instrumentation_scope=InstrumentationScope("rebooking_desk"),
    )


def _nanoseconds(at: datetime) -> int:
    return round(at.timestamp() * 1_000_000) * 1_000
