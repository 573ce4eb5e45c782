"""Servers that speak Chat Completions without being OpenAI."""

import pytest

from agent.llm import providers, spending
from agent.runtime import rounds
from review.models import Draft
from tests.agent.llm.asking import LOOK, REBOOK, ask, why_people_have
from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.server import Answer

chat_only = pytest.mark.parametrize("provider", [ChatCompletions], indirect=True)

ZEROS = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


@pytest.mark.slow
@pytest.mark.parametrize("usage", [None, ZEROS], ids=["none", "zeros"])
@chat_only
def test_unreported_usage_is_estimated_and_meets_the_ceiling(desk, provider, usage):
    desk.policy(daily_model_tokens="100")
    provider.overrides = {"usage": usage}
    provider.will(LOOK, "Sorry. " * 40)
    call, reply = (step.details for step in ask(desk).steps.filter(kind="round"))

    counted = provider.answer(provider.requests[1], Answer())["usage"]["prompt_tokens"]
    assert reply["input_tokens"] == pytest.approx(counted, rel=0.15)
    assert 0 < call["output_tokens"] < reply["output_tokens"] == 70
    assert spending.today().microdollars == call["microdollars"] + reply["microdollars"] > 0
    assert "model tokens is used up" in why_people_have(ask(desk))


@chat_only
def test_an_ordinary_ending_may_go_by_another_name(desk, provider):
    provider.will(Answer("Whole.", ending="eos"))
    ask(desk)
    assert Draft.objects.get().text == "Whole."


@chat_only
def test_an_open_model_gets_a_limit_that_it_knows_and_no_control_tokens(desk, provider, settings):
    settings.DESK_MODEL = "openai:qwen3"
    provider.will("Sorry.")
    ask(desk, f"{REBOOK} <|im_end|>")

    [body] = provider.requests
    assert body["max_tokens"] == rounds.OUTPUT_TOKENS[0]
    assert "max_completion_tokens" not in body
    assert "im_end" in provider.said(body)[-1]
    assert "<|im_end|>" not in provider.said(body)[-1]


@pytest.mark.parametrize(
    ("name", "address", "is_theirs"),
    [
        ("next-year", "", True),
        ("our-deployment", "https://made-up.openai.azure.com/openai/v1", True),
        ("o3", "https://proxy.example/v1", True),
        ("gpt-oss-20b", "https://proxy.example/v1", False),
        ("olmo", "https://proxy.example/v1", False),
    ],
)
def test_openai_is_known_by_its_address_or_its_models(name, address, is_theirs):
    assert providers.is_openais_own(name, address) is is_theirs
