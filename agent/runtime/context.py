"""Builds the messages that a model is sent, and stores a turn's steps so that it can be resumed.

A request holds the instructions, then the booking, then the conversation, then this turn's tool
calls. What changes least comes first, so that providers can cache it.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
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

from agent.models import Content, Step, Turn
from agent.tools.facts import Facts
from rebooking.core import languages
from review.models import Draft, Message

MAX_TEXT_LENGTH = 1_200
MAX_HISTORY_LENGTH = 8_000
OUTPUT_TOKENS = (2_000, 8_000)
"""The output limit for a round, unless the release sets one, and for the retry after a cut-off."""

OPENING = "How can I help?"
"""The assistant's turn between the desk's record and a conversation that the passenger began.

It has no mode marker, because a small model then copies the marker and never calls a tool.
"""

_BLANKS: tuple[object, ...] = (None, "", [])
_IN_TWO_LANGUAGES = (
    "The passenger reads {language}, and staff read English. Write your reply in English, and then "
    "the same in {language} between <translation> and </translation>. Keep its paragraphs, and "
    "every name, code and figure, in the same order and in digits."
)
_WRITE_IT_AGAIN = (
    "The desk's checks stopped your first draft of this reply, and dropped its cards. "
    "The passenger saw none of it. Start again, tools included, without these faults:"
)


_MESSAGE: TypeAdapter[ModelMessage] = TypeAdapter(ModelMessage)


def record_of(record: Facts, stopped: Draft | None = None, language: str = "") -> ModelRequest:
    """Return the message that describes the booking, with the findings on a `stopped` draft.

    The findings go here rather than in the conversation, where a passenger could imitate them.
    So does the `language` to translate the reply into, which keeps the instructions cacheable.
    """
    stated = {name: value for name, value in _without_blanks(record).items() if value is not False}
    text = f"The desk's record: {json.dumps(stated, ensure_ascii=False, separators=(',', ':'))}"
    if language:
        text += f"\n\n{_IN_TWO_LANGUAGES.format(language=languages.english_name(language))}"
    if stopped:
        found = [
            {"words": finding["quote"], "problem": finding["why"]} for finding in stopped.findings
        ]
        translated = {"translation": stopped.translation} if stopped.translation else {}
        about = {"draft": stopped.text, **translated, "findings": found}
        feedback = json.dumps(about, ensure_ascii=False)
        text += f"\n\n{_WRITE_IT_AGAIN} {feedback}"
    return ModelRequest([UserPromptPart(text)])


def history(messages: list[Message]) -> list[ModelMessage]:
    """Convert the newest messages that fit into model messages, trimming long ones."""
    kept: list[ModelMessage] = []
    room = MAX_HISTORY_LENGTH
    for message in reversed(messages):
        text = _trimmed(message.english)
        if (room := room - len(text)) < 0:
            break
        is_theirs = message.role == Message.Role.PASSENGER
        kept.append(
            ModelRequest([UserPromptPart(text)]) if is_theirs else ModelResponse([TextPart(text)])
        )
    return kept[::-1]


def alternating(conversation: list[ModelMessage]) -> list[ModelMessage]:
    """Return a `history` that begins with the assistant, and in which the two sides take turns.

    Many chat templates, such as Gemma's and Mistral's, refuse anything else. The desk's record
    goes before it, and so stays a message of its own, to which no passenger can add a word.
    """
    taking_turns: list[ModelMessage] = []
    for kind, run in groupby(conversation, lambda message: message.kind):
        text = "\n\n".join(str(getattr(message.parts[0], "content", "")) for message in run)
        if kind == "response":
            taking_turns.append(ModelResponse([TextPart(text)]))
            continue
        if not taking_turns:
            taking_turns.append(ModelResponse([TextPart(OPENING)]))
        taking_turns.append(ModelRequest([UserPromptPart(text)]))
    return taking_turns


def output_limit(release: Content, *, cut_off: int = 0) -> int:
    """Return the most tokens that a round may write, after so many rounds were cut off."""
    return OUTPUT_TOKENS[1] if cut_off else release.settings.get("max_tokens", OUTPUT_TOKENS[0])


def request(
    instructions: str, conversation: list[ModelMessage], stored: list[ModelMessage]
) -> list[ModelMessage]:
    """Assemble one request.

    `stored` is the turn's own messages, starting with the booking's record.
    """
    record, *rounds = stored
    return _joined([ModelRequest([SystemPromptPart(instructions)]), record, *conversation, *rounds])


def _without_blanks(found: Any) -> Any:
    """Drop the fields that are null or empty, at any depth. They only cost tokens."""
    if isinstance(found, dict):
        return {name: _without_blanks(part) for name, part in found.items() if part not in _BLANKS}
    return list(map(_without_blanks, found)) if isinstance(found, list) else found


def _trimmed(text: str) -> str:
    """Cut the middle out of a long text. The end is kept because the question is often there."""
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    half = MAX_TEXT_LENGTH // 2
    return f"{text[:half]} [{len(text) - MAX_TEXT_LENGTH} characters left out] {text[-half:]}"


def _joined(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Merge consecutive requests, since providers want a round's tool results in one message."""
    joined: list[ModelMessage] = []
    for is_request, run in groupby(messages, lambda message: isinstance(message, ModelRequest)):
        if is_request:
            joined.append(
                ModelRequest(
                    [part for message in run if message.kind == "request" for part in message.parts]
                )
            )
        else:
            joined += run
    return joined


@dataclass(frozen=True)
class Stopwatch:
    """Times one step, from when it is created."""

    started_at: datetime = field(default_factory=timezone.now)
    _began: float = field(default_factory=time.perf_counter)

    @property
    def milliseconds(self) -> int:
        return round((time.perf_counter() - self._began) * 1000)


def message_in(step: Step) -> ModelMessage | None:
    """Return the model message stored in a step, if it has one."""
    return _MESSAGE.validate_json(step.content) if step.content else None


class Steps:
    """A turn's stored steps and their messages. A resumed turn starts with those already stored."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.rows = list(turn.steps.all()) if turn.leases > 1 else []
        self.messages = [message for row in self.rows if (message := message_in(row))]
        self._is_batching = False

    def add(
        self,
        kind: Step.Kind,
        name: str,
        stopwatch: Stopwatch,
        message: ModelMessage | None = None,
        **details: object,
    ) -> None:
        """Store a step, with the message that it adds to the next request."""
        row = Step(
            turn=self.turn,
            kind=kind,
            name=name,
            content=_MESSAGE.dump_json(message).decode() if message else "",
            details=details,
            started_at=stopwatch.started_at,
            milliseconds=stopwatch.milliseconds,
        )
        if not self._is_batching:
            row.save()
        self.rows.append(row)
        self.messages += filter(None, [message])

    @contextmanager
    def stored_together(self) -> Iterator[None]:
        """Store the steps that are added in this block with one query, at its end."""
        already, self._is_batching = len(self.rows), True
        try:
            yield
        finally:
            self._is_batching = False
        Step.objects.bulk_create(self.rows[already:])

    def count(self, kind: Step.Kind) -> int:
        return sum(row.kind == kind for row in self.rows)

    def total(self, *details: str) -> int:
        """Sum these keys of `details` over all steps."""
        return sum(row.details.get(name) or 0 for row in self.rows for name in details)

    @property
    def seconds(self) -> float:
        """The time spent working or waiting to retry, but not queued or held by a dead worker."""
        working = (row for row in self.rows if row.kind != Step.Kind.TRIAGE)  # It may load a model.
        return sum(row.milliseconds for row in working) / 1000 + self.total("retry_after")

    def exchanges(self) -> list[tuple[ToolCallPart, ToolReturnPart | None]]:
        """Pair each tool call with its result, or with None if it has not run yet.

        Calls run one at a time and in order, so they are paired by position, whatever their ids.
        """
        responses = (message for message in self.messages if isinstance(message, ModelResponse))
        requests = (message for message in self.messages if isinstance(message, ModelRequest))
        results = (
            part
            for message in requests
            for part in message.parts
            if isinstance(part, ToolReturnPart)
        )
        return [(call, next(results, None)) for message in responses for call in message.tool_calls]

    def flights_seen(self) -> list[int]:
        """Return the ids of all flights in the tool results."""
        results = (result.model_response_object() for _, result in self.exchanges() if result)
        return sorted(set(_flight_ids(list(results))))


def _flight_ids(found: Any) -> Iterator[int]:
    if isinstance(found, dict):
        yield from filter(None, [found.get("flight_id")])
        found = list(found.values())
    if isinstance(found, list):
        for part in found:
            yield from _flight_ids(part)
