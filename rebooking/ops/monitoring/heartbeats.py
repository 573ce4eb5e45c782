"""Heartbeats of the workers and the scheduler, for readiness, the health page and liveness probes.

A worker beats by finishing any task. So one with a long queue is not taken for dead, and one that
runs but no longer consumes is. The scheduler makes sure that both always have a task. The same
Celery signal handlers name the current task in the log.
"""

import logging
import math
import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from celery import Task, current_app, signals
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections, models
from django.utils import timezone
from kombu.exceptions import OperationalError as BrokerError

from agent.models import Pulse
from rebooking.ops.monitoring import logs

TASK = "agent.pulse"
MAX_SILENCE = timedelta(minutes=1)

logger = logging.getLogger(__name__)

EVERY_SECONDS = 5
_SWEEP = "core.sweep"
_ROUTINE = (_SWEEP, "core.chores", TASK)


class Process(models.TextChoices):
    """A process that has a heartbeat. A worker's value is the name of its queue."""

    SCHEDULER = "scheduler", "The scheduler"
    DESK = "desk", "The desk worker"
    AGENT = "agent", "The agent worker"

    @property
    def command(self) -> str:
        return "scheduler" if self is Process.SCHEDULER else f"worker {self}"


def record(process: Process) -> None:
    """Store a heartbeat."""
    Pulse.objects.bulk_create(
        [Pulse(queue=process, at=timezone.now())],
        update_conflicts=True,
        unique_fields=["queue"],
        update_fields=["at"],
    )


def last_heard() -> dict[str, datetime]:
    """Return each process's latest heartbeat."""
    return dict(Pulse.objects.values_list("queue", "at"))


def silent(heard: dict[str, datetime]) -> list[Process]:
    """List the processes that have had no heartbeat for `MAX_SILENCE`."""
    lately = timezone.now() - MAX_SILENCE
    return [process for process in Process if process not in heard or heard[process] < lately]


def stalled(heard: dict[str, datetime]) -> list[Process]:
    """List the silent processes that are to blame.

    If the scheduler is silent it alone is listed, since a sound worker then has no task to finish.
    """
    found = silent(heard)
    return [Process.SCHEDULER] if Process.SCHEDULER in found else found


# Celery's signal handlers


_last_beats: dict[Process, float] = {}


def watch_worker(**_: Any) -> None:
    """Connect the task signals when a worker starts."""
    signals.task_prerun.connect(task_began)
    signals.task_success.connect(task_succeeded)
    signals.task_postrun.connect(task_ended)


def watch_scheduler(**_: Any) -> None:
    """Connect the publishing signal when the scheduler starts."""
    signals.after_task_publish.connect(sweep_sent, sender=_SWEEP)
    if not settings.REDIS_URL:  # All three have just started, as threads of this process.
        for process in Process:
            _beat(process)


def task_began(task: "Task[Any, Any]", args: tuple[object, ...], **_: Any) -> None:
    """Put the task's name and ids in the log's context."""
    ids = [arg for arg in args if isinstance(arg, int)]
    logs.context.set({"task": task.name, "ids": ids})


def task_succeeded(sender: "Task[Any, Any]", runtime: float = 0, **_: Any) -> None:
    """Log the task's time, and record its worker's heartbeat."""
    level = logging.DEBUG if sender.name in _ROUTINE else logging.INFO
    logger.log(level, "Finished in %d ms.", runtime * 1000)
    queue = (sender.request.delivery_info or {}).get("routing_key")
    if queue in Process.values:
        _beat(Process(queue))


def task_ended(**_: Any) -> None:
    logs.context.set(None)


def sweep_sent(**_: Any) -> None:
    """Record the scheduler's heartbeat, and send the agent's queue a task to finish."""
    if _beat(Process.SCHEDULER):
        close_old_connections()  # No request or task ends here to drop a broken connection.
        with suppress(BrokerError):  # The next sweep will say so.
            expires = MAX_SILENCE.total_seconds()
            current_app.send_task(TASK, expires=expires, retry=False)


def _beat(process: Process) -> bool:
    """Touch the heartbeat file and store a heartbeat, or return False if the last was too recent.

    The file comes first, so that a database outage does not fail liveness: no restart would fix it.
    """
    now = time.monotonic()
    if now - _last_beats.get(process, -math.inf) < EVERY_SECONDS:
        return False
    _last_beats[process] = now
    try:
        if settings.DESK_HEARTBEAT_FILE:
            Path(settings.DESK_HEARTBEAT_FILE).touch()
    except OSError as error:
        logger.warning("DESK_HEARTBEAT_FILE cannot be written: %s", error)
    try:
        record(process)
    except DatabaseError as error:
        logger.warning("No heartbeat could be stored: %s", error.__cause__ or error)
    return True
