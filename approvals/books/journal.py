"""Double-entry bookkeeping. A request becomes a cost when it is cleared, and cash when it is paid.

Nothing is ever edited: each entry is the difference between where a request's state says that the
accounts should stand and where they do, so a failure or a recall posts its own reversal.
"""

from collections import Counter
from datetime import date

from dateutil.relativedelta import relativedelta
from django.db.models import Max
from django.utils import timezone

from approvals.models import Account, ClosedMonth, JournalLine, RefundRequest
from rebooking.core.locks import Space, lock
from rebooking.models import Offer

State = RefundRequest.State


def catch_up(refund: RefundRequest) -> None:
    """The caller holds the booking's lock."""
    lines = list(refund.journal.all())
    change = position(refund)
    for line in lines:
        change[line.account] -= line.debit_minor
    if not any(change.values()):
        return
    lock(Space.LEDGER, 0, shared=True)
    day, payout = _first_open_day(), refund.payouts.last()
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
            reference=(payout and payout.reference) or refund.payee,
        )
        for account, debit in sorted(change.items(), key=lambda item: -item[1])
        if debit
    )


def position(refund: RefundRequest) -> Counter[str]:
    """The balance that each account should have for this request, with debits positive."""
    stays_owed = refund.state == State.AWAITING_APPROVAL and refund.is_owed
    if refund.state not in (State.PAYING, State.PAID, State.FAILED) and not stays_owed:
        return Counter()
    amount, is_voucher = refund.amount_minor, refund.kind == Offer.Kind.VOUCHER
    paid_from = Account.VOUCHER_LIABILITY if is_voucher else Account.CASH
    balances: Counter[str] = Counter(
        {paid_from if refund.state == State.PAID else Account.PAYABLE: -amount}
    )
    if refund.kind == Offer.Kind.REFUND or (is_voucher and _is_in_place_of_flights(refund)):
        balances[Account.FARE] = amount - refund.taxes_minor - refund.extras_minor
        balances[Account.TAX], balances[Account.EXTRAS] = refund.taxes_minor, refund.extras_minor
    else:
        balances[Account.VOUCHERS if is_voucher else Account.COMPENSATION] = amount
    return balances


def _is_in_place_of_flights(refund: RefundRequest) -> bool:
    return refund.offer.ground == Offer.Ground.FARE_RULES


def _first_open_day() -> date:
    """Today, unless a slow clock or a change of time zone would put that in a closed month."""
    closed = ClosedMonth.objects.aggregate(month=Max("month"))["month"]
    return max(timezone.localdate(), closed + relativedelta(months=1) if closed else date.min)
