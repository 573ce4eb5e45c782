"""Proof of life, for readiness and the health page alike.

A worker proves it by finishing any task, so one with a long queue is not taken for dead, and one
that runs but no longer consumes is. The scheduler sees to it that both always have a task.
"""

# MERGED: What workers and the scheduler do as tasks go by: name them in the log, and prove life.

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
    """A worker goes by the name of its queue."""

    SCHEDULER = "scheduler", "The scheduler"
    DESK = "desk", "The desk worker"
    AGENT = "agent", "The agent worker"

    @property
    def command(self) -> str:
        return "scheduler" if self is Process.SCHEDULER else f"worker {self}"


def record(process: Process) -> None:
    Pulse.objects.bulk_create(
        [Pulse(queue=process, at=timezone.now())],
        update_conflicts=True,
        unique_fields=["queue"],
        update_fields=["at"],
    )


def last_heard() -> dict[str, datetime]:
    return dict(Pulse.objects.values_list("queue", "at"))


def silent(heard: dict[str, datetime]) -> list[Process]:
    lately = timezone.now() - MAX_SILENCE
    return [each for each in Process if each not in heard or heard[each] < lately]


def stalled(heard: dict[str, datetime]) -> list[Process]:
    """Without the scheduler a sound worker has nothing to finish, so its silence says nothing."""
    found = silent(heard)
    return [Process.SCHEDULER] if Process.SCHEDULER in found else found


_last_beats: dict[Process, float] = {}


def watch_worker(**_: Any) -> None:
    signals.task_prerun.connect(task_began)
    signals.task_success.connect(task_succeeded)
    signals.task_postrun.connect(task_ended)


def watch_scheduler(**_: Any) -> None:
    signals.after_task_publish.connect(sweep_sent, sender=_SWEEP)
    if not settings.REDIS_URL:  # All three have just started, as threads of this process.
        for process in Process:
            _beat(process)


def task_began(task: "Task[Any, Any]", args: tuple[object, ...], **_: Any) -> None:
    ids = [each for each in args if isinstance(each, int)]
    logs.context.set({"task": task.name, "ids": ids})


def task_succeeded(sender: "Task[Any, Any]", runtime: float = 0, **_: Any) -> None:
    level = logging.DEBUG if sender.name in _ROUTINE else logging.INFO
    logger.log(level, "Finished in %d ms.", runtime * 1000)
    queue = (sender.request.delivery_info or {}).get("routing_key")
    if queue in Process.values:
        _beat(Process(queue))


def task_ended(**_: Any) -> None:
    logs.context.set(None)


def sweep_sent(**_: Any) -> None:
    if _beat(Process.SCHEDULER):
        close_old_connections()  # No request or task ends here to drop a broken connection.
        with suppress(BrokerError):  # The next sweep will say so.
            expires = MAX_SILENCE.total_seconds()
            current_app.send_task(TASK, expires=expires, retry=False)


def _beat(process: Process) -> bool:
    """False if the last was too recent. The file comes first: no restart would mend a database."""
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
        logger.warning("No pulse could be stored: %s", error.__cause__ or error)
    return True
