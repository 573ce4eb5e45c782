"""Many turns wait for their model, few work at once, and none holds up money."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, BrokenBarrierError

import pytest
from django.db import connection, connections, transaction

from agent import tasks, turns
from agent.runtime import loop
from approvals import rules
from rebooking.config import processes
from rebooking.core.locks import Space
from rebooking.core.money import Money
from rebooking.models import Offer
from review.models import Draft
from tests.agent.llm.asking import begin
from tests.agent.llm.server import Held


@pytest.fixture
def pool(shared_desk, monkeypatch):
    """As an agent worker sets it up."""
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", {})
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 0)
    processes.share_connections(turns.MAX_WORKING)
    yield connection.pool
    connection.close()
    connection.close_pool()


def as_a_worker_would(turn):
    try:
        tasks.take_turn.run(turn.pk)
    finally:
        connection.close()


@pytest.mark.postgresql
def test_more_turns_wait_for_the_model_than_there_are_connections(shared_desk, provider, pool):
    turns = [begin(shared_desk) for _ in range(pool.max_size + 2)]
    provider.will(*(thinking := [Held("Here.") for _ in turns]))

    with ThreadPoolExecutor(len(turns)) as threads:
        taken = [threads.submit(as_a_worker_would, turn) for turn in turns]
        try:
            assert all(request.arrived.wait(20) for request in thinking)
            figures = pool.get_stats()
        finally:
            for request in thinking:
                request.released.set()
    assert [future.exception() for future in taken] == [None] * len(turns)
    assert figures["pool_size"] - figures["pool_available"] <= 1  # This thread's own.
    assert Draft.objects.count() == len(turns)


def test_only_a_few_work_at_once(monkeypatch):
    def meet(how_many):
        barrier = Barrier(how_many, timeout=20 if how_many <= turns.MAX_WORKING else 0.3)
        monkeypatch.setattr(loop, "run", lambda turn_id: barrier.wait())
        with ThreadPoolExecutor(how_many) as threads:
            list(threads.map(tasks.take_turn.run, range(how_many)))

    meet(turns.MAX_WORKING)
    with pytest.raises(BrokenBarrierError):
        meet(turns.MAX_WORKING + 1)


@pytest.mark.postgresql
def test_a_turns_forecast_takes_no_lock_that_a_payout_needs(desk):
    booking = desk.booking()
    with transaction.atomic(), connections["default"].cursor() as cursor:
        reasons = rules.forecast_reasons(booking, Money(10_00), Offer.Kind.REFUND, release="")
        cursor.execute("SELECT classid FROM pg_locks WHERE pid = pg_backend_pid() AND classid > 0")
        spaces = {space for (space,) in cursor.fetchall()}
    assert reasons == []
    assert Space.CAPS not in spaces
