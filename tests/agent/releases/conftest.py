import pytest
from pydantic_ai.messages import ModelResponse, TextPart

from agent.runtime import catalogue
from tests.agent.stand_in import MODEL, put_in_place


@pytest.fixture
def first(desk, request, settings):
    """The first release: of the stand-in model if the test has one, or else the built-in engine."""
    if {"asked", "script"} & set(request.fixturenames):
        settings.DESK_MODEL = MODEL
    return catalogue.live()


@pytest.fixture
def asked(monkeypatch):
    """A model that always thanks the passenger. Collects each request's prompt and its details."""
    requests = []

    async def respond(messages, info):
        requests.append((messages[0].parts[0].content, info))
        return ModelResponse([TextPart("Thank you for writing.")])

    put_in_place(monkeypatch, respond)
    return requests
