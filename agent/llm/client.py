"""Sends one request to a model, and counts what it cost whether or not it was answered."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai.direct import model_request_sync
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.usage import RequestUsage

from agent.llm import faults, providers, spending
from agent.llm.faults import Fault, Remedy

Usage = dict[str, object]
"""A request's tokens and cost, as they are stored with its step."""

_MAX_QUOTE_LENGTH = 300
_MIN_SHARE_READ = 0.65
"""Of a request's estimated tokens. No tokenizer is so much more frugal than the estimate."""


class Failed(Exception):
    """A request had no usable answer."""

    def __init__(self, fault: Fault, usage: Usage | None = None, *, said: object = None) -> None:
        self.fault, self.usage, self._said = fault, usage or {}, said

    @property
    def quoted(self) -> str:
        """The provider's own message, without API keys. It can quote what a passenger wrote."""
        said = self._said
        while isinstance(said, dict) and (inner := said.get("error") or said.get("message")):
            said = inner
        words = " ".join(providers.without_keys(str(said or "")).split())
        return words and f"Its server said: {words[:_MAX_QUOTE_LENGTH]}"


@dataclass(frozen=True)
class Client:
    """A model, with the tools and settings that go with each request to it."""

    name: str
    model: Callable[[str], Model]
    """Returns the model of a name. It is called for each request, and its errors are classified."""
    tools: ModelRequestParameters
    settings: Mapping[str, Any]
    waiting: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered while a request is in flight."""

    def ask(
        self, messages: list[ModelMessage], *, max_tokens: int, seconds: float, at_least: int = 0
    ) -> tuple[ModelResponse, Usage]:
        """Make one request, and add it to today's spending. Raises `Failed`.

        `at_least` is a number of tokens that the request is known to have.
        """
        settings = providers.request_settings(
            self.name, max_tokens=max_tokens, seconds=seconds, chosen=self.settings
        )
        estimate = spending.estimate_tokens(messages, self.tools.function_tools)
        try:
            with self.waiting():
                response = model_request_sync(
                    self.model(self.name),
                    messages,
                    model_request_parameters=self.tools,
                    model_settings=settings,
                )
        except Exception as error:
            fault = faults.fault_of(error, self.name)
            # The model may have gone on writing, up to its limit.
            most = RequestUsage(input_tokens=estimate, output_tokens=max_tokens)
            usage = self._count(spending.example(self.name, most)) if fault.may_be_billed else None
            raise Failed(fault, usage, said=getattr(error, "body", None)) from None
        usage = self._count(replace(response, usage=spending.usage_of(response, estimate)))
        if self._was_cut_short(response, max(at_least, estimate * _MIN_SHARE_READ)):
            cause = (
                f"The model {self.name} read only {response.usage.input_tokens:,} tokens of about "
                f"{max(at_least, estimate):,}. Its server leaves out the tools, or needs a context "
                f"of {faults.MIN_CONTEXT_TOKENS:,} tokens."
            )
            raise Failed(Fault(cause, Remedy.GIVE_UP), usage)
        return response, usage

    def _was_cut_short(self, response: ModelResponse, fewest: float) -> bool:
        """Whether the server dropped part of the request, as Ollama does to fit its context.

        It reports no error, so the only sign is its count of the tokens that it read.
        """
        read = response.usage.input_tokens
        return providers.is_on_a_compatible_server(self.name) and 0 < read < fewest

    def _count(self, response: ModelResponse) -> Usage:
        usage, cost = response.usage, spending.microdollars(response, self.name)
        spending.add(usage, cost)
        return {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
            "microdollars": cost,
            "finish_reason": response.finish_reason,
        }
