"""Sending traces to an OpenTelemetry collector.

The desk worker follows the sealed event log, so a trace is whole whichever processes made it, and
a collector that is down loses nothing. A span may be sent twice, always with the same id.
"""

import hashlib
import os
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from django.utils import timezone

from agent import tracing
from agent.models import TraceExport
from rebooking.core import events, jobs, sealed
from rebooking.core.models import Event
from review.models import Conversation

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_BATCH = 500
_MOST_BATCHES = 10
_BEGINS_WITH_THE_LAST = timedelta(hours=1)


def has_a_collector() -> bool:
    return any(map(os.environ.get, _ENDPOINTS))


def collector_answers() -> bool:
    """Whether it takes an export with no spans in it."""
    return _export([], seconds=3)


def send_new() -> None:
    if not has_a_collector():
        return
    TraceExport.objects.get_or_create({"position": _where_to_begin}, pk=1)
    if (export := jobs.lease(TraceExport, 1, length=timedelta(minutes=3))) is None:
        return
    try:
        for _ in range(_MOST_BATCHES):
            batch = list(sealed.after(export.position)[:_BATCH])
            if not batch or not _send(batch):
                break
            export.position = batch[-1].position or 0
            jobs.still_leased(export).update(position=export.position)
    finally:
        jobs.postpone(export, timedelta(0))


def _where_to_begin() -> int:
    before = sealed.after(0).filter(at__lt=timezone.now() - _BEGINS_WITH_THE_LAST)
    return before.values_list("position", flat=True).last() or 0


def _send(batch: list[Event]) -> bool:
    # Slow to import, and most desks export nothing.
    from opentelemetry.sdk.resources import Resource

    bookings = {event.booking_id for event in batch}
    conversations = {
        each.booking_id: each for each in Conversation.objects.filter(booking__in=bookings)
    }
    resource = Resource.create(
        {"service.name": os.environ.get("OTEL_SERVICE_NAME", "rebooking-desk")}
    )
    readable = [
        _readable(span, conversations[event.booking_id], resource)
        for event, subject in events.with_subjects(
            each for each in batch if each.booking_id in conversations
        )
        if event.booking_id
        for span in tracing.of_event(event, subject)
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


def _readable(
    span: tracing.Span, conversation: Conversation, resource: "Resource"
) -> "ReadableSpan":
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope
    from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

    def context(key: str) -> SpanContext:
        span_id = int.from_bytes(hashlib.sha256(f"{conversation.pk} {key}".encode()).digest()[:8])
        return SpanContext(
            tracing.trace_id(conversation), span_id, False, TraceFlags(TraceFlags.SAMPLED)
        )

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
