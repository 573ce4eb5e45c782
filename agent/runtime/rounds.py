"""The agent loop: ask the model, run the tools that it calls, and stop at its reply.

Each step is stored before the next begins, and a tool's effects share its step's transaction. So a
killed turn resumes with every call paired to its result and nothing done twice. No transaction is
open during a request to the model.
"""

import logging
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)

from agent import breakers, turns
from agent.language.hub import EmbeddingsUnavailable
from agent.llm.client import Client, Failed, Usage
from agent.llm.faults import Fault, Remedy
from agent.llm.spending import Ceilings
from agent.models import Content, Step, Turn
from agent.runtime import context, engines, probes
from agent.runtime.context import Steps, Stopwatch
from agent.tools.facts import Facts
from agent.tools.manifest import Manifest
from rebooking.core import database
from rebooking.core.phrases import phrase

logger = logging.getLogger(__name__)

MAX_CALLS_PER_ROUND = 5
PLAIN_REPLY = phrase("Here is what I found. Nothing changes until you press Accept.")
_STUCK_AFTER = 3
_ORDINARY_ENDINGS = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use"}
"""The finish reasons that mean a complete answer, of those that Pydantic AI does not translate."""


class GaveUp(Exception):
    """The model is not going to produce a usable reply. The message is for staff."""


class ToolBroke(GaveUp):
    """A tool raised an error. That counts against its breaker."""

    def __init__(self, name: str) -> None:
        super().__init__(f"The tool {name} met an error, which is in the log.")
        self.name = name


@dataclass
class ModelFailed(Exception):
    """A request to the model failed. `fault` says whether to retry."""

    fault: Fault
    stopwatch: Stopwatch
    usage: Usage
    breaker_is_open: bool


@dataclass
class Rounds:
    """The rounds of one turn. A round is one request to the model."""

    turn: Turn
    steps: Steps
    history: list[ModelMessage]
    release: Content
    manifest: Manifest
    ceilings: Ceilings
    circuits: breakers.Snapshot

    def until_a_reply(self) -> str:
        """Run rounds until the model replies, and return its text.

        Raises `TurnOver` if a tool hands over.
        """
        while not self.turn.outcome:
            last = self.steps.messages[-1]
            unanswered = (call for call, result in self.steps.exchanges() if result is None)
            if call := next(unanswered, None):
                self._use_tool(call)
            elif isinstance(last, ModelResponse):
                return last.text or ""
            elif self._keeps_making_one_offer():
                return PLAIN_REPLY
            else:
                self._ask_model()
        raise turns.TurnOver

    def _ask_model(self) -> None:
        name, stopwatch, cut_off = self.turn.model, Stopwatch(), self.steps.total("cut_off")
        seconds = min(self.ceilings.round_seconds, self._check_ceilings())
        history = context.alternating(self.history)
        asked = context.request(self.release.instructions, history, self.steps.messages)
        try:
            response, usage = self._ask(asked, cut_off, seconds)
        except Failed as failed:
            is_open = self._count_against_breaker(failed.fault)
            raise ModelFailed(failed.fault, stopwatch, failed.usage, is_open) from None
        self.circuits.record_success(breakers.for_model(name))
        turns.renew_lease(self.turn, self.ceilings.lease)

        # Half of a tool call or a reply must never be acted on, so it is not kept.
        is_cut_off = response.finish_reason == "length"
        problem = _unusable(response)
        kept = None if is_cut_off or problem else response
        self.steps.add(Step.Kind.ROUND, name, stopwatch, kept, cut_off=int(is_cut_off), **usage)
        if problem:
            raise GaveUp(problem)

    def _ask(
        self, asked: list[ModelMessage], cut_off: int, seconds: float
    ) -> tuple[ModelResponse, Usage]:
        # With nothing cut, each round reads all that the one before it read, and more.
        rounds = (row for row in self.steps.rows if row.kind == Step.Kind.ROUND and row.content)
        read_before = max((row.details.get("input_tokens", 0) for row in rounds), default=0)
        limit = context.output_limit(self.release, cut_off=cut_off)
        return self._client.ask(asked, max_tokens=limit, seconds=seconds, at_least=read_before)

    def _keeps_making_one_offer(self) -> bool:
        """Whether its last calls all made the same offer.

        A small model can go on so up to the ceiling, though the passenger's card is ready.
        """
        last = self.steps.exchanges()[-_STUCK_AFTER:]
        same = [
            result
            for call, result in last
            if (call.tool_name, call.args) == (last[0][0].tool_name, last[0][0].args)
            and result
            and "offers" in result.model_response_object()
        ]
        return len(same) == _STUCK_AFTER

    @property
    def _client(self) -> Client:
        return Client(
            self.turn.model,
            engines.model,
            self.manifest.parameters,
            self.release.settings,
            waiting=turns.waiting_for_the_model,
        )

    def _count_against_breaker(self, fault: Fault) -> bool:
        """Count a failed request against the model's breaker, and return whether that is open."""
        breaker = breakers.for_model(self.turn.model)
        if fault.remedy is Remedy.GIVE_UP_ON_THIS_ONE:
            return False
        if fault.remedy is Remedy.STOP_ASKING:
            return breakers.record_failure(breaker, fault.cause, at_once=True)
        return self.circuits.record_doubtful_failure(breaker, fault.cause, works=self._model_works)

    def _model_works(self) -> bool:
        with suppress(turns.TurnOver):  # The breaker needs its answer even if this turn does not.
            turns.renew_lease(self.turn, self.ceilings.lease)
        return probes.answers(self._client, self.release, seconds=self.ceilings.round_seconds)

    def _check_ceilings(self) -> float:
        """Return the seconds that the turn has left. Raises `GaveUp` at any ceiling."""
        steps, ceilings = self.steps, self.ceilings
        if steps.total("cut_off") >= len(context.OUTPUT_TOKENS):
            raise GaveUp("Its output was cut off twice.")
        if steps.count(Step.Kind.ROUND) >= ceilings.rounds:
            raise GaveUp(f"It had no reply after {ceilings.rounds} rounds.")
        if steps.total("input_tokens", "output_tokens") >= ceilings.tokens:
            raise GaveUp(f"It had no reply after {ceilings.tokens:,} tokens.")
        if steps.seconds >= ceilings.turn_seconds:
            raise GaveUp(f"It had no reply after {ceilings.turn_seconds} seconds.")
        return ceilings.turn_seconds - steps.seconds

    def _use_tool(self, call: ToolCallPart) -> None:
        tool, stopwatch = self.manifest.tools.get(call.tool_name), Stopwatch()
        # Keep a name that the model invented out of traces.
        name = call.tool_name if tool else "unknown"
        breaker = breakers.for_tool(name)
        if cause := self.circuits.why_open(breaker):
            raise GaveUp(cause)
        writes = tool is not None and tool.writes
        try:
            with turns.still_wanted(self.turn) if writes else nullcontext():
                result = (writes and self._done_before(call)) or self.manifest.use(self.turn, call)
                answer = ModelRequest([ToolReturnPart(call.tool_name, result, call.tool_call_id)])
                self.steps.add(Step.Kind.TOOL, name, stopwatch, answer, refused=result.get("spec"))
        except (turns.TurnOver, EmbeddingsUnavailable, *database.FAULTS):
            raise
        except Exception:
            logger.exception("The tool %s broke on turn %s.", name, self.turn.pk)
            raise ToolBroke(name) from None
        if "error" not in result:  # A refused call may never have reached what was broken.
            self.circuits.record_success(breaker)

    def _done_before(self, call: ToolCallPart) -> Facts | None:
        """Return an identical earlier call's result, so that a repeat has no effect."""
        for earlier, result in self.steps.exchanges():
            same = (earlier.tool_name, earlier.args_as_dict()) == (
                call.tool_name,
                call.args_as_dict(),
            )
            if same and result and "error" not in result.model_response_object():
                return result.model_response_object()
        return None


def _unusable(response: ModelResponse) -> str:
    """Return why the response cannot be used, or ""."""
    if response.finish_reason == "content_filter":
        return "The model refused to answer."
    if _broke_off(response):
        return "The model stopped before it had finished."
    if len(response.tool_calls) > MAX_CALLS_PER_ROUND:
        return "It called too many tools at once."
    return ""


def _broke_off(response: ModelResponse) -> bool:
    """Whether the answer is partial. Some servers say so in their own word, such as `abort`."""
    if response.finish_reason:
        return response.finish_reason == "error"
    ending = (response.provider_details or {}).get("finish_reason") or "stop"
    return str(ending).lower() not in _ORDINARY_ENDINGS
