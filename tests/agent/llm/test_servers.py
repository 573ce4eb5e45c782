"""The loopback servers themselves: true to the SDKs' types, and as strict as they claim."""

from copy import deepcopy

import pytest
from anthropic.types import ErrorResponse, Message
from openai.types import ErrorObject
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from tests.agent.llm.asking import LOOK, ask, local_only
from tests.agent.llm.messages_api import MessagesAPI
from tests.agent.llm.server import Answer, Malformed, require_type

pytestmark = pytest.mark.slow

HEADERS = {"anthropic-version": "2023-06-01"}
ANSWER_TYPES = {
    "/v1/messages": Message,
    "/v1/responses": Response,
    "/v1/chat/completions": ChatCompletion,
}
ASIDE = {"role": "user", "content": "Hello"}


@pytest.fixture
def body(desk, provider):
    """A real request, which ends with a call and its result."""
    provider.will(LOOK, "Done.")
    ask(desk)
    return provider.requests[-1]


def test_its_answers_and_errors_fit_the_sdk_s_types(provider, body):
    for ending in ("", "cut off", "refused"):
        response = provider.answer(body, Answer("Words.", (LOOK,), ending))
        parsed = ANSWER_TYPES[provider.path].model_validate(response, strict=True)
        assert not parsed.model_extra
        assert not parsed.usage.model_extra
    for _, *details in provider.failures.values():
        error = provider.error(*details)
        if isinstance(provider, MessagesAPI):
            ErrorResponse.model_validate(error, strict=True)
        else:
            ErrorObject.model_validate(error["error"], strict=True)


def test_it_refuses_a_request_that_does_not_fit_the_sdk_s_types(provider, body):
    for wrong in (
        {"made_up": True},
        {"model": 4},
        {"tools": [body["tools"][0] | {"made_up": True}]},
        {provider.conversation: [ASIDE | {"role": "passenger"}]},
    ):
        with pytest.raises(Malformed):
            require_type(provider.request_type, body | wrong)


def test_it_refuses_what_its_provider_would(provider, body):
    *start, call, result = body[provider.conversation]
    conversations = [[*start, call, ASIDE], [*start, result], [*start, call, ASIDE, result]]
    wrongs = [{provider.conversation: conversation} for conversation in conversations]
    if isinstance(provider, MessagesAPI):
        marked = [{**tool, "cache_control": {"type": "ephemeral"}} for tool in body["tools"]]
        wrongs.append({"tools": marked})

    for wrong in wrongs:
        with pytest.raises(Malformed):
            provider.check(HEADERS, body | wrong)


@local_only
def test_a_local_server_refuses_two_user_messages_in_a_row(provider, body):
    with pytest.raises(Malformed, match="alternate"):
        provider.check(HEADERS, body | {"messages": [body["messages"][0], ASIDE, ASIDE]})


def test_one_changed_byte_at_the_start_misses_the_cache(provider, body):
    changed = deepcopy(body)
    tool = changed["tools"][0]
    tool.get("function", tool)["description"] += "."

    def cached(request):
        usage = provider.answer(request, Answer("Words."))["usage"]
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
        return usage.get("cache_read_input_tokens", details.get("cached_tokens"))

    assert cached(changed) == 0 < cached(body)
