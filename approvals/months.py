"""A month's journal: its totals, its export, and closing it for good."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from dateutil.rrule import MONTHLY, rrule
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
from rebooking.core.writing import csv_lines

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
    """Each list has one sum for each currency that moved in the month or was owed at its start."""

    first_day: date
    closed: ClosedMonth | None
    is_open: bool
    """An empty month is also closed by closing a later one."""
    opening: list[Money]
    movements: dict[Account, list[Money]]
    """For each account that moved, its effect on what is owed."""
    closing: list[Money]
    """What is cleared and unpaid at the month's end, or so far."""

    @property
    def has_ended(self) -> bool:
        return self.first_day < timezone.localdate().replace(day=1)


def summaries() -> list[Month]:
    """Every month since the first entry, newest first, so that a quiet one shows what is owed."""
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
