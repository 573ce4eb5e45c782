"""Circuit breakers, for a model and for a tool."""

import pytest
from django.utils import timezone

from agent import breakers
from agent.models import Breaker
from agent.runtime import loop
from agent.tools.lookups import SearchFlights
from rebooking.core.models import Event
from review.models import Draft
from tests.agent.llm.asking import REBOOK, ask, begin, controls, why_people_have
from tests.agent.llm.server import Call, Failure, Held, spelled

REJECTED, SEARCH = Failure("bad request"), Call("search_flights")


def fail(desk, provider, move, times=breakers.FAILURES_TO_OPEN):
    """Have the model make this move, whoever asks, for so many passengers."""
    provider.will(*[move] * times)
    provider.on_probe = move
    for _ in range(times):
        ask(desk)
    provider.requests.clear()


@pytest.mark.slow
def test_five_failures_in_a_row_open_it_and_a_later_success_closes_it(desk, provider):
    fail(desk, provider, REJECTED)
    assert "rejected the request" in why_people_have(ask(desk))
    assert provider.requests == []
    for words in ("it kept failing", "rejected the request", "every message goes to people"):
        assert words in controls(desk)

    desk.wait(seconds=61)
    provider.will("Back.", "Still here.")
    assert [ask(desk).outcome for _ in range(2)] == ["drafted"] * 2
    assert "No model or tool has been switched off" in controls(desk)
    logged = Event.objects.filter(kind__startswith="assistant.breaker").order_by("pk")
    assert [event.kind.rpartition("_")[2] for event in logged] == ["opened", "closed"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bad request", "forbidden", "server error"])
def test_failures_that_only_passengers_meet_never_open_it(desk, provider, kind):
    desk.clock.move_to(timezone.now(), tick=False)  # So that no retry falls due.
    provider.will(*[Failure(kind)] * 11, "Hello.")
    for _ in range(11):
        ask(desk)

    assert (ask(desk).outcome, len(provider.probes)) == ("drafted", 2)
    assert not Event.objects.filter(kind="assistant.breaker_opened").exists()
    assert not any(REBOOK in spelled(body) for body in provider.probes)


@pytest.mark.slow
def test_a_content_filter_is_a_refusal_and_is_not_counted(desk, provider):
    for kind in (kind for kind in provider.failures if kind.startswith("filtered")):
        provider.will(Failure(kind))
        assert "refused to answer (HTTP 400)" in why_people_have(ask(desk))
    assert provider.requests
    assert not Breaker.objects.exists()


@pytest.mark.slow
def test_a_passenger_whose_turn_is_the_trial_cannot_keep_it_open(desk, provider):
    fail(desk, provider, REJECTED)
    desk.wait(seconds=61)
    provider.on_probe = provider.obey
    provider.will(REJECTED, "Back.")

    assert [ask(desk).outcome for _ in range(2)] == ["handed_over", "drafted"]


def test_of_the_turns_that_fail_together_only_one_makes_the_last_try(db):
    tries = []

    def works():
        tries.append(breakers.Snapshot().record_doubtful_failure("model x", "No.", works=works))
        return False

    is_open = [
        breakers.Snapshot().record_doubtful_failure("model x", "No.", works=works) for _ in range(6)
    ]
    assert (is_open, tries) == ([False] * 4 + [True] * 2, [False])


@pytest.mark.slow
def test_a_success_starts_the_count_again(desk, provider):
    fail(desk, provider, REJECTED, times=4)
    provider.will("Fine.")
    ask(desk)
    fail(desk, provider, REJECTED, times=4)

    assert not breakers.all_open()


@pytest.mark.slow
def test_while_one_worker_tries_the_model_again_the_others_do_not(
    shared_desk, provider, in_a_worker
):
    fail(shared_desk, provider, Failure("bad key"), times=1)
    shared_desk.wait(seconds=61)
    provider.will(trial := Held("Back."))
    trying = in_a_worker(begin(shared_desk))
    assert trial.arrived.wait(30)

    assert "refuses the API key" in why_people_have(ask(shared_desk))
    trial.released.set()
    trying.result()
    assert (len(provider.requests), Breaker.objects.count()) == (1, 0)


@pytest.mark.slow
def test_if_the_admin_chose_so_the_built_in_engine_starts_the_turn_afresh(desk, provider):
    desk.policy(builtin_fallback="on")
    flight = desk.flight()
    provider.will(Call("offer_flights", {"flight_ids": [flight.pk]}), Failure("no credit"))
    ask(desk)
    desk.settle()
    assert (Draft.objects.get().offers.count(), desk.seats_left(flight)) == (1, 8)

    later = ask(desk)
    assert (later.model, later.outcome, len(provider.requests)) == ("builtin", "drafted", 2)
    for words in ("The built-in engine is answering", "has run out of credit"):
        assert words in controls(desk)


@pytest.mark.slow
def test_a_slow_failed_try_is_not_followed_by_another(desk, provider):
    def fail_slowly(body):
        desk.clock.shift(breakers.OPEN_FOR)
        return Failure("overload")

    desk.policy(builtin_fallback="on", round_time="5m", turn_time="10m")
    desk.flight()
    fail(desk, provider, Failure("no credit"), times=1)
    desk.settle()
    desk.wait(seconds=61)
    provider.will(fail_slowly)
    afresh = ask(desk)
    loop.run(afresh.pk)

    assert (len(provider.requests), Draft.objects.count()) == (1, 2)


@pytest.fixture
def repair(desk, provider, monkeypatch):
    """The search tool has broken often enough to open its breaker. Call this to repair it."""
    run = SearchFlights.run
    monkeypatch.setattr(SearchFlights, "run", lambda *_: 1 / 0)
    fail(desk, provider, SEARCH)
    return lambda: monkeypatch.setattr(SearchFlights, "run", run)


@pytest.mark.slow
def test_a_broken_tool_stops_only_the_turns_that_need_it_until_it_works(desk, provider, repair):
    repair()
    provider.will(SEARCH, Call("offer_refund"), "A refund.", SEARCH, "Flights.")
    assert "The tool search_flights met an error" in why_people_have(ask(desk))
    assert "The tool search_flights met an error" in controls(desk)
    assert ask(desk).outcome == "drafted"

    desk.wait(seconds=61)
    assert (ask(desk).outcome, Breaker.objects.count()) == ("drafted", 0)


@pytest.mark.slow
def test_a_call_that_never_reached_a_tool_does_not_close_its_breaker(desk, provider, repair):
    desk.wait(seconds=61)
    provider.will(Call("search_flights", {"nonsense": 1}), "Sorry.")
    ask(desk)

    assert breakers.all_open().get().name == "tool search_flights"


def test_a_breaker_that_closed_since_a_turn_began_does_not_stop_it(db):
    breakers.record_failure("tool x", "Broken.", at_once=True)
    circuits = breakers.Snapshot()
    breakers.close("tool x")

    assert circuits.why_open("tool x") == ""
