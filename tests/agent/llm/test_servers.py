"""The loopback servers themselves: true to the SDKs' types, and as strict as they claim."""

from copy import deepcopy

import pytest
from anthropic.types import ErrorResponse, Message
from anthropic.types.beta.message_create_params import MessageCreateParamsNonStreaming
from openai.types import ErrorObject
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from tests.agent.llm.asking import LOOK, ask
from tests.agent.llm.messages_api import MessagesAPI
from tests.agent.llm.server import Answer, Malformed

HEADERS = {"anthropic-version": "2023-06-01"}


@pytest.fixture
def body(desk, provider):
    """A real request, which ends with a call and its result."""
    provider.will(LOOK, "Done.")
    ask(desk)
    return provider.requests[-1]


@pytest.mark.slow
def test_what_goes_over_the_wire_fits_the_sdk_s_types(provider, body):
    is_anthropic = isinstance(provider, MessagesAPI)
    request = (
        MessageCreateParamsNonStreaming if is_anthropic else CompletionCreateParamsNonStreaming
    )
    assert body.keys() <= request.__annotations__.keys()

    for ending in ("", "cut off", "refused"):
        response = provider.answer(body, Answer("Words.", (LOOK,), ending))
        parsed = (Message if is_anthropic else ChatCompletion).model_validate(response, strict=True)
        assert not parsed.model_extra
        assert not parsed.usage.model_extra
    for _, *details in provider.failures.values():
        error = provider.error(*details)
        if is_anthropic:
            ErrorResponse.model_validate(error, strict=True)
        else:
            ErrorObject.model_validate(error["error"], strict=True)


@pytest.mark.slow
def test_a_server_refuses_what_its_provider_would(provider, body):
    *start, call, result = body["messages"]
    aside = {"role": "user", "content": "Hello"}
    wrongs = [
        {"messages": [*start, call, aside]},
        {"messages": [*start, result]},
        {"messages": [*start, call, aside, result]},
        {"messages": [*start, {**aside, "role": "passenger"}]},
    ]
    if isinstance(provider, MessagesAPI):
        marked = [{**tool, "cache_control": {"type": "ephemeral"}} for tool in body["tools"]]
        wrongs.append({"tools": marked})

    for wrong in wrongs:
        with pytest.raises(Malformed):
            provider.check(HEADERS, body | wrong)


@pytest.mark.slow
def test_one_changed_byte_at_the_start_misses_the_cache(provider, body):
    changed = deepcopy(body)
    tool = changed["tools"][0]
    tool.get("function", tool)["description"] += "."

    def cached(request):
        usage = provider.answer(request, Answer("Words."))["usage"]
        details = usage.get("prompt_tokens_details", {})
        return usage.get("cache_read_input_tokens", details.get("cached_tokens"))

    assert cached(changed) == 0 < cached(body)
