"""Every difference between the ledger and what the gateways say, listed once a day."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, Sum
from django.utils import timezone

from approvals import caps, payouts
from approvals.gateways import STRIPE
from approvals.gateways.base import Outcome, Unknown
from approvals.gateways.stripe import StatementLine, Stripe
from approvals.models import Account, Difference, Payout, Reconciliation
from rebooking.core import events, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, clear_alarm, raise_alert, sound_alarm
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money

TASK = "approvals.reconcile"
LOOKS_BACK = timedelta(days=90)  # A refund can pend for 45 days, and fail 30 days after that.
RESULT_EXPECTED_IN = timedelta(hours=24)
_CLOCK_SLACK = timedelta(hours=1)


@transaction.atomic
def start_daily() -> None:
    lock(Space.NAME, "reconciliation")
    today = Reconciliation.objects.filter(started_at__gte=caps.day_began(timezone.now()))
    if not today.exists() and Payout.objects.exists():
        _start()


@transaction.atomic
def start_now(*, actor: Actor) -> Reconciliation:
    actor.require(Role.APPROVER)
    lock(Space.NAME, "reconciliation")
    return _start()


def ring_forgotten() -> None:
    work.ring_forgotten(Reconciliation, TASK)


def run(reconciliation_id: int) -> None:
    job = work.lease(Reconciliation, reconciliation_id, length=timedelta(minutes=30))
    if job is None:
        return
    began = timezone.now()
    try:
        statement = _statement(began - LOOKS_BACK - _CLOCK_SLACK)
    except Unknown as doubt:
        work.still_leased(job).update(problem=str(doubt))
        work.postpone(job, work.backoff(job))
        if job.leases >= 3:
            sound_alarm("reconciliation", f"The ledger cannot be reconciled: {doubt}.")
        return
    checked, differences = _compare(statement, began)
    with transaction.atomic():
        done = {"wake_at": None, "finished_at": timezone.now(), "problem": ""}
        if not work.still_leased(job).update(payouts_checked=checked, **done):
            return
        job.differences.add(*differences, bulk=False)
        events.record("ledger.reconciled", job, actor=DESK, differences=len(differences))
        clear_alarm("reconciliation")
        if differences:
            raise_alert(
                Topic.DIFFERENCES, f"Differences between ledger and gateway: {len(differences)}"
            )
    _catch_up_on_missed_webhooks(differences, statement)


def _start() -> Reconciliation:
    job = Reconciliation.objects.exclude(wake_at=None).first() or Reconciliation.objects.create()
    work.ring(TASK, job.pk)
    return job


def _statement(since: datetime) -> dict[str, list[StatementLine]]:
    """Stripe's refunds by payout key. Other gateways have only the results that they reported."""
    by_key = defaultdict(list)
    used = Payout.objects.filter(gateway=STRIPE, sent_at__gte=since).exists()
    if used or settings.DESK_PAYMENTS == STRIPE:
        for line in Stripe().statement(since):
            by_key[line.key].append(line)
    return by_key


def _compare(
    statement: dict[str, list[StatementLine]], began: datetime
) -> tuple[int, list[Difference]]:
    paid_out = Q(journal__account__in=[Account.CASH, Account.VOUCHER_LIABILITY])
    in_scope = (
        Payout.objects.filter(Q(sent_at__gte=began - LOOKS_BACK) | Q(state=Payout.State.SENT))
        .annotate(credited=Sum("journal__debit_minor", filter=paid_out, default=0))
        .select_related("request")
    )
    differences: list[Difference] = []
    keys = set()
    for payout in in_scope.iterator():
        keys.add(str(payout.key))
        moved_meanwhile = max(filter(None, (payout.sent_at, payout.settled_at))) >= began
        if not moved_meanwhile:
            in_ledger = Money(-payout.credited, payout.request.currency)
            differences += _differences(
                payout, in_ledger, statement.get(str(payout.key), []), began
            )
    older = Payout.objects.filter(sent_at__range=(began - 2 * LOOKS_BACK, began - LOOKS_BACK))
    known = keys.union(map(str, older.values_list("key", flat=True).iterator()))
    strangers = (line for key in statement.keys() - known for line in statement[key])
    differences += [
        Difference(reference=line.reference, in_ledger="No such payout", at_gateway=_describe(line))
        for line in strangers
        if not _has_failed(line)
    ]
    return len(keys), differences


def _differences(
    payout: Payout, in_ledger: Money, lines: list[StatementLine], now: datetime
) -> Iterator[Difference]:
    def difference(at_gateway: str, reference: str = payout.reference) -> Difference:
        ours = f"{in_ledger} paid" if in_ledger.minor else f"Nothing paid ({payout.state})"
        return Difference(payout=payout, reference=reference, in_ledger=ours, at_gateway=at_gateway)

    amount = payout.request.amount
    is_late = (
        payout.state == Payout.State.SENT and (payout.sent_at or now) < now - RESULT_EXPECTED_IN
    )
    if payout.gateway != STRIPE:
        if is_late:
            yield difference("No result after a day")
        elif in_ledger.minor != (amount.minor if payout.state == Payout.State.PAID else 0):
            yield difference(f"{amount} {payout.state}")
        return
    if not lines and (in_ledger.minor or is_late):
        yield difference("No such refund")
    for line in lines:
        agrees = _state_of(line) == payout.state and bool(in_ledger.minor) == (
            _state_of(line) == Payout.State.PAID
        )
        if line.reference != (payout.reference or lines[-1].reference):
            yield difference(f"A second refund: {_describe(line)}", line.reference)
        elif (
            (line.amount, line.currency) != (amount.decimal, amount.currency)
            or not agrees
            or is_late
        ):
            yield difference(_describe(line), line.reference)


def _catch_up_on_missed_webhooks(
    differences: list[Difference], statement: dict[str, list[StatementLine]]
) -> None:
    for payout in {each.payout for each in differences if each.payout}:
        for line in statement.get(str(payout.key), []):
            if line.reference == payout.reference:
                payouts.take_note(payout, line.outcome)


def _state_of(line: StatementLine) -> Payout.State:
    if not isinstance(line.outcome, Outcome):
        return Payout.State.SENT
    return Payout.State.PAID if line.outcome.paid else Payout.State.FAILED


def _has_failed(line: StatementLine) -> bool:
    return _state_of(line) == Payout.State.FAILED


def _describe(line: StatementLine) -> str:
    return f"{line.amount} {line.currency} {line.status}"
