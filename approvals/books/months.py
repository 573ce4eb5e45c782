"""A month's journal: its totals, its export, and closing it for good."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from approvals.models import Account, ClosedMonth, JournalLine
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.tables.writing import csv_lines

COLUMNS = (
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


@dataclass(frozen=True)
class Month:
    first_day: date
    closed: ClosedMonth | None
    balances: dict[str, list[Money]]
    """For each currency, the month's movement in each account, as a positive sum where usual."""

    @property
    def has_ended(self) -> bool:
        return self.first_day < timezone.localdate().replace(day=1)


def summaries() -> list[Month]:
    sums = JournalLine.objects.order_by().values_list("month", "currency", "account")
    net = {(*key,): total for *key, total in sums.annotate(Sum("debit_minor"))}
    closed = {each.month: each for each in ClosedMonth.objects.select_related("closed_by")}
    credits_ = (Account.PAYABLE, Account.VOUCHER_LIABILITY, Account.CASH)
    months: dict[date, Month] = {}
    for month, currency in sorted({key[:2] for key in net}):
        months.setdefault(month, Month(month, closed.get(month), {})).balances[currency] = [
            Money(net.get((month, currency, each), 0) * (-1 if each in credits_ else 1), currency)
            for each in Account
        ]
    return list(reversed(months.values()))


def rows(month: date, currency: str = "") -> Iterator[tuple[object, ...]]:
    lines = JournalLine.objects.filter(month=month).order_by("currency", "id")
    for line in (lines.filter(currency=currency) if currency else lines).iterator():
        amount = Money(abs(line.debit_minor), line.currency).decimal
        sides = (amount, "") if line.debit_minor > 0 else ("", amount)
        entry = f"R{line.request_id}.{line.entry}"
        yield (
            *(line.day.isoformat(), entry, line.account, line.currency, *sides),
            *(line.locator, line.memo, line.reference),
        )


def fingerprint(month: date) -> str:
    """The SHA-256 of the month's export, in all currencies."""
    digest = hashlib.sha256()
    for line in csv_lines(COLUMNS, rows(month)):
        digest.update(line.encode())
    return digest.hexdigest()


@transaction.atomic
def close(month: date, *, actor: Actor) -> ClosedMonth:
    staff = actor.require(Role.APPROVER)
    lock(Space.LEDGER, 0)  # Waits for entries that are being posted.
    closed = ClosedMonth.objects.values("month")
    if month >= timezone.localdate().replace(day=1):
        raise Refusal(f"{month:%B %Y} has not ended.")
    if closed.filter(month__gte=month).exists():
        raise Stale(f"{month:%B %Y} is already closed.")
    if earlier := JournalLine.objects.filter(month__lt=month).exclude(month__in=closed).first():
        raise Refusal(f"Close {earlier.month:%B %Y} first.")
    closing = ClosedMonth.objects.create(month=month, closed_by=staff, sha256=fingerprint(month))
    events.record(
        "month.closed", closing, actor=actor, month=month.isoformat(), sha256=closing.sha256
    )
    return closing
