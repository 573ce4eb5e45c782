"""The loop and its turns, with a scripted model."""

from itertools import count

import pytest
from django.db import OperationalError, connection
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

from agent import turns
from agent.llm.spending import Ceilings
from agent.models import Breaker, Step, Turn
from agent.runtime import engines, loop, rounds
from agent.runtime.context import Steps
from agent.tools.lookups import GetBooking
from rebooking.config import periodic_jobs
from rebooking.core import jobs
from rebooking.core.actors import PASSENGER
from rebooking.core.models import Event
from review.conversations import handover
from review.models import Draft, Handover
from tests.agent.stand_in import put_in_place
from tests.world import World, fresh

LOOK = ToolCallPart("get_booking")


class Killed(BaseException):
    """Nothing catches this, as nothing catches the end of the process."""


@pytest.fixture
def booking(desk):
    return desk.booking()


@pytest.fixture
def turn(desk, booking):
    return desk.write(booking, "Help").turns.get()


def lease():
    return Ceilings.in_force().lease


def said_in(messages):
    """Less the instructions and the desk's record and the opening, which come first."""
    parts = [part for message in messages for part in message.parts]
    return [part.content for part in parts if part.part_kind in ("user-prompt", "text")][2:]


def while_the_model_thinks(monkeypatch, happen):
    scripted = engines.model

    def model(name):
        monkeypatch.setattr(engines, "model", scripted)
        happen()
        return scripted(name)

    monkeypatch.setattr(engines, "model", model)


def test_a_model_that_keeps_making_one_offer_has_its_reply_written_for_it(desk, script, turn):
    given = script(*[ToolCallPart("offer_refund")] * 8)
    desk.settle()
    reply = desk.send()
    assert (reply.text, reply.offers.get().kind, len(given)) == (rounds.PLAIN_REPLY, "refund", 3)


def test_a_turn_ends_with_a_draft_that_the_agent_neither_queues_nor_sends(script, turn):
    script(ToolCallPart("offer_refund"), " Here\0 it is. ")
    for _ in range(2):
        loop.run(turn.pk)

    draft = Draft.objects.get()
    assert (draft.text, draft.state, draft.offers.get().state) == ("Here it is.", "new", "unsent")
    assert (fresh(turn).outcome, fresh(turn).wake_at) == ("drafted", None)


def test_a_burst_of_messages_gets_one_draft_that_has_read_them_all(desk, script, booking):
    given = script("One reply.")
    burst = [desk.write(booking, text) for text in ("Hi", "Cancelled", "Help")]
    for message in burst:
        loop.run(message.turns.get().pk)

    assert Draft.objects.get().answers == burst[-1]
    assert said_in(given[0]) == ["Hi\n\nCancelled\n\nHelp"]


def test_the_model_reads_what_was_really_said_and_never_a_token(desk, script, booking, turn):
    given = script(ToolCallPart("offer_refund"), "Unedited", "Unsent", LOOK, "Last")
    desk.settle()
    token = desk.token(desk.send(text="Edited").offers.get())
    for text in ("Hm", f"Is this it? {token}"):
        desk.write(booking, text)
        desk.settle()

    said = said_in(given[-1])
    assert said == ["Help", "Edited", "Hm\n\nIs this it? [removed]"]
    for private in (*token.split("."), booking.email, booking.locator, "Okafor"):
        assert private not in str(given)


def test_no_transaction_is_open_while_the_model_thinks(
    transactional_db, clock, script, monkeypatch
):
    monkeypatch.setattr(jobs, "enqueue", lambda *task: None)
    desk, in_a_transaction = World(clock), []
    desk.write(desk.booking(), "Help")
    script("Done.")
    while_the_model_thinks(monkeypatch, lambda: in_a_transaction.append(connection.in_atomic_block))
    desk.settle()
    assert in_a_transaction == [False]


@pytest.mark.parametrize(
    ("meanwhile", "state"),
    [
        (lambda desk, booking: desk.write(booking, "Wait!"), "assistant_working"),
        (lambda desk, booking: desk.policy(kill_switch="on"), "with_staff"),
        (
            lambda desk, booking: handover.hand_over(
                desk.conversation(booking), Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER
            ),
            "with_staff",
        ),
    ],
    ids=["another message", "the kill switch", "a hand-over"],
)
@pytest.mark.parametrize("move", ["Too late.", ToolCallPart("offer_refund")], ids=["reply", "tool"])
def test_a_turn_that_is_overtaken_while_the_model_thinks_has_no_effect(
    desk, script, monkeypatch, booking, turn, meanwhile, state, move
):
    script(move)
    while_the_model_thinks(monkeypatch, lambda: meanwhile(desk, booking))
    loop.run(turn.pk)

    after_triage = Step.objects.exclude(kind="triage")
    assert (Draft.objects.count(), booking.offers.count(), after_triage.count()) == (0, 0, 0)
    assert (desk.conversation(booking).state, fresh(turn).wake_at) == (state, None)


def test_a_slow_worker_yields_to_the_one_that_took_over_its_turn(desk, script, monkeypatch, turn):
    def another_worker_leases_it():
        desk.clock.shift(lease())
        jobs.lease(Turn, turn.pk, length=lease())

    script("From the slow one.")
    while_the_model_thinks(monkeypatch, another_worker_leases_it)
    loop.run(turn.pk)
    assert (Draft.objects.count(), fresh(turn).outcome) == (0, "")


@pytest.mark.parametrize(("engine", "last_step"), [("model", 5), ("builtin", 4)])
@pytest.mark.parametrize("steps_left", range(5))
def test_a_turn_killed_at_any_step_carries_on_with_nothing_done_twice(
    desk, monkeypatch, booking, engine, last_step, steps_left
):
    flights, killed_at = [desk.flight(), desk.flight(hours=26)], last_step - steps_left
    moves = [
        ToolCallPart("search_flights"),
        ToolCallPart("offer_flights", {"flight_ids": [flight.pk for flight in flights]}),
        TextPart("Here you are."),
    ]

    async def respond(messages, info):
        return ModelResponse([moves[repr(messages).count("ToolReturnPart")]])

    if engine == "model":
        put_in_place(monkeypatch, respond)
    turn = desk.write(booking, "My flight was cancelled. Please rebook me.").turns.get()
    store, steps = Steps.add, count()

    def store_then_die(*step, **details):
        store(*step, **details)
        if next(steps) == killed_at:
            raise Killed

    monkeypatch.setattr(Steps, "add", store_then_die)
    with pytest.raises(Killed):
        loop.run(turn.pk)
    loop.run(turn.pk)
    assert not Draft.objects.exists(), "The dead worker's lease has yet to run out."

    desk.wait(seconds=lease().seconds)
    assert (Draft.objects.get().offers.count(), turn.steps.count()) == (2, last_step + 1)
    assert Event.objects.filter(kind="offer.made").count() == 2
    assert [desk.seats_left(flight) for flight in flights] == [8, 8]


def test_a_turn_whose_task_was_lost_is_requeued(desk, monkeypatch, turn):
    enqueued = []
    monkeypatch.setattr(jobs, "enqueue", lambda *task: enqueued.append(task))
    desk.clock.move_to(turn.wake_at)
    periodic_jobs.run_every_second()
    assert enqueued == [(turns.TASK, turn.pk)]


def test_a_message_that_keeps_killing_its_worker_goes_to_people(desk, script, turn):
    given = script("Never asked for.")
    for _ in range(loop.MAX_LEASES):
        jobs.lease(Turn, turn.pk, length=lease())
        desk.clock.shift(lease())
    desk.settle()
    assert (Handover.objects.get().reason, given) == ("assistant_failed", [])


@pytest.mark.parametrize(
    ("moves", "note"),
    [
        ([ConnectionError("down")], "met an error"),
        ([" \0 "], "empty or too long"),
        (["x" * 4_001], "empty or too long"),
        (["\ud800"], "met an error"),
        ([[LOOK] * (rounds.MAX_CALLS_PER_ROUND + 1)], "too many tools"),
        ([LOOK] * 99, "no reply after"),
    ],
    ids=["an error", "no words", "too many", "not text", "a flood of calls", "no end"],
)
def test_a_broken_model_frees_its_seats_and_sends_the_case_to_people(
    desk, script, turn, moves, note
):
    flight = desk.flight()
    script(ToolCallPart("offer_flights", {"flight_ids": [flight.pk]}), *moves)
    desk.settle()

    assert note in Handover.objects.get(reason="assistant_failed").note
    assert (Draft.objects.count(), desk.seats_left(flight)) == (0, 9)


def test_a_tool_that_loses_the_database_is_tried_again_and_blames_nobody(
    desk, script, turn, monkeypatch
):
    def lose_it(*_):
        raise OperationalError

    script(LOOK, "Here.")
    with monkeypatch.context() as patch:
        patch.setattr(GetBooking, "run", lose_it)
        loop.run(turn.pk)
    desk.wait(seconds=5)

    assert Draft.objects.get().text == "Here."
    assert not Handover.objects.exists()
    assert not Breaker.objects.exists()
