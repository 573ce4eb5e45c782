"""Celery tasks. Each takes the id of a job row, and is safe to run twice."""

from celery import shared_task

from approvals import payouts
from approvals.accounting import reconciliation


@shared_task(name="approvals.pay")
def pay(payout_id: int) -> None:
    payouts.pay(payout_id)


@shared_task(name="approvals.hear")
def hear(event_id: int) -> None:
    payouts.process_gateway_event(event_id)


@shared_task(name=reconciliation.TASK)
def reconcile(reconciliation_id: int) -> None:
    reconciliation.run(reconciliation_id)
