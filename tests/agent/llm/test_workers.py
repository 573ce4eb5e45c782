"""Workers that die, overlap and run side by side."""

from itertools import count

import pytest
from django.db import connection, connections, transaction

from agent.llm.spending import Ceilings, today
from agent.models import Step
from agent.runtime import loop
from agent.runtime.context import Steps
from rebooking.core.models import Event
from review.models import Draft
from tests.agent.llm.asking import LOOK, REBOOK, ask, begin
from tests.agent.llm.server import Answer, Call, Held
from tests.services import wait_for
from tests.world import fresh


class Killed(BaseException):
    """Nothing catches this, as nothing catches the end of the process."""


@pytest.mark.slow
@pytest.mark.parametrize("is_stored", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("killed_at", range(7))
def test_a_turn_killed_at_any_step_carries_on_with_every_call_paired(
    desk, provider, monkeypatch, killed_at, is_stored
):
    flight, add, steps = desk.flight(), Steps.add, count()
    hold = Call("offer_flights", {"flight_ids": [flight.pk]})
    moves = {0: Answer(calls=(LOOK, hold)), 2: Call("offer_refund"), 3: "Choose."}
    provider.will(*[lambda body: moves[len(provider.results(body))]] * 4)

    def add_or_die(*step, **details):
        dying = next(steps) == killed_at
        if is_stored or not dying:
            add(*step, **details)
        if dying:
            raise Killed

    monkeypatch.setattr(Steps, "add", add_or_die)
    with pytest.raises(Killed):
        ask(desk)
    desk.wait(seconds=Ceilings.in_force().lease.seconds)

    assert (Draft.objects.get().offers.count(), desk.seats_left(flight)) == (2, 8)
    assert Event.objects.filter(kind="offer.made").count() == 2
    assert not any("error" in result for result in provider.results(provider.requests[-1]))


@pytest.mark.slow
def test_a_burst_waits_for_the_turn_under_way_and_gets_one_reply(
    shared_desk, provider, in_a_worker
):
    booking = shared_desk.booking()
    provider.will(thinking := Held("To the first."), "To all three.")
    first = in_a_worker(begin(shared_desk, REBOOK, booking))
    assert thinking.arrived.wait(30)
    later = [begin(shared_desk, text, booking) for text in ("Tomorrow", "In the morning")]
    for turn in later:
        loop.run(turn.pk)
    assert len(provider.requests) == 1

    thinking.released.set()
    first.result()
    shared_desk.settle()
    assert Draft.objects.get().text == "To all three."
    assert provider.said(provider.requests[1])[-1] == f"{REBOOK}\n\nTomorrow\n\nIn the morning"


@pytest.mark.postgresql
def test_a_message_that_lands_as_a_lease_is_renewed_still_overtakes_the_turn(
    shared_desk, provider, in_a_worker
):
    def is_blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()

    booking = shared_desk.booking()
    provider.will(thinking := Held("To the first."))
    worker = in_a_worker(first := begin(shared_desk, REBOOK, booking))
    assert thinking.arrived.wait(30)
    with transaction.atomic():
        begin(shared_desk, "Tomorrow", booking)
        thinking.released.set()
        wait_for(is_blocked, "the worker to reach its turn's row")
    worker.result()

    assert (fresh(first).outcome, Draft.objects.count()) == ("overtaken", 0)


@pytest.mark.slow
def test_no_transaction_is_open_during_a_request(shared_desk, provider):
    workers_connection, in_a_transaction = connections["default"], []

    def noting(move):
        return lambda body: in_a_transaction.append(workers_connection.in_atomic_block) or move

    provider.will(noting(Call("offer_refund")), noting(LOOK), noting("Done."))
    ask(shared_desk)

    assert in_a_transaction == [False] * 3


@pytest.mark.slow
def test_several_threads_ask_at_once_and_every_token_is_counted(shared_desk, provider, in_a_worker):
    turns = [begin(shared_desk) for _ in range(4)]
    together = [Held(Call("offer_refund")) for _ in turns]
    provider.will(*together, *["Here."] * 4)
    workers = [in_a_worker(turn) for turn in turns]
    assert all(request.arrived.wait(30) for request in together)
    for request in together:
        request.released.set()
    for worker in workers:
        worker.result()

    assert [draft.offers.count() for draft in Draft.objects.all()] == [1] * 4
    used = [step.details for step in Step.objects.filter(kind="round")]
    assert today().tokens == sum(
        details["input_tokens"] + details["output_tokens"] for details in used
    )
