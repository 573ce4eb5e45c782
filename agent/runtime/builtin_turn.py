"""Runs the built-in engine for one turn, through the same tools that a model has.

The engine never waits for anything, so the whole turn is one transaction. A worker that dies
leaves nothing behind, and the turn simply starts again.
"""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass

from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart

from agent import breakers
from agent.builtin import engine, people
from agent.builtin.answering import Answering
from agent.builtin.memory import Memory
from agent.language import loading
from agent.language.hub import EmbeddingsUnavailable
from agent.language.reading import Reading
from agent.models import BUILTIN, Step, Turn
from agent.runtime.context import Steps, Stopwatch
from agent.runtime.rounds import GaveUp, ToolBroke
from agent.tools.facts import Facts
from agent.tools.manifest import Manifest
from rebooking.core import database
from rebooking.core.phrases import Phrase, joined
from review.models import Draft, Message

logger = logging.getLogger(__name__)


class _HandedOver(Exception):
    """A tool has given the conversation to staff, so the engine has no more to do."""


@dataclass
class BuiltinTurn:
    turn: Turn
    steps: Steps
    manifest: Manifest
    circuits: breakers.Snapshot
    most_rounds: int

    def reply(
        self, readings: list[Reading], booking: Facts, earlier: list[Message]
    ) -> Phrase | None:
        """Return the reply, or None if it handed over. The caller holds the booking's lock.

        `earlier` is the conversation before the messages that are being answered.
        """
        reader, memory = loading.reader(), self._remembered() if earlier else Memory()
        if earlier and earlier[-1].role != Message.Role.ASSISTANT:
            memory.question = None  # Staff have spoken since it was asked.
        theirs = [message.text for message in earlier if message.role == Message.Role.PASSENGER]

        def read_earlier(count: int) -> list[Reading]:
            return reader.read_all(theirs[-count:], readings[-1].language)

        written = people.plain("\n".join([*theirs, *(reading.text for reading in readings)]))
        last_names = {
            at: passenger.last_name
            for at, passenger in enumerate(self.turn.message.conversation.booking.party(), 1)
            if re.search(rf"\b{re.escape(people.plain(passenger.last_name))}s?\b", written)
        }
        answering = Answering(
            readings, reader.mentions, booking, memory, self._use, read_earlier, last_names
        )
        with suppress(_HandedOver):
            self.steps.rows[0].details["confidence"] = engine.answer(answering)
            self.turn.memory = answering.memory.model_dump(mode="json", exclude_defaults=True)
            return joined(answering.paragraphs, "\n\n")
        return None

    def _remembered(self) -> Memory:
        """Return the memory of the last reply that reached the passenger."""
        answered = Turn.objects.filter(
            message__conversation=self.turn.message.conversation_id,
            message__drafts__state=Draft.State.SENT,
            outcome=Turn.Outcome.DRAFTED,
        )
        return Memory.model_validate(answered.values_list("memory", flat=True).last() or {})

    def _use(self, name: str, /, **arguments: object) -> Facts:
        if name not in self.manifest.tools:  # A model can be told to do without. This cannot.
            raise GaveUp(f"It needs the tool {name}, which its release leaves out.")
        if cause := self.circuits.why_open(breakers.for_tool(name)):
            raise GaveUp(cause)
        if self.steps.count(Step.Kind.ROUND) + 1 >= self.most_rounds:
            raise GaveUp(f"It had no reply after {self.most_rounds} rounds.")
        call, stopwatch = ToolCallPart(name, arguments), Stopwatch()
        self.steps.add(Step.Kind.ROUND, BUILTIN, stopwatch, ModelResponse([call]))
        try:
            result = self.manifest.use(self.turn, call)
        except (EmbeddingsUnavailable, *database.FAULTS):
            raise
        except Exception:
            logger.exception("The tool %s broke on turn %s.", name, self.turn.pk)
            raise ToolBroke(name) from None
        answer = ModelRequest([ToolReturnPart(name, result, call.tool_call_id)])
        self.steps.add(Step.Kind.TOOL, name, stopwatch, answer, refused=result.get("spec"))
        if "error" not in result:
            self.circuits.record_success(breakers.for_tool(name))
        if self.turn.outcome:
            raise _HandedOver
        return result
