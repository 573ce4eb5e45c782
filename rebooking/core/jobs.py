"""Background work. The database is the truth; the broker is a doorbell."""

import logging
import threading
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import TypeVar

from celery import current_app
from django.apps import apps
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from rebooking.core import bulk
from rebooking.core.models import Job

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
AnyJob = TypeVar("AnyJob", bound=Job)

BATCH = 200
"""The most rows that one sweep takes on, so that no backlog starves the other sweeps."""
TRIES_BEFORE_ALARM = 3

_REQUEUE_AFTER = timedelta(seconds=20)
_under_way: dict[Callable[[], None], threading.Lock] = {}


def enqueue(task: str, *ids: int) -> None:
    """Wake a worker once this transaction commits. If the broker is down, the sweeper will."""
    transaction.on_commit(partial(_send, task, ids))


def _send(task: str, ids: tuple[int, ...]) -> None:
    try:
        current_app.send_task(task, ids, retry=False)
    except Exception as error:
        logger.warning("The broker did not take %s; the sweeper will retry: %s", task, error)


def run_periodic(periodic_jobs: Iterable[Callable[[], None]]) -> None:
    """Run each in turn, logging any that fails. Any number of these calls may run at once."""
    run_each(periodic_jobs, _unless_under_way)


def _unless_under_way(registered: Callable[[], None]) -> None:
    """One that is slow or stuck is passed by, so that it cannot take up every thread."""
    under_way = _under_way.setdefault(registered, threading.Lock())
    if under_way.acquire(blocking=False):
        try:
            registered()
        finally:
            under_way.release()


def run_each(items: Iterable[Item], action: Callable[[Item], object]) -> None:
    """Apply the action to every item, so that one bad row cannot hold up the rest."""
    for item in list(items):
        try:
            action(item)
        except Exception:
            logger.exception("Background work failed on %r and will be tried again.", item)


def in_batches(items: list[Item], action: Callable[[list[Item]], object], *, size: int) -> None:
    """The action is atomic. A batch that fails is tried row by row, so one stalls no other."""
    for batch in bulk.batches(items, size):
        try:
            action(batch)
        except Exception:
            logger.exception("A batch failed, so each of its rows is tried alone.")
            run_each(([item] for item in batch), action)


def lease(model: type[AnyJob], job_id: int, *, length: timedelta) -> AnyJob | None:
    """Claim an unfinished job, or return None because it is finished or someone else has it."""
    now = timezone.now()
    job, until = model._default_manager.filter(pk=job_id), now + length
    free = job.filter(Q(leased_until=None) | Q(leased_until__lte=now), wake_at__isnull=False)
    with transaction.atomic():
        won = free.update(
            leased_until=until, wake_at=until, leases=F("leases") + 1, overdue_since=None
        )
        return job.get() if won else None


def still_leased(job: AnyJob) -> QuerySet[AnyJob]:
    """The job's row, unless it has finished or passed to another worker since it was leased."""
    return type(job)._default_manager.filter(pk=job.pk, leases=job.leases, wake_at__isnull=False)


def renew(job: Job, length: timedelta, **progress: object) -> bool:
    """Keep the lease for that long from now, and store any progress. False if it has been lost."""
    until = timezone.now() + length
    return bool(still_leased(job).update(leased_until=until, wake_at=until, **progress))


def postpone(job: Job, delay: timedelta) -> None:
    still_leased(job).update(leased_until=None, wake_at=timezone.now() + delay, overdue_since=None)


def finish(job: Job) -> None:
    still_leased(job).update(wake_at=None)


def backoff(job: Job) -> timedelta:
    """Two seconds after a first try, doubling up to about an hour."""
    return timedelta(seconds=2 ** min(job.leases, 12))


def requeue_overdue(model: type[Job], task: str, *, most: int = BATCH) -> None:
    now = timezone.now()
    due = model._default_manager.filter(wake_at__lte=now)
    fell_due = Coalesce("overdue_since", "wake_at")
    for job_id in list(due.order_by("wake_at").values_list("pk", flat=True)[:most]):
        if due.filter(pk=job_id).update(wake_at=now + _REQUEUE_AFTER, overdue_since=fell_due):
            enqueue(task, job_id)


def release_all_leases() -> None:
    """Free a dead process's jobs at once. Safe only when no other worker can be running."""
    for model in apps.get_models():
        if issubclass(model, Job):
            jobs, now = model._default_manager, timezone.now()
            jobs.filter(leased_until__gt=now).update(leased_until=None)
            jobs.filter(wake_at__isnull=False).update(wake_at=now, overdue_since=None)
