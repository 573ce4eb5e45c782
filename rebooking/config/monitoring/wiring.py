from typing import Any

from celery import signals

from rebooking.config.monitoring import heartbeat, logs, meters
from rebooking.core import work


def connect() -> None:
    """Called once, when the app is ready."""
    logs.catch_strays()
    signals.setup_logging.connect(_leave_logging_alone)
    signals.worker_init.connect(heartbeat.watch_worker)
    signals.beat_init.connect(heartbeat.watch_scheduler)
    work.register_chores(meters.READER.catch_up)


def _leave_logging_alone(**_: Any) -> None:
    """Unless something listens for this, Celery adds handlers that print what ours leave out."""
