"""The `scheduler` command, which runs Celery beat."""

from typing import Any

from rebooking.config import processes, production
from rebooking.config.celery import app
from rebooking.core.commands import DeskCommand


class Command(DeskCommand):
    help = "Asks the desk worker for a sweep every second. Running two does no harm."

    def prepare(self, **options: Any) -> None:
        production.require("scheduler")
        processes.require_redis()
        super().prepare(**options)

    def handle(self, **options: Any) -> None:
        app.start(["--quiet", "beat"])

    def finish(self, **options: Any) -> None:
        """Skip sealing the event log: the scheduler writes no events, and its role may not seal."""
