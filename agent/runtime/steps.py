"""A turn's stored steps, and the messages that they add up to."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone
from pydantic import TypeAdapter
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)

from agent import round_writes
from agent.models import Step, Turn

_MESSAGE: TypeAdapter[ModelMessage] = TypeAdapter(ModelMessage)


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
        round_writes.add_step(row)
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
