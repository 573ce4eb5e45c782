"""The `worker` command."""

import sys
from argparse import ArgumentParser
from typing import Any

from rebooking.config import processes, production
from rebooking.config.celery import AGENT_QUEUE, DESK_QUEUE
from rebooking.config.processes import sync_releases
from rebooking.core import database
from rebooking.core.commands import DeskCommand


class Command(DeskCommand):
    help = "Runs a Celery worker: `agent` for the assistant, `desk` for deadlines and payouts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("queue", choices=[AGENT_QUEUE, DESK_QUEUE])
        parser.add_argument("--threads", type=int)

    def prepare(self, **options: Any) -> None:
        production.require(options["queue"])
        processes.require_redis()
        if options["queue"] == AGENT_QUEUE:
            database.connect()
            processes.require_agent_privileges()
        super().prepare(**options)

    def handle(self, *, queue: str, threads: int | None, **options: Any) -> None:
        if queue == AGENT_QUEUE:
            for warning in processes.surplus_agent_privileges():
                print(warning, file=sys.stderr, flush=True)
            processes.check_model()
            processes.prepare_assistant()
        sync_releases(may_be_read_only=queue == AGENT_QUEUE)
        if queue == AGENT_QUEUE:
            processes.warm_up_assistant()
        processes.run_worker(queue, threads)

    def finish(self, **options: Any) -> None:
        """Leave sealing the event log to the next sweep, since the agent's role may not do it."""
