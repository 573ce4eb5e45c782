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
from typing import Any

import stripe
from django.conf import settings

from approvals.gateways.base import Outcome, Pending, Unknown
from approvals.models import Payout
from rebooking.core.money import Money

METADATA_KEY = "rebooking_desk_payout"
TIMEOUT_SECONDS = 20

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


def is_a_payment(reference: str) -> bool:
    return bool(re.fullmatch(r"(pi|ch|py)_\w+", reference, re.ASCII))


class Stripe:
    def pay(self, payout: Payout) -> Outcome | Pending:
        refund = payout.request
        with _answering():
            try:
                if problem := self._why_not(refund.payee, refund.amount):
                    return self.look_up(payout) or Outcome(paid=False, failure=problem)
                parameters: Any = {
                    **_payment(refund.payee),
                    "amount": int(_units(refund.amount)),
                    "metadata": {METADATA_KEY: str(payout.key), "booking": refund.booking.locator},
                }
                made = _api().refunds.create(parameters, {"idempotency_key": str(payout.key)})
            except (stripe.InvalidRequestError, stripe.CardError) as refusal:
                # "Already refunded" may be by an earlier try of this very payout.
                failure = f"Stripe refused it: {refusal.user_message or refusal.code}"[:300]
                return self.look_up(payout) or Outcome(paid=False, failure=failure)
        return _outcome(made)

    def look_up(self, payout: Payout) -> Outcome | Pending | None:
        with _answering():
            if payout.reference:
                return _outcome(_api().refunds.retrieve(payout.reference))
            try:
                filters: Any = {**_payment(payout.request.payee), "limit": 100}
                refunds = list(_api().refunds.list(filters).auto_paging_iter())
            except stripe.InvalidRequestError as error:
                if error.code == "resource_missing" or error.http_status == 404:
                    return None
                raise
        return next((_outcome(each) for each in refunds if key_in(each) == str(payout.key)), None)

    def statement(self, since: datetime) -> list[StatementLine]:
        """Every refund on the account from then on. Stripe lists the newest first."""
        lines = []
        with _answering():
            for each in _api().refunds.list({"limit": 100}).auto_paging_iter():
                if each.created < since.timestamp():
                    break
                currency = each.currency.upper()
                amount = Decimal(each.amount).scaleb(-_places(currency))
                status = each.status or "unknown"
                lines.append(
                    StatementLine(each.id, key_in(each), amount, currency, status, _outcome(each))
                )
        return lines

    def _why_not(self, payment: str, amount: Money) -> str:
        """Stripe reads an amount in the payment's currency, whichever the desk meant."""
        payments = _api().payment_intents if payment.startswith("pi_") else _api().charges
        currency = payments.retrieve(payment).currency.upper()
        if currency != amount.currency:
            return f"The original payment was in {currency}, not {amount.currency}."
        if _units(amount) % (10 if currency in _THOUSANDTHS else 1):
            return f"Stripe cannot refund exactly {amount}."
        return ""


def key_in(refund: stripe.StripeObject) -> str:
    return str((refund.to_dict().get("metadata") or {}).get(METADATA_KEY, ""))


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
def _answering() -> Iterator[None]:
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
