from celery import shared_task

from rebooking.core import throttle, work
from rebooking.core.api import idempotency


@shared_task(name="core.sweep")
def sweep() -> None:
    work.sweep()


@shared_task(name="core.tidy")
def tidy() -> None:
    throttle.forget_old_attempts()
    idempotency.forget_old_responses()
