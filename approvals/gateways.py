"""Payment gateways: the code that moves money. Only `payouts` calls `pay`.

`GATEWAYS` lists them, and `rules.gateway_for` chooses one for each payout. `external` is not among
them, since there the desk calls nothing: the airline's system collects payouts through the API or a
payment run.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile
from typing import Any, Protocol

import stripe
from django.conf import settings
from django.db.models import Q
from django.utils.crypto import get_random_string

from approvals import evidence, vouchers
from approvals.discrepancies import Conflict
from approvals.models import (
    SANDBOX,
    STRIPE,
    VOUCHER,
    Decision,
    Discrepancy,
    Payout,
    RefundRequest,
    Voucher,
)
from approvals.results import Outcome
from rebooking.core.money import Money
from rebooking.models import Booking

_CODE_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"

METADATA_KEY = "rebooking_desk_payout"
TIMEOUT_SECONDS = 20

stripe.enable_telemetry = False  # Telemetry stores an identifier in the operator's home folder.

# Stripe's own units, which are not always ISO's: it counts ISK and UGX in hundredths.
_WHOLE_UNITS = set("BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF".split())  # noqa: SIM905
_THOUSANDTHS = {"BHD", "JOD", "KWD", "OMR", "TND"}

_DISPUTED = "The payment is disputed, so the passenger's bank may have returned it."
_CONFLICTS_BY_CODE = {
    "charge_already_refunded": "The payment has already been refunded in full.",
    "charge_disputed": _DISPUTED,
    "refund_disputed_payment": _DISPUTED,
    "charge_for_pending_refund_disputed": _DISPUTED,
}


class OutcomeUnknown(Exception):
    """The gateway gave no usable answer, so the money may or may not have moved."""


@dataclass(frozen=True)
class Pending:
    """The gateway has accepted the payout, and will report its result later."""

    reference: str


class Gateway(Protocol):
    """What a gateway must provide. Paying the same payout twice must pay only once."""

    def pay(self, payout: Payout) -> Outcome | Pending:
        """Make the payment. Raise `OutcomeUnknown` if there is no usable answer."""

    def look_up(self, payout: Payout) -> Outcome | Pending | None:
        """Return the result of an earlier `pay`, or None if none arrived.

        Raises `OutcomeUnknown`.
        """


class Sandbox:
    """Reports every payout as paid without paying anyone."""

    def pay(self, payout: Payout) -> Outcome:
        return Outcome(paid=True, reference=f"sandbox-{payout.key.hex[:12]}")

    def look_up(self, payout: Payout) -> None:
        return None


class Vouchers:
    """Issues a voucher code in the desk's own database, at most one for each request."""

    def pay(self, payout: Payout) -> Outcome:
        new = vouchers.dates_for(payout.request)
        new["code"] = "-".join(get_random_string(4, _CODE_ALPHABET) for _ in range(4))
        voucher, _ = Voucher.objects.get_or_create(new, request=payout.request)
        return Outcome(paid=True, reference=str(voucher))

    def look_up(self, payout: Payout) -> Outcome | None:
        voucher = Voucher.objects.filter(request=payout.request).first()
        return Outcome(paid=True, reference=str(voucher)) if voucher else None


@dataclass(frozen=True)
class StatementLine:
    """A refund as Stripe records it.

    `key` is its payout's, or empty if the desk did not make it.
    """

    reference: str
    key: str
    payment: str
    charge: str
    amount: Decimal
    currency: str
    status: str
    outcome: Outcome | Pending

    def __str__(self) -> str:
        return f"{self.amount} {self.currency} {self.status}"

    @property
    def as_conflict(self) -> Conflict:
        says = f"It has a refund that the ledger does not: {self}."
        return Conflict(self.reference, says, self.key)

    @property
    def state(self) -> Payout.State:
        """The state that a payout would have if it agreed with this refund."""
        if isinstance(self.outcome, Pending):
            return Payout.State.SENT
        return Payout.State.PAID if self.outcome.paid else Payout.State.FAILED


class Stripe:
    """Refunds a payment through Stripe's SDK, whose own retries are turned off.

    Each refund carries its payout's key twice: as the idempotency key, which Stripe may forget
    after a day, and in its metadata, where it can always be found.
    """

    def pay(self, payout: Payout) -> Outcome | Pending:
        """Refund the payout's amount, unless the payment has a refund that nothing explains.

        Existing refunds are checked first, since Stripe will refund whatever is left of a payment.
        """
        if found := _answer_in(_lines_of(payout.payee), payout):
            return found
        with _unknown_on_error():
            try:
                problem, code = _why_not_refundable(payout.payee, payout.amount), ""
                if not problem:
                    return _outcome(_create_refund(payout))
            except (stripe.InvalidRequestError, stripe.CardError) as refusal:
                code = refusal.code or ""
                problem = f"Stripe refused it: {refusal.user_message or code}"
        # Look again: "already refunded" may refer to an earlier attempt at this same payout.
        found = _answer_in(_lines_of(payout.payee), payout)
        return found or Outcome(False, "", problem[:300], _conflicts_for_code(payout.payee, code))

    def conflicts(self, payout: Payout) -> tuple[Conflict, ...]:
        """Return the unexplained refunds on the payment that this payout would refund."""
        return _conflicts(_lines_of(payout.payee), payout.request)

    def look_up(self, payout: Payout) -> Outcome | Pending | None:
        with _unknown_on_error():
            if payout.reference:
                return _outcome(_api().v1.refunds.retrieve(payout.reference))
            refunds = _refunds_of(payout.payee)
        return next(
            (_outcome(refund) for refund in refunds if key_in(refund) == str(payout.key)), None
        )

    def statement(self, since: datetime) -> list[StatementLine]:
        """Return every refund on the account since a given time, newest first."""
        with _unknown_on_error():
            refunds = _api().v1.refunds.list({"limit": 100}).auto_paging_iter()
            recent = takewhile(lambda refund: refund.created >= since.timestamp(), refunds)
            return [_line(refund) for refund in recent]

    def statement_of(self, payout: Payout) -> list[StatementLine]:
        """Return the refunds that carry this payout's key, however old they are."""
        return [line for line in _lines_of(payout.payee) if line.key == str(payout.key)]


GATEWAYS: dict[str, Gateway] = {SANDBOX: Sandbox(), STRIPE: Stripe(), VOUCHER: Vouchers()}


# Reading and making Stripe's refunds


def key_in(refund: stripe.StripeObject) -> str:
    """Return the payout key in a Stripe refund's metadata, or ""."""
    return str((refund.to_dict().get("metadata") or {}).get(METADATA_KEY, ""))


def as_key(text: str) -> uuid.UUID | None:
    """Parse a payout key. Return None for anything else, such as a refund made outside the desk."""
    try:
        return uuid.UUID(text)
    except ValueError:
        return None


def is_reported(lines: list[StatementLine], booking: Booking) -> bool:
    """Whether the airline's report or Finance's records of refunds elsewhere cover these refunds.

    Finance's record must name the refund, since an equal sum may have been paid in another way.
    """
    decisions = Decision.objects.filter(request__booking=booking).exclude(reference="")
    recorded = {(decision.reference, decision.amount.decimal) for decision in decisions}
    total = sum(line.amount for line in lines if (line.reference, line.amount) not in recorded)
    return total <= evidence.refunded_elsewhere(booking).decimal


def _answer_in(lines: list[StatementLine], payout: Payout) -> Outcome | Pending | None:
    """Return this payout's result among a payment's refunds, or a failure if others conflict."""
    if own := next((line for line in lines if line.key == str(payout.key)), None):
        return own.outcome
    if conflicts := _conflicts(lines, payout.request):
        return Outcome(False, "", "Not sent: the payment has another refund.", conflicts)
    return None


def _conflicts(lines: list[StatementLine], refund: RefundRequest) -> tuple[Conflict, ...]:
    return tuple(line.as_conflict for line in _unexplained(lines, refund))


def _unexplained(lines: list[StatementLine], refund: RefundRequest) -> list[StatementLine]:
    """Return the refunds on one payment that no payout, finding or airline report accounts for."""
    if not (live := [line for line in lines if line.state != Payout.State.FAILED]):
        return []
    accounted_for = (Payout.State.SENT, Payout.State.PAID, Payout.State.DUPLICATE)
    named = Payout.objects.filter(key__in=[key for line in live if (key := as_key(line.key))])
    keys = named.filter(state__in=accounted_for).values_list("key", flat=True)
    seen = Discrepancy.objects.filter(
        Q(request=refund) | Q(finding=Discrepancy.Finding.ELSEWHERE),
        key__in=[Conflict.key_of(line.reference) for line in live],
    ).exclude(settled_at=None)
    ours, settled = set(map(str, keys)), set(seen.values_list("reference", flat=True))
    others = [line for line in live if line.key not in ours]
    if is_reported(others, refund.booking):
        return []
    return [line for line in others if line.reference not in settled]


def _conflicts_for_code(reference: str, code: str) -> tuple[Conflict, ...]:
    """Return a conflict if Stripe's error code suggests that the passenger has had the money."""
    says = _CONFLICTS_BY_CODE.get(code)
    return (Conflict(reference, says),) if says else ()


def _lines_of(payment: str) -> list[StatementLine]:
    with _unknown_on_error():
        return [_line(refund) for refund in _refunds_of(payment)]


def _why_not_refundable(payment: str, amount: Money) -> str:
    """Explain why Stripe cannot refund this amount, or return "".

    The currency is checked because Stripe reads any amount in the currency of the payment.
    """
    payments = _api().v1.payment_intents if payment.startswith("pi_") else _api().v1.charges
    currency = payments.retrieve(payment).currency.upper()
    if currency != amount.currency:
        return f"The original payment was in {currency}, not {amount.currency}."
    if _units(amount) % (10 if currency in _THOUSANDTHS else 1):
        return f"Stripe cannot refund exactly {amount}."
    return ""


def _create_refund(payout: Payout) -> stripe.Refund:
    request = payout.request
    parameters: Any = {
        **_payment_parameter(payout.payee),
        "amount": int(_units(payout.amount)),
        "metadata": {METADATA_KEY: str(payout.key), "booking": request.booking.locator},
    }
    return _api().v1.refunds.create(parameters, {"idempotency_key": str(payout.key)})


def _refunds_of(payment: str) -> list[stripe.Refund]:
    filters: Any = {**_payment_parameter(payment), "limit": 100}
    try:
        return list(_api().v1.refunds.list(filters).auto_paging_iter())
    except stripe.InvalidRequestError as error:
        if error.code == "resource_missing" or error.http_status == 404:
            return []
        raise


def _line(refund: stripe.Refund) -> StatementLine:
    currency = refund.currency.upper()
    return StatementLine(
        reference=refund.id,
        key=key_in(refund),
        payment=str(getattr(refund, "payment_intent", None) or ""),
        charge=str(getattr(refund, "charge", None) or ""),
        amount=Decimal(refund.amount).scaleb(-_decimal_places(currency)),
        currency=currency,
        status=refund.status or "unknown",
        outcome=_outcome(refund),
    )


def _outcome(refund: stripe.Refund) -> Outcome | Pending:
    if refund.status == "succeeded":
        return Outcome(paid=True, reference=refund.id)
    if refund.status in ("failed", "canceled"):
        cause = getattr(refund, "failure_reason", None) or refund.status
        return Outcome(
            False,
            refund.id,
            f"Stripe reports: {cause}"[:300],
            _conflicts_for_code(refund.id, cause),
        )
    return Pending(refund.id)


def _payment_parameter(reference: str) -> dict[str, str]:
    return {"payment_intent" if reference.startswith("pi_") else "charge": reference}


def _decimal_places(currency: str) -> int:
    return 0 if currency in _WHOLE_UNITS else 3 if currency in _THOUSANDTHS else 2


def _units(amount: Money) -> Decimal:
    """Convert an amount to Stripe's units."""
    return amount.decimal.scaleb(_decimal_places(amount.currency))


@contextmanager
def _unknown_on_error() -> Iterator[None]:
    """Turn any error from Stripe into `OutcomeUnknown`."""
    try:
        yield
    except stripe.StripeError as error:
        # Report only the type, since an authentication error quotes part of the secret key.
        raise OutcomeUnknown(
            f"{type(error).__name__} from Stripe, HTTP {error.http_status}"
        ) from None


def _api() -> stripe.StripeClient:
    return _client(settings.STRIPE_SECRET_KEY, settings.STRIPE_API_BASE, TIMEOUT_SECONDS)


@lru_cache(maxsize=1)
def _client(key: str, base: str, timeout: float) -> stripe.StripeClient:
    if not key:
        raise OutcomeUnknown("STRIPE_SECRET_KEY is not set")
    return stripe.StripeClient(
        key,
        base_addresses={"api": base} if base else None,
        max_network_retries=0,
        http_client=stripe.RequestsClient(timeout=timeout),
    )
