"""OpenAI's own models."""

import pytest

from agent.llm import providers
from tests.agent.llm.asking import LOOK, ask
from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.responses_api import ResponsesAPI
from tests.agent.llm.server import Failure


@pytest.mark.slow
@pytest.mark.parametrize("provider", [ResponsesAPI], indirect=True)
@pytest.mark.parametrize(
    ("name", "asks_for_it"), [("gpt-5.5", True), ("gpt-4.1", False), ("gpt-next-year", False)]
)
def test_nothing_is_stored_and_reasoning_is_sent_back_even_after_a_retry(
    desk, provider, settings, name, asks_for_it
):
    settings.DESK_MODEL = f"openai:{name}"
    provider.will(LOOK, Failure("overload"), LOOK, "Done.")
    ask(desk)
    desk.wait(seconds=3)  # The turn is taken up again from its stored steps.

    thoughts = [response["output"][0] for response in provider.responses[:2]]
    assert [item for item in provider.requests[-1]["input"] if "summary" in item] == thoughts
    for body in provider.requests:
        assert (body["store"], body.get("previous_response_id")) == (False, None)
        assert ("reasoning.encrypted_content" in body["include"]) is asks_for_it


@pytest.mark.slow
@pytest.mark.parametrize("provider", [ChatCompletions], indirect=True)
def test_a_proxy_without_the_responses_api_can_still_be_used(desk, provider):
    provider.will(LOOK, "Hello.")

    assert ask(desk).outcome == "drafted"
    assert provider.requests[0]["max_completion_tokens"]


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
