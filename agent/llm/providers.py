"""What a failed request to a model means, by each provider's own account of its errors."""

from dataclasses import dataclass
from enum import Enum, auto

from pydantic_ai import exceptions as errors


class Remedy(Enum):
    WAIT = auto()  # It will probably pass.
    STOP_ASKING = auto()  # Every request will fail until someone acts.
    GIVE_UP = auto()  # This request is at fault, and perhaps others are.
    GIVE_UP_ON_THIS_ONE = auto()  # It says nothing about the model's health.


@dataclass(frozen=True)
class Fault:
    cause: str
    remedy: Remedy
    retry_after: float | None = None


_KINDS: tuple[tuple[type[Exception] | tuple[type[Exception], ...], str, Remedy], ...] = (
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


def of(error: Exception, model: str) -> Fault | None:
    """The provider's own words are left out: they can quote the key or the passenger."""
    for kind, what, remedy in _KINDS:
        if isinstance(error, kind):
            status = getattr(error, "status_code", None)
            cause = f"The model {model} {what}" + (f" (HTTP {status})." if status else ".")
            passing = status in (408, 409)
            return Fault(
                cause, Remedy.WAIT if passing else remedy, getattr(error, "retry_after", None)
            )
    return None
