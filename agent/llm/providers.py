"""Builds the client for a language model, sets up its requests, and classifies its errors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from os import environ
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai import exceptions as errors
from pydantic_ai.models import Model, infer_model

_OPENAI_HOSTS = (".openai.com", ".azure.com")
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|chatgpt-|o\d|ft:")


class Remedy(Enum):
    """What the runtime should do after a failed request."""

    WAIT = auto()  # Retry: the error is probably transient.
    STOP_ASKING = auto()  # Open the breaker: nothing will work until someone acts.
    GIVE_UP = auto()  # Hand over, and count it against the breaker.
    GIVE_UP_ON_THIS_ONE = auto()  # Hand over. The model itself may be healthy.


@dataclass(frozen=True)
class Fault:
    """A failed request: its cause, in words for staff, and what to do about it."""

    cause: str
    remedy: Remedy
    retry_after: float | None = None


_FAULTS: tuple[tuple[type[Exception] | tuple[type[Exception], ...], str, Remedy], ...] = (
    (errors.ModelQuotaExceededError, "has run out of credit", Remedy.STOP_ASKING),
    (errors.ModelAuthenticationError, "refuses the API key", Remedy.STOP_ASKING),
    (errors.ModelNotFoundError, "is not known to its provider", Remedy.STOP_ASKING),
    (errors.UserError, "is not set up", Remedy.STOP_ASKING),
    (errors.ModelRateLimitError, "is rate-limited", Remedy.WAIT),
    (errors.ModelUnavailableError, "is overloaded", Remedy.WAIT),
    (errors.ModelServerError, "has a server error", Remedy.WAIT),
    ((errors.ModelTimeoutError, errors.ModelRequestTimeout), "timed out", Remedy.WAIT),
    (errors.ModelConnectionError, "cannot be reached", Remedy.WAIT),
    (errors.ContentFilterError, "refused to answer", Remedy.GIVE_UP_ON_THIS_ONE),
    (
        errors.ModelContextWindowExceededError,
        "cannot fit the conversation",
        Remedy.GIVE_UP_ON_THIS_ONE,
    ),
    (
        (errors.ModelRequestRejectedError, errors.ModelHTTPError),
        "rejected the request",
        Remedy.GIVE_UP,
    ),
    (
        (errors.UnexpectedModelBehavior, errors.ModelAPIError),  # Such as a gateway's own page.
        "gave an answer that cannot be read",
        Remedy.WAIT,
    ),
)


def make_model(name: str) -> Model:
    """Build the client for a `provider:NAME` model. This makes no request."""
    provider, _, model_name = name.partition(":")
    return _chat_completions(model_name) if provider == "openai" else infer_model(name)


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


def fault_of(error: Exception, model: str) -> Fault | None:
    """Classify a provider's error, or return None if it is not one.

    The provider's own message is left out, because it can quote the API key or the passenger.
    """
    for kind, what, remedy in _FAULTS:
        if isinstance(error, kind):
            status = getattr(error, "status_code", None)
            cause = f"The model {model} {what}" + (f" (HTTP {status})." if status else ".")
            passing = status in (408, 409)
            return Fault(
                cause, Remedy.WAIT if passing else remedy, getattr(error, "retry_after", None)
            )
    return None


def is_openais_own(name: str, address: str) -> bool:
    """Whether the server is OpenAI or Azure, or a proxy for one of OpenAI's models."""
    host = urlsplit(address).hostname
    return not host or host.endswith(_OPENAI_HOSTS) or bool(_OPENAI_MODEL.match(name))


def _chat_completions(name: str) -> Model:
    """Build a Chat Completions client, for OpenAI or for a compatible server.

    Compatible servers differ in two ways. Many know the output limit only by its older name, which
    OpenAI's newer models refuse. And many would obey a chat template's control tokens if a
    passenger typed them.
    """
    # Slow to import, and needed only for this provider.
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    address = environ.get("OPENAI_BASE_URL", "")
    if is_openais_own(name, address):
        return OpenAIChatModel(name)
    server = OpenAICompatibleProvider(
        "openai",
        base_url=address,
        api_key=environ.get("OPENAI_API_KEY"),
        profile=OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False),
    )
    return OpenAIChatModel(name, provider=server)
