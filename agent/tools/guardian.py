"""The guardian: money is checked before any offer of it is written (spec 5.4)."""

import re
from dataclasses import dataclass
from decimal import Decimal

from agent import turns
from agent.models import Turn
from approvals import forecast
from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.core import events
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.money import Money
from rebooking.models import Booking, Offer
from rebooking.offers import money_offers

SECTION = "5.4"
_DECIMAL = re.compile(r"[0-9]{1,12}(\.[0-9]{1,6})?")


@dataclass(frozen=True)
class Verdict:
    amount: Money | None = None
    blocked_by: str = ""
    """For the log: not_owed, needs_staff, amount, currency, ceiling or rejected_before."""
    why: str = ""
    finance_will_decide: bool = False


def check_refund(turn: Turn, booking: Booking) -> Verdict:
    if due := entitlements.refund_due(booking):
        return check_sum(turn, booking, due.amount, Offer.Kind.REFUND)
    return _log(turn, _refused(money_offers.why_none(entitlements.of_booking(booking), "refund")))


def check_compensation(turn: Turn, booking: Booking) -> Verdict:
    rights = entitlements.of_booking(booking)
    if not rights.compensation:
        return _log(turn, _refused(money_offers.why_none(rights, "compensation")))
    return _check_debts(turn, booking, rights.compensation, Offer.Kind.COMPENSATION)


def check_care(turn: Turn, booking: Booking) -> Verdict:
    rights = entitlements.of_booking(booking)
    if not rights.care:
        return _log(turn, _refused(money_offers.why_none(rights, "meal or hotel")))
    return _check_debts(turn, booking, rights.care, Offer.Kind.VOUCHER)


def check_sum(turn: Turn, booking: Booking, amount: Money, kind: Offer.Kind) -> Verdict:
    """For a sum that code has worked out."""
    return _log(turn, _against_limits(turn, booking, amount, kind))


def check_goodwill(turn: Turn, booking: Booking, text: str, currency: str) -> Verdict:
    return _log(turn, _judge_goodwill(turn, booking, text, currency))


def _check_debts(
    turn: Turn, booking: Booking, debts: list[entitlements.Debt], kind: Offer.Kind
) -> Verdict:
    verdicts = [check_sum(turn, booking, each.amount, kind) for each in debts]
    return max(verdicts, key=lambda verdict: verdict.finance_will_decide)


def _refused(refusal: Refusal) -> Verdict:
    return Verdict(None, refusal.code, str(refusal))


def _judge_goodwill(turn: Turn, booking: Booking, text: str, currency: str) -> Verdict:
    if currency != booking.currency:
        return Verdict(None, "currency", f"This booking was paid in {booking.currency}.")
    amount = _exactly(text, currency)
    if amount is None or not amount.minor:
        return Verdict(None, "amount", "The amount must be a sum above nothing, such as 25.00.")
    try:
        money_offers.check_ceiling(booking, amount)
    except money_offers.AboveCeiling as refusal:
        return Verdict(amount, "ceiling", str(refusal))
    return _against_limits(turn, booking, amount, Offer.Kind.COMPENSATION)


def _exactly(text: str, currency: str) -> Money | None:
    """A person may type "$25" or "1,200". A model's argument is a plain decimal, or is refused."""
    try:
        return Money.from_decimal(Decimal(text), currency) if _DECIMAL.fullmatch(text) else None
    except Invalid:
        return None


def _against_limits(turn: Turn, booking: Booking, amount: Money, kind: Offer.Kind) -> Verdict:
    if booking.refund_requests.filter(state=RefundRequest.State.REJECTED).exists():
        why = "Finance has rejected a request on this booking, so money is for staff now."
        return Verdict(amount, "rejected_before", why)
    reasons = forecast.reasons_for_finance(booking, amount, kind, release=turn.release)
    return Verdict(amount, finance_will_decide=bool(reasons))


def _log(turn: Turn, verdict: Verdict) -> Verdict:
    events.record(
        "guardian.blocked" if verdict.blocked_by else "guardian.allowed",
        turn,
        actor=turns.actor_for(turn),
        spec=SECTION,
        blocked_by=verdict.blocked_by,
        amount=verdict.amount and str(verdict.amount),
        finance_will_decide=verdict.finance_will_decide,
    )
    return verdict
