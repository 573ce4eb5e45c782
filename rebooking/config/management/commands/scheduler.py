from typing import Any

from rebooking.config import processes
from rebooking.config.celery import app
from rebooking.core.management.base import DeskCommand


class Command(DeskCommand):
    help = "Asks the desk worker for a sweep every second. Running two does no harm."

    def handle(self, **options: Any) -> None:
        processes.require_redis()
        app.start(["--quiet", "beat"])
