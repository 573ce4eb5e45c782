"""Refunds through Stripe's own SDK.

Each refund carries its payout's key twice: as the idempotency key, which Stripe may forget after a
day, and in its metadata, by which it can be found for ever. The SDK is never left to retry.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile
from typing import Any

import stripe
from django.conf import settings

from approvals.gateways.base import Outcome, Pending, Unknown
from approvals.models import Payout
from rebooking.core.money import Money

METADATA_KEY = "rebooking_desk_payout"
TIMEOUT_SECONDS = 20

stripe.enable_telemetry = False  # Or it keeps an identifier in the operator's home folder.

# Stripe's own units, which are not always ISO's: it counts ISK and UGX in hundredths.
_WHOLE_UNITS = set("BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF".split())  # noqa: SIM905
_THOUSANDTHS = {"BHD", "JOD", "KWD", "OMR", "TND"}


@dataclass(frozen=True)
class StatementLine:
    """A refund as Stripe has it. `key` is empty if the desk did not make it."""

    reference: str
    key: str
    amount: Decimal
    currency: str
    status: str
    outcome: Outcome | Pending

    def __str__(self) -> str:
        return f"{self.amount} {self.currency} {self.status}"

    @property
    def state(self) -> Payout.State:
        """That of a payout which agrees with it."""
        if isinstance(self.outcome, Pending):
            return Payout.State.SENT
        return Payout.State.PAID if self.outcome.paid else Payout.State.FAILED


def is_a_payment(reference: str) -> bool:
    return bool(re.fullmatch(r"(pi|ch|py)_\w+", reference, re.ASCII))


class Stripe:
    def pay(self, payout: Payout) -> Outcome | Pending:
        with _unknown_on_error():
            try:
                problem = _why_not(payout.request.payee, payout.request.amount)
                if not problem:
                    return _outcome(_create_refund(payout))
            except (stripe.InvalidRequestError, stripe.CardError) as refusal:
                problem = f"Stripe refused it: {refusal.user_message or refusal.code}"
        # "Already refunded" may be by an earlier try of this very payout.
        return self.look_up(payout) or Outcome(paid=False, failure=problem[:300])

    def look_up(self, payout: Payout) -> Outcome | Pending | None:
        with _unknown_on_error():
            if payout.reference:
                return _outcome(_api().refunds.retrieve(payout.reference))
            refunds = _refunds_of(payout.request.payee)
        return next((_outcome(each) for each in refunds if key_in(each) == str(payout.key)), None)

    def statement(self, since: datetime) -> list[StatementLine]:
        """Every refund on the account from then on. Stripe lists the newest first."""
        with _unknown_on_error():
            refunds = _api().refunds.list({"limit": 100}).auto_paging_iter()
            recent = takewhile(lambda refund: refund.created >= since.timestamp(), refunds)
            return [_line(refund) for refund in recent]

    def statement_of(self, payout: Payout) -> list[StatementLine]:
        with _unknown_on_error():
            refunds = _refunds_of(payout.request.payee)
        return [_line(each) for each in refunds if key_in(each) == str(payout.key)]


def key_in(refund: stripe.StripeObject) -> str:
    return str((refund.to_dict().get("metadata") or {}).get(METADATA_KEY, ""))


def _why_not(payment: str, amount: Money) -> str:
    """Stripe reads an amount in the payment's currency, whichever the desk meant."""
    payments = _api().payment_intents if payment.startswith("pi_") else _api().charges
    currency = payments.retrieve(payment).currency.upper()
    if currency != amount.currency:
        return f"The original payment was in {currency}, not {amount.currency}."
    if _units(amount) % (10 if currency in _THOUSANDTHS else 1):
        return f"Stripe cannot refund exactly {amount}."
    return ""


def _create_refund(payout: Payout) -> stripe.Refund:
    request = payout.request
    parameters: Any = {
        **_payment(request.payee),
        "amount": int(_units(request.amount)),
        "metadata": {METADATA_KEY: str(payout.key), "booking": request.booking.locator},
    }
    return _api().refunds.create(parameters, {"idempotency_key": str(payout.key)})


def _refunds_of(payment: str) -> list[stripe.Refund]:
    filters: Any = {**_payment(payment), "limit": 100}
    try:
        return list(_api().refunds.list(filters).auto_paging_iter())
    except stripe.InvalidRequestError as error:
        if error.code == "resource_missing" or error.http_status == 404:
            return []
        raise


def _line(refund: stripe.Refund) -> StatementLine:
    currency = refund.currency.upper()
    return StatementLine(
        reference=refund.id,
        key=key_in(refund),
        amount=Decimal(refund.amount).scaleb(-_places(currency)),
        currency=currency,
        status=refund.status or "unknown",
        outcome=_outcome(refund),
    )


def _outcome(refund: stripe.Refund) -> Outcome | Pending:
    if refund.status == "succeeded":
        return Outcome(paid=True, reference=refund.id)
    if refund.status in ("failed", "canceled"):
        cause = getattr(refund, "failure_reason", None) or refund.status
        return Outcome(paid=False, reference=refund.id, failure=f"Stripe reports: {cause}"[:300])
    return Pending(refund.id)


def _payment(reference: str) -> dict[str, str]:
    return {"payment_intent" if reference.startswith("pi_") else "charge": reference}


def _places(currency: str) -> int:
    return 0 if currency in _WHOLE_UNITS else 3 if currency in _THOUSANDTHS else 2


def _units(amount: Money) -> Decimal:
    return amount.decimal.scaleb(_places(amount.currency))


@contextmanager
def _unknown_on_error() -> Iterator[None]:
    try:
        yield
    except stripe.StripeError as error:
        # Only its kind: the text of an authentication error quotes part of the key.
        raise Unknown(f"{type(error).__name__} from Stripe, HTTP {error.http_status}") from None


def _api() -> "stripe._v1_services.V1Services":
    return _client(settings.STRIPE_SECRET_KEY, settings.STRIPE_API_BASE, TIMEOUT_SECONDS).v1


@lru_cache(maxsize=1)
def _client(key: str, base: str, timeout: float) -> stripe.StripeClient:
    if not key:
        raise Unknown("STRIPE_SECRET_KEY is not set")
    return stripe.StripeClient(
        key,
        base_addresses={"api": base} if base else None,
        max_network_retries=0,
        http_client=stripe.RequestsClient(timeout=timeout),
    )
