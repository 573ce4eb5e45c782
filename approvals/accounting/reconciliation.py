"""Daily reconciliation: compare the ledger with what the gateways say, and list the differences.

A difference that contradicts the ledger also opens a discrepancy, which holds the request.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, Sum
from django.utils import timezone

from approvals import discrepancies, evidence, payouts, requests, rules
from approvals.gateways import OutcomeUnknown, StatementLine, Stripe, is_reported
from approvals.models import (
    STRIPE,
    Account,
    Difference,
    Discrepancy,
    Payout,
    Reconciliation,
    RefundRequest,
)
from rebooking.core import bulk, events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, clear_alarm, raise_alert, sound_alarm
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.models import Offer

TASK = "approvals.reconcile"
LOOKS_BACK = timedelta(days=90)  # A refund can pend for 45 days, and fail 30 days after that.
RESULT_EXPECTED_IN = timedelta(hours=24)
_IN_FLIGHT_FOR = timedelta(minutes=10)
_CLOCK_SLACK = timedelta(hours=1)
_TRIES_BEFORE_ALARM = 3

Statement = dict[str, list[StatementLine]]
"""Stripe's refunds by payout key, newest first."""


class Mismatch(NamedTuple):
    """A difference between the ledger and a gateway.

    If it has a `key` it contradicts the ledger, and is listed until Finance settles the discrepancy
    with that key. Otherwise it is only a late result.
    """

    difference: Difference
    key: str
    request_id: int | None
    payout: Payout | None


@transaction.atomic
def start_daily() -> None:
    """Start today's reconciliation, unless one has been started or is still running."""
    lock(Space.NAME, "reconciliation")
    today, unfinished = Q(started_at__gte=rules.day_began(timezone.now())), Q(finished_at=None)
    if not Reconciliation.objects.filter(today | unfinished).exists() and Payout.objects.exists():
        _start()


@transaction.atomic
def start_now(*, actor: Actor) -> Reconciliation:
    """Start a reconciliation at an approver's request, or return the one that is running."""
    actor.require(Role.APPROVER)
    lock(Space.NAME, "reconciliation")
    return _start()


def requeue_overdue() -> None:
    """Enqueue any reconciliation whose message was lost or whose worker died."""
    jobs.requeue_overdue(Reconciliation, TASK)


def run(reconciliation_id: int) -> None:
    """Carry out a reconciliation. If Stripe cannot be reached, try again later."""
    job = jobs.lease(Reconciliation, reconciliation_id, length=timedelta(minutes=30))
    if job is None:
        return
    began = timezone.now()
    try:
        statement = _statement(began - LOOKS_BACK - _CLOCK_SLACK)
    except OutcomeUnknown as error:
        jobs.still_leased(job).update(problem=str(error))
        jobs.postpone(job, jobs.backoff(job))
        if job.leases >= _TRIES_BEFORE_ALARM:
            sound_alarm("reconciliation", f"The ledger cannot be reconciled: {error}.")
        return
    checked, found = _compare(statement, began)
    on_record = Discrepancy.objects.values_list("key", "settled_at")
    known = list(bulk.among(on_record, "key", (item.key for item in found if item.key)))
    recorded, unsettled = {key for key, _ in known}, {key for key, at in known if at is None}
    jobs.run_each(
        (item for item in found if item.key and item.key not in recorded), _hold_for_finance
    )
    settled = recorded - unsettled
    differences = [item.difference for item in found if item.key not in settled]
    with transaction.atomic():
        done = {"wake_at": None, "finished_at": timezone.now(), "problem": ""}
        if not jobs.still_leased(job).update(payouts_checked=checked, **done):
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
    jobs.enqueue(TASK, job.pk)
    return job


def _statement(since: datetime) -> Statement:
    """Fetch Stripe's refunds since a given time. No other gateway provides a statement."""
    by_key = defaultdict(list)
    used = Payout.objects.filter(gateway=STRIPE, sent_at__gte=since).exists()
    if used or settings.DESK_PAYMENTS == STRIPE:
        for line in Stripe().statement(since):
            by_key[line.key].append(line)
    # Older payouts can still be pending: each time a bank returns a transfer, Stripe waits again
    # for the passenger's details.
    older = Payout.objects.filter(gateway=STRIPE, state=Payout.State.SENT, sent_at__lt=since)
    for payout in older.select_related("request", "decision"):
        by_key[str(payout.key)] = Stripe().statement_of(payout)
    return by_key


def _compare(statement: Statement, began: datetime) -> tuple[int, list[Mismatch]]:
    """Return how many payouts were checked, and the differences found."""
    issued = (Account.VOUCHER_LIABILITY, Account.VOUCHERS_ENDED)
    paid_out = Q(journal__account__in=[Account.CASH, *issued])
    in_scope = (
        Payout.objects.filter(Q(sent_at__gte=began - LOOKS_BACK) | Q(state=Payout.State.SENT))
        .annotate(debited=Sum("journal__debit_minor", filter=paid_out, default=0))
        .select_related("request", "decision")
    )
    found: list[Mismatch] = []
    keys = set()
    for payout in in_scope.iterator():
        keys.add(str(payout.key))
        if not _changed_recently(payout, began):
            paid = Money(-payout.debited, payout.request.currency)
            ours = f"{paid} paid" if paid.minor else f"Nothing paid ({payout.state})"
            lines = statement.get(str(payout.key), [])
            for reference, theirs, key in _disagreements(payout, paid, lines, began):
                listed = Difference(
                    payout=payout, reference=reference, in_ledger=ours, at_gateway=theirs
                )
                found.append(Mismatch(listed, key, payout.request_id, payout))
    return len(keys), [*found, *_not_in_the_ledger(statement, keys, began)]


def _changed_recently(payout: Payout, began: datetime) -> bool:
    """Whether a payout changed too recently to compare.

    The ledger and the statement are read at different moments, so it is left for the next run.
    """
    if payout.settled_at:
        return payout.settled_at >= began
    return _was_sent_after(payout, began - _IN_FLIGHT_FOR)


def _was_sent_after(payout: Payout, moment: datetime) -> bool:
    return payout.sent_at is not None and payout.sent_at > moment


def _disagreements(
    payout: Payout, paid: Money, lines: list[StatementLine], now: datetime
) -> Iterator[tuple[str, str, str]]:
    """Yield (gateway's reference, what the gateway says, discrepancy key) for each difference.

    The key is empty for a difference that should go away with time.
    """
    amount = payout.amount
    state = Payout.State.PAID if payout.state == Payout.State.DUPLICATE else payout.state
    adds_up = paid.minor == (amount.minor if state == Payout.State.PAID else 0)
    is_late = not payout.settled_at and not _was_sent_after(payout, now - RESULT_EXPECTED_IN)
    if payout.gateway != STRIPE:
        if is_late:
            yield payout.reference, "No result after a day", ""
        elif not adds_up:
            yield payout.reference, f"{amount} {payout.state}", f"journal {payout.pk} {paid.minor}"
    elif not lines and (paid.minor or is_late):
        yield payout.reference, "No such refund", f"missing {payout.pk}" if paid.minor else ""
    for line in lines:
        if line.reference != (payout.reference or lines[-1].reference):
            yield line.reference, f"A second refund: {line}", line.as_conflict.key
        elif state == Payout.State.FAILED and line.state != state:
            yield line.reference, str(line), line.as_conflict.key
        elif (line.amount, line.currency) != (amount.decimal, amount.currency) or not adds_up:
            yield line.reference, str(line), f"differs {line.reference} {line.amount} {paid.minor}"
        elif line.state != state:
            yield line.reference, str(line), ""
        elif is_late:
            yield line.reference, f"{line} after a day", ""


def _not_in_the_ledger(statement: Statement, keys: set[str], began: datetime) -> Iterator[Mismatch]:
    """Yield Stripe's refunds that match no payout, unless the airline or Finance reported them.

    Each is attached to a request on the same payment, if there is one.
    """
    older = Payout.objects.filter(sent_at__range=(began - 2 * LOOKS_BACK, began - LOOKS_BACK))
    known = keys.union(map(str, older.values_list("key", flat=True).iterator()))
    strays = [line for key, lines in statement.items() if key not in known for line in lines]
    strays = [line for line in strays if line.state != Payout.State.FAILED]
    refunds = _requests_on({name for line in strays for name in (line.payment, line.charge)} - {""})
    by_request: dict[RefundRequest | None, list[StatementLine]] = defaultdict(list)
    for line in strays:
        by_request[refunds.get(line.payment) or refunds.get(line.charge)].append(line)
    for refund, lines in by_request.items():
        if refund and is_reported(lines, refund.booking):
            continue
        for line in lines:
            listed = Difference(
                reference=line.reference, in_ledger="No such payout", at_gateway=str(line)
            )
            yield Mismatch(listed, line.as_conflict.key, refund.pk if refund else None, None)


def _requests_on(payments: set[str]) -> dict[str, RefundRequest]:
    """Map each payment to its latest unpaid refund request or, failing that, its latest."""
    fares = RefundRequest.objects.filter(kind=Offer.Kind.REFUND)
    fares = fares.exclude(state__in=RefundRequest.UNCOUNTED, still_owed_minor=0, elsewhere_minor=0)
    found = evidence.prefetched(fares.annotate(payment=F("booking__payment_reference")))
    refunds = bulk.among(found, "payment", payments)
    in_order = sorted(refunds, key=lambda request: (bool(request.owed.minor), request.pk))
    return {refund.booking.payment_reference: refund for refund in in_order}


def _hold_for_finance(found: Mismatch) -> None:
    difference, payout = found.difference, found.payout
    is_stripes = payout is None or payout.gateway == STRIPE
    with transaction.atomic():
        discrepancies.record(
            requests.get_locked(found.request_id) if found.request_id else None,
            Discrepancy.Source.STRIPE if is_stripes else Discrepancy.Source.PAYMENT_SYSTEM,
            f"Its record: {difference.at_gateway}. The ledger's: {difference.in_ledger}.",
            key=found.key,
            payout=payout,
            reference=difference.reference,
            actor=DESK,
        )


def _catch_up_on_missed_webhooks(differences: list[Difference], statement: Statement) -> None:
    """Record results that are on Stripe's statement but never arrived by webhook."""
    for payout in {difference.payout for difference in differences if difference.payout}:
        for line in statement.get(str(payout.key), []):
            if line.reference == payout.reference:
                payouts.record_answer(payout, line.outcome)
