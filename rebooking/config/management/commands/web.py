"""The `web` command."""

from typing import Any

from rebooking.config import processes, production
from rebooking.config.management.commands import serve


class Command(serve.Command):
    help = "Runs the web server alone. Needs PostgreSQL, Redis, both workers and the scheduler."

    def check_settings(self, host: str) -> None:
        production.require("web", listening_on=host)
        processes.require_redis()

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        listener = processes.listen(host, port)
        processes.prepare_assistant()
        processes.serve_pages(listener)
