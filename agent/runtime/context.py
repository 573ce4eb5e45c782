"""What goes into a request: what never changes first, then the booking, then the conversation."""

# MERGED: A turn's stored steps, and the messages that they add up to.

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Any

from django.utils import timezone
from pydantic import TypeAdapter
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from agent.models import Step, Turn
from agent.tools import facts
from rebooking.models import Booking
from review.models import Draft, Message

MAX_TEXT_LENGTH = 1_200
MAX_HISTORY_LENGTH = 8_000

_WRITE_IT_AGAIN = (
    "The desk's checks stopped your first draft of this reply, and dropped its cards. "
    "The passenger saw none of it. Start again, tools included, without these faults:"
)


_MESSAGE: TypeAdapter[ModelMessage] = TypeAdapter(ModelMessage)


def _insert_step(step: Step) -> None:
    step.save()


def record_of(booking: Booking, stopped: Draft | None = None) -> ModelRequest:
    """Feedback goes here, where no passenger can write, and not among their messages."""
    record = facts.filter_fields(facts.of_booking(booking), facts.BOOKING)
    text = f"The desk's record: {json.dumps(record, ensure_ascii=False)}"
    if stopped:
        found = [{"words": each["quote"], "problem": each["why"]} for each in stopped.findings]
        feedback = json.dumps({"draft": stopped.text, "findings": found}, ensure_ascii=False)
        text += f"\n\n{_WRITE_IT_AGAIN} {feedback}"
    return ModelRequest([UserPromptPart(text)])


def history(said: list[Message]) -> list[ModelMessage]:
    """The newest messages that fit, each cut to a length."""
    kept: list[ModelMessage] = []
    room = MAX_HISTORY_LENGTH
    for message in reversed(said):
        text = _trimmed(message.text)
        if (room := room - len(text)) < 0:
            break
        is_theirs = message.role == Message.Role.PASSENGER
        kept.append(
            ModelRequest([UserPromptPart(text)]) if is_theirs else ModelResponse([TextPart(text)])
        )
    return kept[::-1]


def request(
    instructions: str, said: list[ModelMessage], stored: list[ModelMessage]
) -> list[ModelMessage]:
    """`stored` is the turn's own messages, the first of which is the desk's record."""
    record, *rounds = stored
    return _joined([ModelRequest([SystemPromptPart(instructions)]), record, *said, *rounds])


def _trimmed(text: str) -> str:
    """The end of a long paste is kept too, because that is often where the question is."""
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    half = MAX_TEXT_LENGTH // 2
    return f"{text[:half]} [{len(text) - MAX_TEXT_LENGTH} characters left out] {text[-half:]}"


def _joined(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Providers want all of a round's tool results in one message."""
    joined: list[ModelMessage] = []
    for is_request, run in groupby(messages, lambda each: isinstance(each, ModelRequest)):
        if is_request:
            joined.append(
                ModelRequest(
                    [part for each in run if each.kind == "request" for part in each.parts]
                )
            )
        else:
            joined += run
    return joined


@dataclass(frozen=True)
class Stopwatch:
    started_at: datetime = field(default_factory=timezone.now)
    _began: float = field(default_factory=time.perf_counter)

    @property
    def milliseconds(self) -> int:
        return round((time.perf_counter() - self._began) * 1000)


def message_in(step: Step) -> ModelMessage | None:
    return _MESSAGE.validate_json(step.content) if step.content else None


class Steps:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.rows = list(turn.steps.all()) if turn.leases > 1 else []
        self.messages = [message for row in self.rows if (message := message_in(row))]

    def add(
        self,
        kind: Step.Kind,
        name: str,
        watch: Stopwatch,
        message: ModelMessage | None = None,
        **details: object,
    ) -> None:
        row = Step(
            turn=self.turn,
            kind=kind,
            name=name,
            content=_MESSAGE.dump_json(message).decode() if message else "",
            details=details,
            started_at=watch.started_at,
            milliseconds=watch.milliseconds,
        )
        _insert_step(row)
        self.rows.append(row)
        self.messages += filter(None, [message])

    def count(self, kind: Step.Kind) -> int:
        return sum(row.kind == kind for row in self.rows)

    def total(self, *details: str) -> int:
        return sum(row.details.get(name) or 0 for row in self.rows for name in details)

    @property
    def seconds(self) -> float:
        """Spent working or waiting to retry. Time in a queue or with a dead worker is not."""
        working = (row for row in self.rows if row.kind != Step.Kind.TRIAGE)  # It may load a model.
        return sum(row.milliseconds for row in working) / 1000 + self.total("retry_after")

    def exchanges(self) -> list[tuple[ToolCallPart, ToolReturnPart | None]]:
        """Calls run one at a time and in order, so position pairs them, whatever their ids."""
        responses = (each for each in self.messages if isinstance(each, ModelResponse))
        requests = (each for each in self.messages if isinstance(each, ModelRequest))
        results = (
            part for each in requests for part in each.parts if isinstance(part, ToolReturnPart)
        )
        return [(call, next(results, None)) for each in responses for call in each.tool_calls]

    def flights_seen(self) -> list[int]:
        results = (result.model_response_object() for _, result in self.exchanges() if result)
        return sorted(set(_flight_ids(list(results))))


def _flight_ids(found: Any) -> Iterator[int]:
    if isinstance(found, dict):
        yield from filter(None, [found.get("flight_id")])
        found = list(found.values())
    if isinstance(found, list):
        for part in found:
            yield from _flight_ids(part)
