import pytest
from pydantic_ai.messages import ModelResponse, TextPart

from tests.agent.stand_in import put_in_place


@pytest.fixture
def script(monkeypatch):
    """Put a model that makes these moves, one a round, in the engine's place.

    A move is a reply, a tool call, a list of parts, or an exception to raise. Returns the list
    that collects what the model is given in each round.
    """

    def install(*moves):
        remaining, given = iter(moves), []

        async def respond(messages, info):
            given.append(messages)
            move = next(remaining)
            if isinstance(move, Exception):
                raise move
            if isinstance(move, str):
                move = TextPart(move)
            return ModelResponse(move if isinstance(move, list) else [move])

        put_in_place(monkeypatch, respond)
        return given

    return install
