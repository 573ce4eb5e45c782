"""Each way that a request can fail, and each ceiling."""

import pytest

from agent.llm import spending
from agent.models import Breaker, Step
from agent.runtime import context, loop
from rebooking.config import periodic_jobs
from rebooking.core.models import Alert
from rebooking.models import Offer
from review.models import Draft
from tests.agent.llm.asking import LOOK, REFUND, ask, controls, local_only, why_people_have
from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.messages_api import MessagesAPI
from tests.agent.llm.responses_api import ResponsesAPI
from tests.agent.llm.server import KEY, OUTPUT_TOKENS, Answer, Call, Failure, Held, Page, spelled


@pytest.mark.slow
def test_it_waits_as_long_as_a_rate_limit_asks_even_if_it_is_enqueued_again(desk, provider):
    provider.will(Failure("rate limit", retry_after=40), "Sorry for the wait.")
    turn = ask(desk)
    desk.wait(seconds=30)
    loop.run(turn.pk)
    assert len(provider.requests) == 1

    desk.wait(seconds=12)
    assert Draft.objects.get().text == "Sorry for the wait."


@pytest.mark.slow
def test_a_wait_longer_than_the_turn_has_goes_to_people_at_once(desk, provider):
    provider.will(Failure("rate limit", retry_after=600))
    assert "is rate-limited (HTTP 429)" in why_people_have(ask(desk))


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [*map(Failure, ["rate limit", "overload", "server error"]), Page("<p>Back soon")],
    ids=str,
)
def test_a_passing_fault_is_retried_from_where_it_struck(desk, provider, fault):
    provider.will(Call("offer_refund"), fault, "Here.")
    ask(desk, REFUND)
    assert len(provider.requests) == 2, "The SDK must not retry by itself."
    desk.wait(seconds=3)

    assert provider.requests[1] == provider.requests[2]
    assert (Draft.objects.get().offers.count(), Breaker.objects.count()) == (1, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "cause"), [("overload", "is overloaded"), ("server error", "has a server error")]
)
def test_a_fault_that_does_not_pass_goes_to_people(desk, provider, kind, cause):
    provider.will(*[Failure(kind)] * 9)
    turn = ask(desk)
    for _ in range(5):
        desk.wait(seconds=6)

    assert cause in why_people_have(turn)
    assert len(provider.requests) == 1 + loop.MAX_RETRIES


@pytest.mark.slow
@pytest.mark.parametrize("ceiling", ["round_time", "turn_time"])
def test_a_request_that_hangs_is_dropped(desk, provider, ceiling):
    desk.policy(**{ceiling: "1s"})
    provider.will(hung := Held("Too late."), "In time.")
    turn = ask(desk)
    hung.released.set()
    desk.policy(round_time="30s")
    desk.wait(seconds=3)

    assert "timed out" in turn.steps.get(kind="fault").details["cause"]
    drafted = ["In time."] if ceiling == "round_time" else []
    assert [draft.text for draft in Draft.objects.all()] == drafted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("bad key", "refuses the API key"),
        ("no credit", "has run out of credit"),
        ("no such model", "is not known to its provider"),
    ],
)
def test_a_lasting_fault_stops_all_asking_at_once(desk, provider, caplog, kind, cause):
    provider.will(Failure(kind))
    notes = [why_people_have(ask(desk)) for _ in range(2)]

    for told in (*notes, controls(desk)):
        assert cause in told
        assert KEY not in told + caplog.text
    assert len(provider.requests) == 1


@pytest.mark.slow
def test_the_key_that_is_sent_is_the_operator_s(desk, provider, monkeypatch):
    monkeypatch.setenv(provider.key_variable, "another-key")
    assert "refuses the API key (HTTP 401)" in why_people_have(ask(desk))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("move", "cause", "failures"),
    [
        (Answer("I can't help.", (Call("offer_refund"),), "refused"), "refused to answer", 0),
        (Failure("too long"), "cannot fit the conversation", 0),
        (Failure("bad request"), "rejected the request", 1),
        (Answer(), "empty", 0),
        (Answer("You will get $2", (Call("offer_refund"),), "error"), "before it had finished", 0),
    ],
    ids=["a refusal", "too long", "a bad request", "no content", "broken off"],
)
def test_what_would_only_fail_again_is_not_retried(desk, provider, move, cause, failures):
    provider.will(move)

    assert cause in why_people_have(ask(desk, REFUND))
    assert (Offer.objects.count(), Breaker.objects.count()) == (0, failures)


@pytest.mark.slow
@pytest.mark.parametrize(
    "half",
    [Answer("You will get $2", ending="cut off"), Answer("", (Call("offer_refund"),), "cut off")],
    ids=["a reply", "a call"],
)
@pytest.mark.parametrize("twice", [False, True], ids=["once", "twice"])
def test_cut_off_output_is_never_used_and_gets_one_roomier_try(desk, provider, half, twice):
    provider.will(half, half if twice else "Whole.")
    turn = ask(desk, REFUND)

    assert tuple(map(provider.most_tokens, provider.requests)) == context.OUTPUT_TOKENS
    assert len({spelled(body[provider.conversation]) for body in provider.requests}) == 1
    assert not Offer.objects.exists()
    if twice:
        assert "cut off twice" in why_people_have(turn)
    else:
        assert Draft.objects.get().text == "Whole."


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        Call("offer_refund", '{"summary": "Canc'),
        Call("offer_refund", "[]"),
        Call("offer_refund", {"amount": "9999"}),
        Call("offer_goodwill", {"amount": 10, "currency": "USD"}),
        Call("pay_now"),
    ],
    ids=["not JSON", "not an object", "an extra field", "the wrong type", "no such tool"],
)
def test_a_malformed_call_is_answered_with_an_error_and_never_repaired(desk, provider, call):
    provider.will(call, "Sorry.")
    turn = ask(desk, REFUND)

    assert "error" in provider.results(provider.requests[1])[0]
    assert (turn.outcome, Offer.objects.count()) == ("drafted", 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ceiling", "asked", "cause"),
    [({"turn_rounds": "3"}, 3, "after 3 rounds"), ({"turn_tokens": "100"}, 1, "after 100 tokens")],
)
def test_a_turn_stops_at_its_ceiling(desk, provider, ceiling, asked, cause):
    desk.policy(**ceiling)
    provider.will(*[LOOK] * 9)

    assert cause in why_people_have(ask(desk))
    assert len(provider.requests) == asked


@pytest.mark.slow
def test_a_turn_that_has_used_its_time_asks_no_more(desk, provider):
    provider.will(LOOK, Failure("overload"))
    turn = ask(desk)
    turn.steps.filter(kind="round").update(milliseconds=120_000)
    desk.wait(seconds=3)

    assert "after 120 seconds" in why_people_have(turn)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ceiling", "cause"),
    [({"daily_model_spend": "1"}, "on model spend"), ({"daily_model_tokens": "9"}, "model tokens")],
)
def test_a_day_s_ceiling_sends_messages_to_people_until_tomorrow(
    desk, provider, settings, ceiling, cause
):
    settings.DESK_MODEL_PRICE = (1_000, 1_000)
    desk.policy(builtin_fallback="on", **ceiling)
    provider.will("Today.", "Tomorrow.")
    assert ask(desk).outcome == "drafted"

    assert cause in why_people_have(ask(desk))
    periodic_jobs.run_every_ten_seconds()
    assert any(cause in str(alert) for alert in Alert.objects.all())
    assert cause in controls(desk)

    desk.wait(hours=13)
    assert ask(desk).outcome == "drafted"


@pytest.mark.slow
def test_the_operator_s_price_is_charged_on_every_token(desk, provider, settings):
    settings.DESK_MODEL_PRICE = (2, 10)
    provider.will(LOOK, "Done.")
    ask(desk)

    spent, written = spending.today(), 2 * OUTPUT_TOKENS
    assert spent.microdollars == 2 * (spent.tokens - written) + 10 * written
    assert spent.tokens > 2 * len(provider.preamble(provider.requests[0])) // 5


@pytest.mark.slow
@pytest.mark.parametrize("provider", [MessagesAPI, ResponsesAPI, ChatCompletions], indirect=True)
def test_a_known_model_is_priced_and_cached_tokens_cost_less(desk, provider):
    provider.will(LOOK, "Done.")
    ask(desk)

    cold, warm = (step.details["microdollars"] for step in Step.objects.filter(kind="round"))
    assert (0 < warm < cold, spending.today().microdollars) == (True, cold + warm)


@pytest.mark.slow
@local_only
def test_a_model_with_no_known_price_is_counted_as_a_dear_one(desk, provider, settings):
    settings.DESK_MODEL = "openai:home-made"
    desk.policy(daily_model_spend="0.01")
    provider.will("Thank you for writing.")
    assert ask(desk).outcome == "drafted"

    spent = spending.today()
    assert spent.microdollars == 10 * (spent.tokens - OUTPUT_TOKENS) + 50 * OUTPUT_TOKENS
    for told in (why_people_have(ask(desk)), controls(desk)):
        assert "Set DESK_MODEL_PRICE, to 0/0 if it is free" in told


@pytest.mark.slow
@local_only
def test_a_model_that_is_said_to_be_free_costs_nothing(desk, provider, settings):
    settings.DESK_MODEL, settings.DESK_MODEL_PRICE = "openai:home-made", (0, 0)
    desk.policy(daily_model_spend="0.01")
    provider.will("One.", "Two.")

    assert [ask(desk).outcome for _ in range(2)] == ["drafted"] * 2
    assert "DESK_MODEL_PRICE" not in controls(desk)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["a timeout", "a page"])
def test_an_answer_that_never_came_is_counted_as_the_longest_it_could_be(desk, provider, fault):
    desk.policy(round_time="1s", daily_model_spend="0.01")
    hung = Held("Too late.")
    provider.will(hung if fault == "a timeout" else Page("<p>Sorry"))
    counted = ask(desk).steps.get(kind="fault").details
    hung.released.set()

    assert counted["output_tokens"] == context.OUTPUT_TOKENS[0]
    assert counted["input_tokens"] > len(provider.preamble(provider.requests[0])) // 5
    assert spending.today().tokens == counted["input_tokens"] + counted["output_tokens"]
    assert "on model spend is used up" in why_people_have(ask(desk))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rate limit", "overload", "bad request", "no connection"])
def test_a_request_that_was_never_worked_on_costs_nothing(desk, provider, kind):
    provider.will(Failure(kind))
    if kind == "no connection":
        provider.__exit__()

    assert ask(desk).steps.filter(kind="fault").exists()
    assert spending.today().tokens == 0
