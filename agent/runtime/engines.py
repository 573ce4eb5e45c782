"""The models that can answer, by the names that DESK_MODEL takes."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from os import environ
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from django.conf import settings

from agent.content import BUILTIN as BUILTIN
from agent.language import loading
from rebooking.core.errors import Refusal

if TYPE_CHECKING:
    from pydantic_ai.models import Model

# A model's HTTP client belongs to the event loop of the thread that first used it.
_this_thread = threading.local()
_OPENAI_HOSTS = (".openai.com", ".azure.com")
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|chatgpt-|o\d|ft:")


def model(name: str) -> "Model":
    made: dict[str, Model] = vars(_this_thread)
    if name not in made:
        made[name] = _make(name)
    return made[name]


def request_settings(
    name: str, *, most_tokens: int, seconds: float, chosen: Mapping[str, Any] | None = None
) -> Any:
    """`chosen` is the release's own settings."""
    if name == BUILTIN:
        return None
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
        "max_tokens": most_tokens,
        "request_timeout": seconds,
        "max_retries": 0,  # A turn waits as a row, not as a sleeping worker.
        "framing_announcement": "never",  # It would change the prompt between requests.
        **caching,
    }


def is_openais_own(name: str, address: str) -> bool:
    """Whether it is at OpenAI or Azure, or is one of their models behind a proxy."""
    host = urlsplit(address).hostname
    return not host or host.endswith(_OPENAI_HOSTS) or bool(_OPENAI_MODEL.match(name))


def check_setting() -> None:
    """Stop a start that could never answer anyone. It makes no request."""
    if settings.DESK_MODEL != BUILTIN:
        from pydantic_ai.exceptions import UserError

        try:
            _make(settings.DESK_MODEL)
        except (UserError, ImportError, ValueError) as error:
            raise Refusal(
                f"DESK_MODEL is {settings.DESK_MODEL}, which cannot be used. {error}"
            ) from None


def warm_up() -> None:
    """Spare the first passenger the wait."""
    import_module("agent.runtime.loop")
    with suppress(loading.Unavailable):
        loading.classifier()
        import_module("agent.language.retrieval").warm_up(loading.embedder())


def _make(name: str) -> "Model":
    """These imports take seconds, and a process needs one of them at most."""
    provider, _, model_name = name.partition(":")
    if name == BUILTIN:
        from agent.builtin.engine import as_model

        return as_model(loading.classifier())
    if provider == "openai":
        return _chat_completions(model_name)
    from pydantic_ai.models import infer_model

    return infer_model(name)


def _chat_completions(name: str) -> "Model":
    """Other servers speak it too, with two differences that matter.

    Many know the limit on output only by its older name, which OpenAI's newer models refuse. And
    many would take a chat template's control tokens, typed by a passenger, for the real thing.
    """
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
