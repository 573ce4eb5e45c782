"""Requests with no passenger's text in them, which show whether a model works at all.

One set runs when a process starts, and one request before a model's breaker opens.
"""

from contextlib import suppress

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

from agent.llm import providers
from agent.llm.client import Client, Failed
from agent.llm.faults import MIN_CONTEXT_TOKENS, Fault, Remedy
from agent.models import Content
from agent.runtime import context

TRIES = 3
"""How often a model is asked for a tool call. A small one does not obey every time."""

RECORD = "The desk's record: this is the desk checking its connection to you. Nobody is waiting."
_ASK = "Call the tool get_booking now, and then say OK."
_FILLER = " the flight is late and we wait"
"""Each of these words is one token to any tokenizer."""
_ROOM_TO_ANSWER = 1_000
_FEW_TOKENS = 16


def answers(client: Client, release: Content, *, seconds: float) -> bool:
    """Whether the model answers a request that no passenger had a hand in."""
    with suppress(Failed):
        client.ask(_request(release), max_tokens=context.output_limit(release), seconds=seconds)
        return True
    return False


def check(client: Client, release: Content, *, seconds: float) -> None:
    """Take the model through a short turn: a tool call, its result and a reply. Raises `Failed`."""
    asked, limit = _request(release), context.output_limit(release)
    for _ in range(TRIES):
        response, _usage = client.ask(asked, max_tokens=limit, seconds=seconds)
        if response.tool_calls:
            break
    else:
        cause = f"The model {client.name} called no tool, though it was asked to {TRIES} times."
        raise Failed(Fault(cause, Remedy.GIVE_UP))
    results = [
        ToolReturnPart(call.tool_name, {"status": "OK"}, call.tool_call_id)
        for call in response.tool_calls
    ]
    client.ask([*asked, response, ModelRequest(results)], max_tokens=limit, seconds=seconds)
    if providers.is_on_a_compatible_server(client.name):
        _check_context(client, release, response.usage.input_tokens, seconds)


def _check_context(client: Client, release: Content, read: int, seconds: float) -> None:
    """Send a request as long as a long conversation's, and require that all of it is read.

    `read` is the server's count for the short request, or 0 if it reports none.
    """
    wanted = MIN_CONTEXT_TOKENS - _ROOM_TO_ANSWER
    if 0 < read < wanted:
        filler = _FILLER * ((wanted - read) // len(_FILLER.split()) + 1)
        client.ask(
            _request(release, filler), max_tokens=_FEW_TOKENS, seconds=seconds, at_least=wanted
        )


def _request(release: Content, filler: str = "") -> list[ModelMessage]:
    record = ModelRequest([UserPromptPart(RECORD + filler)])
    conversation = context.alternating([ModelRequest([UserPromptPart(_ASK)])])
    return context.request(release.instructions, conversation, [record])
