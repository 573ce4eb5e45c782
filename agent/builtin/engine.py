"""The built-in engine, in the shape of a model. It is rules and templates, not a language model.

Like a language model it has only the messages to go on, and only the tools to act through. Its
script is replayed from the top each round, fed the tool results so far, until it has something new
to say.
"""

from collections.abc import Sequence

from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage

from agent.builtin import replies, script
from agent.language.intents import IntentClassifier
from agent.language.triage import triage

_SOME_USAGE = RequestUsage(output_tokens=1)
"""Nothing reads it. Given none, Pydantic AI would count the words of every request."""


def as_model(classifier: IntentClassifier) -> Model:
    async def respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        return ModelResponse([_next_move(classifier, messages)], usage=_SOME_USAGE)

    return FunctionModel(respond, model_name="builtin")


def _next_move(
    classifier: IntentClassifier, messages: list[ModelMessage]
) -> ToolCallPart | TextPart:
    # It starts after the prompt and the record, since it reads the booking through its tool.
    parts = [part for message in messages for part in message.parts][2:]
    last_reply = max(
        (at for at, part in enumerate(parts) if isinstance(part, TextPart)), default=-1
    )
    this_turn = parts[last_reply + 1 :]
    unanswered = [str(part.content) for part in this_turn if isinstance(part, UserPromptPart)]
    results = [
        part.model_response_object() for part in this_turn if isinstance(part, ToolReturnPart)
    ]

    request = triage(classifier, unanswered, is_follow_up=last_reply >= 0)
    moves = script.answer(request, listed_for=_listed_for(parts[: last_reply + 1]))
    try:
        call = next(moves)
        for result in results:
            call = moves.send(result)
    except StopIteration as finished:
        checked_money = any("finance_will_decide" in result for result in results)
        return TextPart(f"<{'guardian' if checked_money else 'executor'}>{finished.value}")
    return call


def _listed_for(earlier: Sequence[object]) -> list[str]:
    """The question that the last reply answered, if it listed flights and held none."""
    match earlier:
        case [*_, UserPromptPart(content=question), TextPart(content=reply)]:
            return [str(question)] if replies.NOTHING_HELD in reply else []
    return []
