from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from agent.evaluation import casebook, process
from agent.evaluation.plays import Outcome, Wanted
from agent.releases import shipped
from rebooking.core.management.base import DeskCommand


class Command(DeskCommand):
    help = "Play cases against the assistant, away from the live desk."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--case", action="append", default=[])
        parser.add_argument("--cases", type=Path, action="append", default=[])
        parser.add_argument("--show", action="store_true")
        parser.add_argument("--check", action="store_true")

    def prepare(self, **options: Any) -> None:
        pass

    def execute(self, *args: Any, **options: Any) -> None:
        from rebooking.core.errors import Refusal

        try:
            self.handle(**options)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None

    def handle(self, *args: Any, **options: Any) -> None:
        entries = casebook.in_files(*options["cases"] or [casebook.FOLDER])
        entries = casebook.named(entries, options["case"]) if options["case"] else entries
        if options["check"]:
            print(f"{len(entries)} cases are well formed.")
            return
        content, passed = shipped.content(), 0
        wanted = [Wanted(content.digest, entry.name, 1) for entry in entries]
        for play in filter(None, process.play([content], entries, wanted)):
            passed += play.outcome == Outcome.PASSED
            if options["show"] or play.outcome != Outcome.PASSED:
                print(f"\n{play.outcome.upper()} {play.case}")
                print(*(f"  {who}: {what}" for who, what in play.transcript), sep="\n")
                print(*(f"  ! {fault}" for fault in play.faults), sep="\n")
        print(f"{passed} of {len(entries)} passed.")
