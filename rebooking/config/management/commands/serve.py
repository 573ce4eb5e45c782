from argparse import ArgumentParser
from typing import Any

from rebooking.config import processes
from rebooking.config.starting import notice_changes
from rebooking.core.management.base import DeskCommand


class Command(DeskCommand):
    help = "Runs the web server, a worker and the scheduler in one process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--host", default=processes.LOOPBACK, help="To serve beyond loopback, set DESK_URL too."
        )

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        processes.require_for_stripe("STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET")
        listener = processes.listen(host, port)
        processes.check_model()  # Or a mistyped name would become release 1.
        notice_changes()
        processes.serve_everything(listener)
