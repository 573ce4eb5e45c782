"""The `readiness` command."""

import json
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from rebooking.core import database
from rebooking.core.commands import DeskCommand
from rebooking.ops.readiness import runs
from rebooking.ops.readiness.checks import Check, Result


class Command(DeskCommand):
    help = "Runs the checks that say whether this installation may go live. It pays nobody."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", dest="as_json")

    def prepare(self, **options: Any) -> None:
        database.make_current()  # Lost triggers are a finding here, not a reason to stop.

    def handle(self, *, as_json: bool, **options: Any) -> None:
        run = runs.run_now(announce=self.announce)
        results = list(map(Result.from_stored, run.results))
        if as_json:
            found = list(map(asdict, results))
            report = {"ok": run.is_ready, "release": run.release_id, "checks": found}
            self.stdout.write(json.dumps(report))
        else:
            for result in results:
                self.stdout.write("\n      ".join(_lines(result)))
            self.stdout.write(f"\n{run}.")
        if not run.is_ready:
            raise CommandError("This installation is not ready to go live.")

    def announce(self, check: Check) -> None:
        self.stderr.write(f"Checking: {check.name}", style_func=str)


def _lines(result: Result) -> Iterator[str]:
    yield f"{'ok' if result.ok else 'FAIL':<6}{result.title}"
    link = result.link and settings.DESK_LINKS_TO + result.link
    yield from filter(None, (result.found, result.remedy, link, result.command))
