"""The `demo` command."""

from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from rebooking.config import processes
from rebooking.config.processes import sync_releases
from rebooking.core import database
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Refusal
from rebooking.demo import other_languages, seed


class Command(DeskCommand):
    help = "Loads the February 2013 New York blizzard and serves it, on loopback only."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--fresh", action="store_true", help="Forget what visitors have done.")

    def prepare(self, **options: Any) -> None:
        # It wipes its database, so it must never be aimed at a real one.
        if settings.SETTINGS_MODULE != "rebooking.config.settings.demo":
            raise Refusal("Start the demo with `rebooking-desk demo`, which gives it its own data.")

    def handle(self, *, port: int, fresh: bool, **options: Any) -> None:
        with database.sole_use():
            listener = processes.listen(processes.LOOPBACK, port)
            settings.DESK_LINKS_TO = f"http://{processes.LOOPBACK}:{listener.getsockname()[1]}"
            if fresh or not seed.is_current():
                seed.rebuild()
            database.make_ready()
            processes.check_model()
            sync_releases(follow=True)
            other_languages.write_in_later()
            self.stderr.write("The demo is ready. Ctrl-C stops it. Open:", style_func=str)
            processes.serve_everything(listener, path="/demo/")
