"""Builds the client for a language model, and sets up its requests."""

import re
from collections.abc import Mapping
from os import environ
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai.models import Model, infer_model

_MIN_KEY_LENGTH = 8
_OPENAI = ("openai", "openai-chat")
_OPENAI_HOSTS = (".openai.com", ".azure.com")
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|chatgpt-|o\d|ft:")


def make_model(name: str) -> Model:
    """Build the client for a `provider:NAME` model. This makes no request."""
    provider, _, model_name = name.partition(":")
    if is_on_a_compatible_server(name):
        return _chat_completions(model_name)
    return _responses(model_name) if provider == "openai" else infer_model(name)


def request_settings(
    name: str, *, max_tokens: int, seconds: float, chosen: Mapping[str, Any] | None = None
) -> Any:
    """Return Pydantic AI's settings for one request. `chosen` holds the release's own settings."""
    caching: dict[str, object] = {"cache": True}
    if name.startswith("anthropic:"):
        caching = {
            f"anthropic_cache_{part}": True
            for part in ("tool_definitions", "instructions", "messages")
        }
    chosen = dict(chosen or {})
    if chosen.get("thinking") == "off":
        chosen["thinking"] = False
    return {
        **chosen,
        "max_tokens": max_tokens,
        "request_timeout": seconds,
        "max_retries": 0,  # The turn is requeued instead, so no worker sleeps.
        "framing_announcement": "never",  # It would change the prompt between requests.
        **caching,
    }


def without_keys(text: str) -> str:
    """Replace every API key of this process in a text. A short one is only a placeholder."""
    for variable, value in environ.items():
        if variable.endswith("_API_KEY") and len(key := value.strip()) >= _MIN_KEY_LENGTH:
            text = text.replace(key, f"[{variable}]")
    return text


def is_on_a_compatible_server(name: str) -> bool:
    """Whether the model is on a server that only shares OpenAI's API, such as llama.cpp."""
    provider, _, model_name = name.partition(":")
    address = environ.get("OPENAI_BASE_URL", "")
    return provider in _OPENAI and not is_openais_own(model_name, address)


def is_openais_own(name: str, address: str) -> bool:
    """Whether the server is OpenAI or Azure, or a proxy for one of OpenAI's models."""
    host = urlsplit(address).hostname
    return not host or host.endswith(_OPENAI_HOSTS) or bool(_OPENAI_MODEL.match(name))


def _responses(name: str) -> Model:
    """Build a client for the Responses API, the only one where OpenAI's models reason with tools.

    OpenAI stores nothing, so the model's reasoning comes back encrypted, is kept with the turn's
    steps, and is sent again in each round.
    """
    # Slow to import, and needed only for this provider.
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile, openai_model_profile

    settings = OpenAIResponsesModelSettings(openai_store=False)
    if not openai_model_profile(name).get("openai_supports_encrypted_reasoning_content"):
        # A new model or an Azure deployment may reason too, and then sends its reasoning unasked.
        # Asking for it would fail on a model that does not reason.
        settings["extra_body"] = {"include": []}
    profile = OpenAIModelProfile(openai_supports_encrypted_reasoning_content=True)
    return OpenAIResponsesModel(name, profile=profile, settings=settings)


def _chat_completions(name: str) -> Model:
    """Build a Chat Completions client for a compatible server.

    Such servers differ from OpenAI in two ways. Many know the output limit only by its older name.
    And many would obey a chat template's control tokens if a passenger typed them.
    """
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    server = OpenAICompatibleProvider(
        "openai",
        base_url=environ["OPENAI_BASE_URL"],
        api_key=environ.get("OPENAI_API_KEY"),
        profile=OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False),
    )
    return OpenAIChatModel(name, provider=server)
