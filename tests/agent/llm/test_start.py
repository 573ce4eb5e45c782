"""The check of the model when a process starts."""

import pytest

from agent.llm import spending
from agent.models import Breaker, Release
from agent.releases import startup
from agent.runtime import probes
from rebooking.config import processes
from rebooking.core.errors import Refusal
from tests.agent.llm.asking import LOOK, local_only
from tests.agent.llm.server import KEY, Failure, Held, Page
from tests.agent.releases.helpers import drafted

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def priced(db, provider, settings):
    settings.DESK_MODEL_PRICE = (1, 1)


def test_a_working_model_is_taken_through_a_call_and_its_result(provider):
    assert startup.check_models() == []

    assert provider.results(provider.probes[1]) == [{"status": "OK"}]
    assert spending.today().microdollars > 0


@pytest.mark.parametrize("key", [None, "", " "], ids=["unset", "empty", "blank"])
def test_a_missing_key_stops_the_start_by_name(provider, monkeypatch, key):
    monkeypatch.delenv(provider.key_variable)
    if key is not None:
        monkeypatch.setenv(provider.key_variable, key)

    with pytest.raises(Refusal, match=provider.key_variable):
        processes.check_model()
    assert provider.probes == []


@pytest.mark.parametrize(
    ("move", "why"),
    [
        (Failure("bad key"), "refuses the API key"),
        (Failure("forbidden"), "refuses the API key or the request"),
        (Failure("no such model"), "is not known to its provider"),
        (Failure("bad request"), "rejected the request .* said: The request is not valid"),
        (Failure("too long"), "needs 8,192 tokens"),
        ("I have no tools.", "called no tool"),
    ],
    ids=str,
)
def test_a_model_that_cannot_work_stops_the_start_and_says_why(provider, move, why):
    provider.on_probe = move
    with pytest.raises(Refusal, match=f"DESK_MODEL is {provider.model}, .*{why}") as refusal:
        processes.check_model()

    assert KEY not in str(refusal.value)
    assert not Release.objects.exists()


def test_a_server_that_refuses_a_tool_s_result_stops_the_start(provider):
    provider.on_probe = lambda body: Failure("bad request") if provider.results(body) else LOOK
    with pytest.raises(Refusal, match="rejected the request"):
        startup.check_models()


def test_a_model_that_obeys_only_at_the_last_try_passes(provider):
    moves = iter([*["Hello!"] * (probes.TRIES - 1), LOOK])
    provider.on_probe = lambda body: next(moves, "OK")
    assert startup.check_models() == []


@pytest.mark.parametrize(
    "move",
    [*map(Failure, ["rate limit", "overload", "server error", "no credit"]), Page("<p>Back soon")],
    ids=str,
)
def test_an_outage_is_only_a_warning(provider, capsys, move):
    provider.on_probe = move
    processes.check_model()

    assert "starting without having checked it" in capsys.readouterr().err
    assert (len(provider.probes), Breaker.objects.count()) == (1, 0)


def test_a_server_that_hangs_or_is_not_up_yet_is_only_a_warning(desk, provider):
    desk.policy(round_time="1s")
    provider.on_probe = hung = Held("Too late.")
    assert "timed out" in startup.check_models()[0]

    hung.released.set()
    provider.__exit__()
    assert "cannot be reached" in startup.check_models()[0]


def test_the_live_release_is_tried_with_its_own_words_and_settings(provider):
    startup.start()
    release = drafted(prompt="Be brief.", settings={"max_tokens": 321})
    Release.objects.get(number=1).rollouts.update(release=release)
    startup.check_models()

    assert provider.most_tokens(provider.probes[0]) == 321
    assert "Be brief." in provider.preamble(provider.probes[0])


def test_a_broken_live_model_leaves_a_way_to_start_the_desk_and_replace_it(provider, settings):
    startup.start()
    provider.on_probe, settings.DESK_MODEL = Failure("no such model"), "builtin"

    assert f"live release is on {provider.model}, which cannot" in startup.check_models()[0]


@local_only
def test_an_unknown_price_is_pointed_out(provider, settings):
    settings.DESK_MODEL, settings.DESK_MODEL_PRICE = "openai:home-made", None
    assert startup.check_models() == [spending.UNKNOWN_PRICE]


@local_only
@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ({"on_probe": Failure("no tools")}, "is served without tool calling"),
        ({"reads_tools": False, "on_probe": "Hello!"}, "leaves out the tools|called no tool"),
        ({"context": 4_096}, "needs a context of 8,192 tokens"),
        ({"context": 7_000}, "needs a context of 8,192 tokens"),
    ],
    ids=["tools refused", "tools ignored", "a small context", "nearly enough"],
)
def test_a_local_server_that_is_set_up_wrongly_stops_the_start(provider, fault, why):
    vars(provider).update(fault)
    with pytest.raises(Refusal, match=why):
        startup.check_models()


@local_only
@pytest.mark.parametrize("server", [{"context": 8_192}, {"overrides": {"usage": None}}], ids=str)
def test_the_least_context_is_enough_and_a_server_need_not_count_tokens(provider, server):
    vars(provider).update(server)
    assert startup.check_models() == []
