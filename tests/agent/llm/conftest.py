import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from agent.runtime import engines, loop
from rebooking.core import jobs
from tests.agent.llm.local_server import LocalServer
from tests.agent.llm.messages_api import MessagesAPI
from tests.agent.llm.responses_api import ResponsesAPI
from tests.world import World


@pytest.fixture(
    params=[MessagesAPI, ResponsesAPI, LocalServer], ids=["anthropic", "openai", "local"]
)
def provider(request, settings, monkeypatch):
    """DESK_MODEL, reached through its real SDK. A malformed request fails the test."""
    with request.param() as server:
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, server.origin)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(engines, "_this_thread", threading.local())
        settings.DESK_MODEL, settings.DESK_MODEL_PRICE = server.model, None
        yield server
    assert server.complaints == []


@pytest.fixture
def shared_desk(transactional_db, clock, monkeypatch):
    """A desk that commits, so that other threads see it."""
    monkeypatch.setattr(jobs, "enqueue", lambda *task: None)
    return World(clock)


@pytest.fixture
def in_a_worker(shared_desk):
    def take(turn):
        try:
            loop.run(turn.pk)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as workers:
        yield lambda turn: workers.submit(take, turn)
