"""Celery tasks for readiness and heartbeats."""

from celery import shared_task

from rebooking.ops.monitoring import heartbeats
from rebooking.ops.readiness import runs


@shared_task(name=runs.TASK)
def run_checks(run_id: int) -> None:
    runs.run_on_worker(run_id)


@shared_task(name=heartbeats.TASK)
def pulse() -> None:
    """Do nothing. Finishing this task is how an idle agent worker records a heartbeat."""
