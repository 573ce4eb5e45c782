"""Classifies a failed request to a model: its cause, what to do about it, and whether it costs."""

import logging
import re
from dataclasses import dataclass
from enum import Enum, auto

from pydantic_ai import exceptions as errors

logger = logging.getLogger(__name__)

MIN_CONTEXT_TOKENS = 8_192


class Remedy(Enum):
    """What the runtime should do after a failed request."""

    WAIT = auto()  # Retry: the error is probably transient.
    STOP_ASKING = auto()  # Open the breaker: nothing will work until someone acts.
    GIVE_UP = auto()  # Hand over, and count it against the breaker.
    GIVE_UP_ON_THIS_ONE = auto()  # Hand over. The model itself is healthy.


@dataclass(frozen=True)
class Fault:
    """A failed request: its cause, in words for staff, and what to do about it."""

    cause: str
    remedy: Remedy
    retry_after: float | None = None
    may_be_billed: bool = False
    """Whether the model may have done the work, although no answer could be read."""
    may_pass: bool = False
    """Whether it can end without any change to the desk's settings."""


_TIMED_OUT = (408, 504, 524)  # At the provider, at a gateway, and at Cloudflare.
_TIMEOUTS = (errors.ModelTimeoutError, errors.ModelRequestTimeout)
_UNREADABLE = (errors.UnexpectedModelBehavior, errors.ModelAPIError)  # Such as a gateway's page.
_TURNED_AWAY = (errors.ModelRateLimitError, errors.ModelUnavailableError)
_TOO_LONG = (
    f"cannot fit the conversation in its context, which needs {MIN_CONTEXT_TOKENS:,} tokens",
    Remedy.GIVE_UP_ON_THIS_ONE,
)
_REFUSED = ("refused to answer", Remedy.GIVE_UP_ON_THIS_ONE)

_BY_TYPE: tuple[tuple[type[Exception] | tuple[type[Exception], ...], str, Remedy], ...] = (
    (errors.ModelQuotaExceededError, "has run out of credit", Remedy.STOP_ASKING),
    (errors.ModelAuthenticationError, "refuses the API key", Remedy.STOP_ASKING),
    (errors.ModelNotFoundError, "is not known to its provider", Remedy.STOP_ASKING),
    (errors.UserError, "is not set up", Remedy.STOP_ASKING),
    (errors.ModelRateLimitError, "is rate-limited", Remedy.WAIT),
    (errors.ModelUnavailableError, "is overloaded", Remedy.WAIT),
    (errors.ModelServerError, "has a server error", Remedy.WAIT),
    (_TIMEOUTS, "timed out", Remedy.WAIT),
    (errors.ModelConnectionError, "cannot be reached", Remedy.WAIT),
    (errors.ContentFilterError, *_REFUSED),
    (errors.ModelContextWindowExceededError, *_TOO_LONG),
    (
        (errors.ModelRequestRejectedError, errors.ModelHTTPError),
        "rejected the request",
        Remedy.GIVE_UP,
    ),
    (_UNREADABLE, "gave an answer that cannot be read", Remedy.WAIT),
)

# Errors that Pydantic AI does not tell apart, by the server's own words.
_BY_WORDS = (
    # Azure, Anthropic and OpenAI.
    (re.compile(r"content_filter|content filtering policy|violating our usage policy"), *_REFUSED),
    # llama.cpp.
    (re.compile(r"exceed_context_size_error"), *_TOO_LONG),
    # Ollama, vLLM and llama.cpp.
    (
        re.compile(r"does not support tools|--enable-auto-tool-choice|requires --jinja"),
        "is served without tool calling",
        Remedy.GIVE_UP,
    ),
)


def fault_of(error: Exception, model: str) -> Fault:
    """Classify an error from a request.

    The provider's own message is left out, because it can quote the API key or the passenger.
    """
    if (found := _describe(error)) is None:
        logger.error("The model %s broke.", model, exc_info=error)
        return Fault(f"The model {model} met an error, which is in the log.", Remedy.GIVE_UP)
    (what, remedy), status = found, getattr(error, "status_code", None)
    if status in (408, 409):
        remedy = Remedy.WAIT
    return Fault(
        f"The model {model} {what}" + (f" (HTTP {status})." if status else "."),
        remedy,
        getattr(error, "retry_after", None),
        may_be_billed=remedy is Remedy.WAIT and _may_have_worked(error),
        may_pass=remedy is Remedy.WAIT or isinstance(error, errors.ModelQuotaExceededError),
    )


def _may_have_worked(error: Exception) -> bool:
    """Whether the request reached the model, and its answer was late, lost or unreadable."""
    if isinstance(error, _TURNED_AWAY) or getattr(error, "phase", None) in ("pool", "connect"):
        return False
    return getattr(error, "status_code", None) in (None, *_TIMED_OUT)


def _describe(error: Exception) -> tuple[str, Remedy] | None:
    if isinstance(error, errors.ModelHTTPError):
        for words, what, remedy in _BY_WORDS:
            if words.search(str(error.body)):
                return what, remedy
        if error.status_code == 403 and isinstance(error, errors.ModelAuthenticationError):
            # Gateways and firewalls send this for a text that they block, too.
            return "refuses the API key or the request", Remedy.GIVE_UP
    by_type = ((what, remedy) for kind, what, remedy in _BY_TYPE if isinstance(error, kind))
    return next(by_type, None)
