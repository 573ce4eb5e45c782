from argparse import ArgumentParser
from typing import Any

from rebooking.config import processes
from rebooking.config.celery import AGENT_QUEUE, DESK_QUEUE, app
from rebooking.config.starting import notice_changes
from rebooking.core.management.base import DeskCommand


class Command(DeskCommand):
    help = "Runs a Celery worker: `agent` for the assistant, `desk` for deadlines and payouts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("queue", choices=[AGENT_QUEUE, DESK_QUEUE])
        parser.add_argument("--threads", type=int, default=4)

    def handle(self, *, queue: str, threads: int, **options: Any) -> None:
        if queue == DESK_QUEUE:
            processes.require_for_stripe("STRIPE_SECRET_KEY")
        processes.require_redis()
        if queue == AGENT_QUEUE:
            processes.prepare_assistant()
        notice_changes(may_be_read_only=queue == AGENT_QUEUE)
        app.worker_main(
            [
                *("--quiet", "worker", "--pool=threads", f"--concurrency={threads}"),
                *(f"--queues={queue}", f"--hostname={queue}@%h"),
                *("--without-gossip", "--without-heartbeat", "--without-mingle"),
            ]
        )
