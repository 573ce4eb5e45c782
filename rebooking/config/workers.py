"""Celery's workers and scheduler, as processes of their own or as threads of `serve`."""

import logging
from typing import Any

from celery import beat
from celery.worker import WorkController
from django.db import connection

from agent import capacity
from rebooking.config.celery import AGENT_QUEUE, DESK_QUEUE, app, configured
from rebooking.core import database
from rebooking.integrations.webhooks.endpoints import MOST_ENDPOINTS

logger = logging.getLogger(__name__)

THREADS = {AGENT_QUEUE: 128, DESK_QUEUE: 8}
"""Nearly all of an agent worker's are waiting for the model, which costs next to nothing."""
EMBEDDED_THREADS = {AGENT_QUEUE: 16, DESK_QUEUE: 4}

_SPARE_CONNECTIONS = 2
_SECONDS_FOR_A_CONNECTION = 10


class Scheduler(beat.Scheduler):
    """It keeps no schedule file, because deadlines are columns."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        """While Redis is down, log a line each second where Celery would log pages."""
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except beat.SchedulingError as error:
            logger.warning("%s", error)


def run(queue: str, threads: int | None) -> None:
    threads = threads or THREADS[queue]
    # Each webhook endpoint has a thread of its own while it is busy.
    share_connections(capacity.AT_WORK if queue == AGENT_QUEUE else threads + MOST_ENDPOINTS)
    if queue == AGENT_QUEUE:
        _let_go_if_frozen()
    app.worker_main(
        [
            *("--quiet", "worker", "--pool=threads", f"--concurrency={threads}"),
            *(f"--queues={queue}", f"--hostname={queue}@%h"),
            *("--without-gossip", "--without-heartbeat", "--without-mingle"),
        ]
    )


def embedded_worker(queue: str) -> WorkController:
    """One for each queue, so that no deadline waits for a model. Celery keeps queues by app."""
    app.loader.init_worker()  # It imports every task, which must come before any worker lists them.
    own = app if queue == DESK_QUEUE else configured(queue)
    return WorkController(
        own,
        pool_cls="threads",
        concurrency=EMBEDDED_THREADS[queue],
        queues=[queue],
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )


def embedded_scheduler() -> beat.Service:
    # A Service ignores the app's choice, and its own writes files into the current folder.
    return beat.Service(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler)


def share_connections(users: int) -> None:
    """Celery closes a thread's connection after each task. With a pool, that only returns it."""
    if database.is_embedded():
        return
    connection.close()
    connection.settings_dict["CONN_MAX_AGE"] = 0
    connection.settings_dict["OPTIONS"]["pool"] = {
        "min_size": 1,
        "max_size": users + _SPARE_CONNECTIONS,
        "timeout": _SECONDS_FOR_A_CONNECTION,
        # It waits twice as long after each failure, so this bounds the wait once it could connect.
        "reconnect_timeout": _SECONDS_FOR_A_CONNECTION,
    }


def _let_go_if_frozen() -> None:
    """A turn's transactions last milliseconds. A hung worker's must not hold its locks for ever."""
    options = connection.settings_dict["OPTIONS"]
    limit = "-c idle_in_transaction_session_timeout=20s"
    options["options"] = f"{options.get('options', '')} {limit}".strip()
