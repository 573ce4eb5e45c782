"""The double-entry journal: posting entries, monthly totals, exports and closing a month.

A request becomes a cost when it is cleared for payment, and cash when it is paid. Entries are never
edited. Each is the difference between the balances that a request's state calls for and those
already posted, so a failure or a recall posts its own reversal.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from dateutil.relativedelta import relativedelta
from dateutil.rrule import MONTHLY, rrule
from django.db import transaction
from django.db.models import Exists, OuterRef, Sum
from django.utils import timezone

from approvals.models import Account, ClosedMonth, JournalLine, Payout, RefundRequest, Voucher
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.tables import csv_lines
from rebooking.models import Offer

State = RefundRequest.State

_COSTED = (State.PAYING, State.PAID, State.FAILED, State.SETTLED_ELSEWHERE, State.WRITTEN_OFF)

EXPORT_COLUMNS = (
    "date",
    "entry",
    "account",
    "currency",
    "debit",
    "credit",
    "booking",
    "memo",
    "reference",
)


# Posting entries

_CLOSED_MONTHS = ClosedMonth.objects.order_by("-month").values_list("month", flat=True)


def post_entries(refund: RefundRequest, payout: Payout | None = None, *, because: str = "") -> None:
    """Post the entry that brings the accounts into line with a request, if one is needed.

    It refers to `payout`, or else to the request's latest. Its memo gives `because`, or else the
    request's state. The caller holds the booking's lock.
    """
    post_all({refund: payout}, because=because)


def post_all(payouts: Mapping[RefundRequest, Payout | None], *, because: str = "") -> None:
    """Do `post_entries` for several requests, each with its payout, in few queries."""
    changes = {refund.pk: expected_balances(refund) for refund in payouts}
    last_entry: Counter[int] = Counter()
    posted = JournalLine.objects.filter(request__in=changes).order_by()
    for pk, entry, account, debit in posted.values_list(
        "request", "entry", "account", "debit_minor"
    ):
        changes[pk][account] -= debit
        last_entry[pk] = max(last_entry[pk], entry)
    changed = [refund for refund in payouts if any(changes[refund.pk].values())]
    if not changed:
        return
    lock(Space.LEDGER, 0, shared=True)
    day, lines = _first_open_day(), list[JournalLine]()
    for refund in changed:
        payout = payouts[refund] or refund.payouts.last()
        lines.extend(
            JournalLine(
                request=refund,
                entry=last_entry[refund.pk] + 1,
                payout=payout,
                day=day,
                month=day.replace(day=1),
                account=account,
                currency=refund.currency,
                debit_minor=debit,
                locator=refund.booking.locator,
                memo=f"{refund.what}: {because or refund.get_state_display().lower()}",
                reference=(payout.reference or payout.payee) if payout else refund.payee,
            )
            for account, debit in sorted(changes[refund.pk].items(), key=lambda item: -item[1])
            if debit
        )
    JournalLine.objects.bulk_create(lines)


def expected_balances(refund: RefundRequest) -> Counter[str]:
    """Return the balance that each account should have for a request. Debits are positive."""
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
        State.PAID: _voucher_account(refund) if is_voucher else Account.CASH,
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
    """Return a condition for a query of requests: the journal carries this one as owed."""
    lines = JournalLine.objects.filter(request=OuterRef("pk"), account=Account.PAYABLE)
    return Exists(lines.values("request").annotate(net=Sum("debit_minor")).exclude(net=0))


def paid_out() -> list[Money]:
    """Total the cash paid out, less what came back, in each currency."""
    cash = JournalLine.objects.filter(account=Account.CASH).order_by("currency")
    sums = cash.values_list("currency").annotate(Sum("debit_minor"))
    return [Money(-debit, currency) for currency, debit in sums]


def _voucher_account(refund: RefundRequest) -> Account:
    """Return where an issued voucher is carried.

    An ended one is no longer a liability. Its cost stays, since only the airline knows if it was
    used.
    """
    has_ended = Voucher.objects.filter(request=refund.pk, has_ended=True).exists()
    return Account.VOUCHERS_ENDED if has_ended else Account.VOUCHER_LIABILITY


def _is_in_place_of_flights(refund: RefundRequest) -> bool:
    return refund.offer.ground == Offer.Ground.FARE_RULES


def _first_open_day() -> date:
    """Return the date for a new entry: today, or else the first day after the last closed month.

    A slow clock or a change of time zone could put today in a closed month.
    """
    closed = _CLOSED_MONTHS.first()
    return max(timezone.localdate(), closed + relativedelta(months=1) if closed else date.min)


# Months


@dataclass(frozen=True)
class Month:
    """A month's totals. Each list has a sum for each currency that moved or was already owed."""

    first_day: date
    closed: ClosedMonth | None
    is_open: bool
    """False once this month or a later one is closed, since an empty month need not be closed."""
    opening: list[Money]
    movements: dict[Account, list[Money]]
    """For each account that moved, its effect on what is owed."""
    closing: list[Money]
    """What is cleared and unpaid at the end of the month, or so far."""

    @property
    def has_ended(self) -> bool:
        return self.first_day < timezone.localdate().replace(day=1)


def month_summaries() -> list[Month]:
    """Summarise every month since the first entry, newest first.

    Months without entries are included, so that they show what was still owed.
    """
    moved: dict[date, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    sums = JournalLine.objects.order_by().values_list("month", "currency", "account")
    for month, currency, account, debit in sums.annotate(Sum("debit_minor")):
        moved[month][currency][account] = debit
    if not moved:
        return []
    closed = {row.month: row for row in ClosedMonth.objects.select_related("closed_by")}
    last_closed = max(closed, default=date.min)
    owed: Counter[str] = Counter()
    months = []
    for start in rrule(MONTHLY, min(moved), until=max(*moved, timezone.localdate())):
        month = start.date()
        currencies = sorted({*moved[month], *(code for code in owed if owed[code])})
        opening = [Money(owed[code], code) for code in currencies]
        owed.update({code: -moved[month][code][Account.PAYABLE] for code in currencies})
        movements: dict[Account, list[Money]] = {
            account: [Money(moved[month][code][account], code) for code in currencies]
            for account in Account
            if account != Account.PAYABLE
            and any(moved[month][code][account] for code in currencies)
        }
        closing = [Money(owed[code], code) for code in currencies]
        months.append(
            Month(month, closed.get(month), month > last_closed, opening, movements, closing)
        )
    return months[::-1]


def export_rows(month: date, currency: str = "") -> Iterator[tuple[object, ...]]:
    """Yield a month's journal lines, in the order of `EXPORT_COLUMNS`."""
    lines = JournalLine.objects.filter(month=month).order_by("currency", "id")
    for line in (lines.filter(currency=currency) if currency else lines).iterator():
        amount = Money(abs(line.debit_minor), line.currency).decimal
        sides = (amount, "") if line.debit_minor > 0 else ("", amount)
        entry = f"R{line.request_id}.{line.entry}"
        yield (
            *(line.day.isoformat(), entry, line.account, line.currency, *sides),
            *(line.locator, line.memo, line.reference),
        )


def month_sha256(month: date) -> str:
    """Return the SHA-256 of a month's export in all currencies."""
    digest = hashlib.sha256()
    for line in csv_lines(EXPORT_COLUMNS, export_rows(month)):
        digest.update(line.encode())
    return digest.hexdigest()


@transaction.atomic
def close_month(month: date, *, actor: Actor) -> ClosedMonth:
    """Close a month permanently and record the hash of its export. Months close in order."""
    staff = actor.require(Role.APPROVER)
    lock(Space.LEDGER, 0)  # Waits for entries that are being posted.
    closed = ClosedMonth.objects.values("month")
    if month >= timezone.localdate().replace(day=1):
        raise Refusal(f"{month:%B %Y} has not ended.")
    if closed.filter(month__gte=month).exists():
        raise Stale(f"{month:%B %Y} is already closed.")
    if earlier := JournalLine.objects.filter(month__lt=month).exclude(month__in=closed).first():
        raise Refusal(f"Close {earlier.month:%B %Y} first.")
    closing = ClosedMonth.objects.create(month=month, closed_by=staff, sha256=month_sha256(month))
    events.record(
        "month.closed", closing, actor=actor, month=month.isoformat(), sha256=closing.sha256
    )
    return closing
