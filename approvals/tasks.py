from celery import shared_task

from approvals import payouts


@shared_task(name="approvals.pay")
def pay(payout_id: int) -> None:
    payouts.pay(payout_id)
