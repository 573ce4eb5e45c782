"""What workers and the scheduler do as tasks go by: name them in the log, and prove life."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from celery import Task, current_app, signals
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections
from kombu.exceptions import OperationalError as BrokerError

from rebooking.ops.monitoring import logs, pulses
from rebooking.ops.monitoring.pulses import Process

logger = logging.getLogger(__name__)

EVERY_SECONDS = 5
_SWEEP = "core.sweep"
_ROUTINE = (_SWEEP, "core.chores", pulses.TASK)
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
            expires = pulses.LONGEST_SILENCE.total_seconds()
            current_app.send_task(pulses.TASK, expires=expires, retry=False)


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
        pulses.note(process)
    except DatabaseError as error:
        logger.warning("No pulse could be stored: %s", error.__cause__ or error)
    return True
