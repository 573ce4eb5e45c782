"""The turn loop: ask the model, run its tools, and end with a stored draft or a hand-over.

Each step is stored in the transaction of its effects, so a turn that is killed carries on from the
last one, with nothing done twice. No transaction is open while the model thinks.
"""

import logging
from contextlib import suppress
from datetime import timedelta

from pydantic import TypeAdapter
from pydantic_ai.direct import model_request_sync
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters

from agent import engines, tools, turns
from agent.models import Turn
from rebooking.core import work
from review import drafts
from review.models import LONGEST_REPLY, Handover, Message

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=45)
MOST_LEASES = 8
MOST_ROUNDS = 8
MOST_CALLS_A_ROUND = 5

_STEP: TypeAdapter[ModelMessage] = TypeAdapter(ModelMessage)


class GaveUp(Exception):
    """The model is not going to produce a usable reply. The message is for staff."""


def run(turn_id: int) -> None:
    turn = work.lease(Turn, turn_id, length=LEASE)
    if turn is None:
        return
    try:
        _play(turn)
    except turns.TurnOver:
        pass
    except (GaveUp, engines.Unavailable) as cause:
        _fail(turn, str(cause))
    except Exception:
        logger.exception("Turn %s failed.", turn.pk)
        _fail(turn, "It met an error, which is in the worker's log.")


def _play(turn: Turn) -> None:
    if turn.leases > MOST_LEASES:
        raise GaveUp("Its worker stopped every time that it tried this message.")
    said = _conversation_so_far(turn.message)
    steps = [_STEP.validate_json(step.content) for step in turn.steps.all()]
    while not turn.outcome:
        if call := _next_call(steps):
            steps.append(_use_tool(turn, call))
        elif sum(isinstance(step, ModelResponse) for step in steps) < MOST_ROUNDS:
            steps.append(_ask_model(turn, said + steps))
        else:
            raise GaveUp(f"It had no reply after {MOST_ROUNDS} rounds.")


def _ask_model(turn: Turn, messages: list[ModelMessage]) -> ModelResponse:
    parameters = ModelRequestParameters(function_tools=tools.definitions())
    response = model_request_sync(engines.model(), messages, model_request_parameters=parameters)
    reply = (response.text or "").replace("\0", "").strip()
    if len(response.tool_calls) > MOST_CALLS_A_ROUND:
        raise GaveUp("It called too many tools at once.")
    if not response.tool_calls and not 0 < len(reply) <= LONGEST_REPLY:
        raise GaveUp("Its reply was empty or too long.")
    with turns.still_wanted(turn):
        _store(turn, response)
        if not response.tool_calls:
            drafts.store(turn.message, reply, turn.offers.all())
            turns.end(turn, Turn.Outcome.DRAFTED)
    return response


def _use_tool(turn: Turn, call: ToolCallPart) -> ModelRequest:
    with turns.still_wanted(turn):
        result = tools.use(turn, call.tool_name, call.args_as_json_str())
        step = ModelRequest([ToolReturnPart(call.tool_name, result, call.tool_call_id)])
        _store(turn, step)
    return step


def _next_call(steps: list[ModelMessage]) -> ToolCallPart | None:
    """Calls run one at a time and in order, so the results so far say which is next."""
    calls = [call for step in steps if isinstance(step, ModelResponse) for call in step.tool_calls]
    answered = sum(isinstance(step, ModelRequest) for step in steps)
    return calls[answered] if answered < len(calls) else None


def _conversation_so_far(last: Message) -> list[ModelMessage]:
    """What was really said, edits included. Drafts that were never sent are not part of it."""
    said = last.conversation.messages.filter(number__lte=last.number)
    return [
        ModelRequest([UserPromptPart(message.text)])
        if message.role == Message.Role.PASSENGER
        else ModelResponse([TextPart(message.text)])
        for message in said.exclude(role=Message.Role.NOTICE)
    ]


def _store(turn: Turn, step: ModelMessage) -> None:
    turn.steps.create(content=_STEP.dump_json(step).decode())


def _fail(turn: Turn, cause: str) -> None:
    with suppress(turns.TurnOver), turns.still_wanted(turn):
        turns.hand_over(turn, Handover.Reason.ASSISTANT_FAILED, cause)
