"""Double-entry bookkeeping. A request becomes a cost when it is cleared, and cash when it is paid.

Nothing is ever edited: each entry is the difference between where a request's state says that the
accounts should stand and where they do, so a failure or a recall posts its own reversal.
"""

from collections import Counter
from datetime import date

from dateutil.relativedelta import relativedelta
from django.db.models import Exists, Max, OuterRef, Sum
from django.utils import timezone

from approvals.models import Account, ClosedMonth, JournalLine, Payout, RefundRequest
from rebooking.core.locks import Space, lock
from rebooking.core.money import Money
from rebooking.models import Offer

State = RefundRequest.State

_COSTED = (State.PAYING, State.PAID, State.FAILED, State.SETTLED_ELSEWHERE, State.WRITTEN_OFF)


def catch_up(refund: RefundRequest, payout: Payout | None = None) -> None:
    """Post any entry that is due, against `payout` or the latest. The caller holds the lock."""
    lines = list(refund.journal.all())
    change = position(refund)
    for line in lines:
        change[line.account] -= line.debit_minor
    if not any(change.values()):
        return
    lock(Space.LEDGER, 0, shared=True)
    day, payout = _first_open_day(), payout or refund.payouts.last()
    JournalLine.objects.bulk_create(
        JournalLine(
            request=refund,
            entry=lines[-1].entry + 1 if lines else 1,
            payout=payout,
            day=day,
            month=day.replace(day=1),
            account=account,
            currency=refund.currency,
            debit_minor=debit,
            locator=refund.booking.locator,
            memo=f"{refund.what}: {refund.get_state_display().lower()}",
            reference=(payout.reference or payout.payee) if payout else refund.payee,
        )
        for account, debit in sorted(change.items(), key=lambda item: -item[1])
        if debit
    )


def position(refund: RefundRequest) -> Counter[str]:
    """The balance that each account should have for this request, with debits positive."""
    balances: Counter[str] = Counter()
    if overpaid := refund.overpaid_minor:
        balances.update({Account.OVERPAID: overpaid, Account.CASH: -overpaid})
    stays_owed = refund.state == State.AWAITING_APPROVAL and refund.is_owed
    is_costed = refund.state in _COSTED or stays_owed
    if not (is_costed or refund.elsewhere_minor):
        return balances
    amount = refund.amount_minor if is_costed else refund.elsewhere_minor
    is_voucher = refund.kind == Offer.Kind.VOUCHER
    settled_from: dict[str, Account] = {
        State.PAID: Account.VOUCHER_LIABILITY if is_voucher else Account.CASH,
        State.WRITTEN_OFF: Account.WRITTEN_OFF,
    }
    balances[settled_from.get(refund.state, Account.PAYABLE)] -= amount - refund.elsewhere_minor
    if refund.elsewhere_minor:
        balances[Account.ELSEWHERE] = -refund.elsewhere_minor
    if refund.kind == Offer.Kind.REFUND or (is_voucher and _is_in_place_of_flights(refund)):
        taxes = min(refund.taxes_minor, amount)
        extras = min(refund.extras_minor, amount - taxes)
        balances[Account.FARE] = amount - taxes - extras
        balances[Account.TAX], balances[Account.EXTRAS] = taxes, extras
    else:
        balances[Account.VOUCHERS if is_voucher else Account.COMPENSATION] = amount
    return balances


def is_payable() -> Exists:
    """For a query of requests: whether the journal carries this one as owed."""
    lines = JournalLine.objects.filter(request=OuterRef("pk"), account=Account.PAYABLE)
    return Exists(lines.values("request").annotate(net=Sum("debit_minor")).exclude(net=0))


def paid_out() -> list[Money]:
    """All the cash that has left, less what came back, in each currency."""
    cash = JournalLine.objects.filter(account=Account.CASH).order_by("currency")
    sums = cash.values_list("currency").annotate(Sum("debit_minor"))
    return [Money(-debit, currency) for currency, debit in sums]


def _is_in_place_of_flights(refund: RefundRequest) -> bool:
    return refund.offer.ground == Offer.Ground.FARE_RULES


def _first_open_day() -> date:
    """Today, unless a slow clock or a change of time zone would put that in a closed month."""
    closed = ClosedMonth.objects.aggregate(month=Max("month"))["month"]
    return max(timezone.localdate(), closed + relativedelta(months=1) if closed else date.min)
