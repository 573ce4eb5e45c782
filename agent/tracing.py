"""Events and steps as spans, named by OpenTelemetry's conventions for generative AI.

Attributes are figures and codes. Nobody's words are ever among them.
"""

# MERGED: One trace for each conversation, read back from its events and steps.

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Model

from agent.models import Step, Turn
from rebooking.core.models import Event
from review.models import Conversation, Draft, Message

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


@dataclass(frozen=True)
class Span:
    key: str
    """Unique in its trace, and the same however often it is read back."""
    parent: str
    name: str
    start: datetime
    end: datetime
    attributes: dict[str, Value] = field(default_factory=dict)
    error: str = ""


def of_event(event: Event, subject: Model | None) -> list[Span]:
    key, own = f"event {event.pk}", {"desk.event": event.kind, **_desk(event.data)}
    if event.kind == "conversation.opened":
        return [Span(ROOT, "", ROOT, event.at, event.at)]
    if isinstance(subject, Turn):
        if event.kind == "turn.ended":
            return of_turn(subject, ended_at=event.at)
        return [Span(key, _key(subject), "guardian", event.at, event.at, own)]
    draft = subject.draft if isinstance(subject, Message) else subject
    if isinstance(draft, Draft) and event.kind in _VALIDATED:
        return [Span(key, ROOT, "validation", draft.written_at, event.at, own)]
    if isinstance(draft, Draft) and event.kind in _REVIEWED:
        return [Span(key, ROOT, "review", draft.written_at, event.at, own)]
    return [Span(key, ROOT, event.kind, event.at, event.at, own)]


def of_turn(turn: Turn, *, ended_at: datetime) -> list[Span]:
    steps = list(turn.steps.all())
    totals = {name: total for name in (*_USAGE, "microdollars") if (total := sum_of(steps, name))}
    facts = {"outcome": turn.outcome, "mode": turn.mode, "marked_mode": turn.marked_mode}
    attributes: dict[str, Value] = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "rebooking_assistant",
        **({"gen_ai.agent.version": turn.release, **_model(turn.model)} if turn.model else {}),
        **_desk({**facts, **totals}),
    }
    start = steps[0].started_at if steps else ended_at
    whole = Span(_key(turn), ROOT, "invoke_agent rebooking_assistant", start, ended_at, attributes)
    return [whole, *(_of_step(step, whole.key) for step in steps)]


def sum_of(steps: list[Step], detail: str) -> int:
    return sum(step.details.get(detail) or 0 for step in steps)


def trace_id(conversation: Conversation) -> int:
    return conversation.pk.int


def _of_step(step: Step, parent: str) -> Span:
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
        attributes = {"gen_ai.operation.name": "chat", **_model(step.name)}
        name, error = f"chat {attributes['gen_ai.request.model']}", details.pop("cause", "")
        if reason := details.pop("finish_reason", None):
            attributes["gen_ai.response.finish_reasons"] = [reason]
    end = step.started_at + timedelta(milliseconds=step.milliseconds)
    return Span(
        f"step {step.pk}", parent, name, step.started_at, end, attributes | _desk(details), error
    )


def _model(name: str) -> dict[str, Value]:
    provider, _, model = name.partition(":")
    return {"gen_ai.provider.name": provider, "gen_ai.request.model": model or provider}


def _desk(facts: dict[str, object]) -> dict[str, Value]:
    """Under the conventions' name where there is one, and under `desk.` otherwise."""
    return {
        _USAGE.get(name, f"desk.{name}"): value
        for name, value in facts.items()
        if isinstance(value, str | int | float) and value != ""
    }


def _key(turn: Turn) -> str:
    return f"turn {turn.pk}"
