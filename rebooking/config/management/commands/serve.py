"""The `serve` command."""

from argparse import ArgumentParser
from typing import Any

from rebooking.config import processes, production
from rebooking.config.processes import sync_releases
from rebooking.core.commands import DeskCommand


class Command(DeskCommand):
    help = "Runs the web server, a worker and the scheduler in one process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--host", default=processes.LOOPBACK, help="To serve beyond loopback, set DESK_URL too."
        )

    def prepare(self, **options: Any) -> None:
        self.check_settings(options["host"])
        super().prepare(**options)

    def check_settings(self, host: str) -> None:
        production.require("web", "desk", listening_on=host)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        listener = processes.listen(host, port)
        processes.check_model()  # Or a mistyped name would become release 1.
        sync_releases()
        processes.serve_everything(listener)
