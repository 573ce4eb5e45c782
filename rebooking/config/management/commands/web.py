from typing import Any

from rebooking.config import processes
from rebooking.config.management.commands import serve


class Command(serve.Command):
    help = "Runs the web server alone. Needs PostgreSQL, Redis, both workers and the scheduler."

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        processes.require_for_stripe("STRIPE_WEBHOOK_SECRET")
        processes.require_redis()
        processes.serve_pages(processes.listen(host, port))
