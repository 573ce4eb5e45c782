"""The desk's calls to Twilio, through Twilio's library, and what its failures mean.

The library is imported only when it is needed, so that it adds nothing to start-up.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings

from review.portal.sending import ProviderError

TIMEOUT_SECONDS = 10

UNSUBSCRIBED = 21610
BAD_NUMBER = (
    21211,  # Not a valid number.
    21265,  # A short code.
    21266,  # The sender's own.
    21268,  # At a premium rate.
    21408,  # In a region that the account may not text.
    21612,  # Not reachable from this sender.
    21614,  # Not a mobile.
    21635,  # A landline.
)
DROPPED_FROM_QUEUE = (30001, 30022)
"""In a receipt: Twilio's queue overflowed, or a carrier's rate was passed."""
_QUEUE_FULL = 21611
_NOT_ABOUT_THE_TEXT = (401, 403, 404, 429, 503)


@dataclass(frozen=True)
class Receipt:
    """What Twilio says of a text, in its answer or later in a webhook."""

    sid: str
    status: str
    error_code: int | None = None


class Unavailable(ProviderError):
    """The text was not sent, and for now no other would be."""


class NoAnswer(ProviderError):
    """The request may have arrived, so the text may have been sent."""


class Refused(ProviderError):
    """Twilio answered with an error that may be about this text alone."""

    code: int | None = None


class Twilio:
    """One connection to Twilio, for a round of sending."""

    def __init__(self) -> None:
        from twilio.http.http_client import TwilioHttpClient
        from twilio.rest import Client

        self._retry_after = ""
        self._http = TwilioHttpClient(
            timeout=TIMEOUT_SECONDS, request_hooks={"response": self._note_retry_after}
        )
        self._client = Client(
            settings.TWILIO_ACCOUNT_SID, settings.TWILIO_AUTH_TOKEN, http_client=self._http
        )
        if settings.TWILIO_API_BASE:
            self._client.api.base_url = settings.TWILIO_API_BASE

    def send(self, *, to: str, body: str, receipts_to: str) -> Receipt:
        sender = settings.DESK_SMS_FROM
        is_service = len(sender) == 34 and sender.startswith("MG")
        origin = {"messaging_service_sid" if is_service else "from_": sender}
        with self._translating_errors():
            sent = self._client.messages.create(
                to=to, body=body, status_callback=receipts_to, **origin
            )
        if not sent.sid:
            raise NoAnswer("Twilio's answer named no message")
        return Receipt(sent.sid, sent.status, sent.error_code)

    def account(self) -> Any:
        with self._translating_errors():
            return self._client.api.accounts(settings.TWILIO_ACCOUNT_SID).fetch()

    def close(self) -> None:
        self._http.session.close()

    def _note_retry_after(self, response: Any, **_: object) -> None:
        self._retry_after = response.headers.get("Retry-After", "")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Raise our own errors, without Twilio's words, which quote the number."""
        from twilio.base.exceptions import TwilioException
        from urllib3.exceptions import MaxRetryError

        try:
            yield
        except TwilioException as error:
            raise self._refusal(getattr(error, "status", 0), getattr(error, "code", None)) from None
        except (OSError, ValueError) as error:  # The second is for an answer that is not JSON.
            never_connected = error.args and isinstance(error.args[0], MaxRetryError)
            raise (Unavailable if never_connected else NoAnswer)(type(error).__name__) from None

    def _refusal(self, status: int, code: object) -> ProviderError:
        code = code if isinstance(code, int) else None
        cause = f"Twilio answered {status}" + (f", error {code}" if code else "")
        if status in _NOT_ABOUT_THE_TEXT or code == _QUEUE_FULL:
            unavailable = Unavailable(cause)
            if self._retry_after.isdecimal():
                unavailable.retry_after = timedelta(seconds=int(self._retry_after[:6]))
            return unavailable
        if status >= 500:  # The fault may have come after the text was taken.
            return NoAnswer(cause)
        refused = Refused(cause)
        refused.code = code
        return refused


def account_problem() -> str:
    """Say why the account cannot text passengers, or return ""."""
    twilio = Twilio()
    try:
        account = twilio.account()
    except ProviderError as error:
        return f"The desk could not connect or sign in to it ({error})."
    finally:
        twilio.close()
    if account.status != "active":
        return "The account is suspended or closed."
    return "A trial account texts only verified numbers." if account.type == "Trial" else ""


def is_signed(url: str, fields: Mapping[str, Any], signature: str) -> bool:
    """Whether Twilio signed a webhook to this URL with these fields."""
    from twilio.request_validator import RequestValidator

    return bool(RequestValidator(settings.TWILIO_AUTH_TOKEN).validate(url, fields, signature))
