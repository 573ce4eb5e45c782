from celery import shared_task

from rebooking.ops.monitoring import heartbeats
from rebooking.ops.readiness import runs


@shared_task(name=runs.TASK)
def run_checks(run_id: int) -> None:
    runs.run_on_worker(run_id)


@shared_task(name=heartbeats.TASK)
def pulse() -> None:
    """Something for an idle agent worker to finish."""
