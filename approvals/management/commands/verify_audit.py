"""The `verify_audit` command: check the event log's hash chain, then the money against the log."""

import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from approvals.accounting import audit
from approvals.models import Payout
from rebooking.core import chain, database, triggers
from rebooking.core.commands import DeskCommand


class Command(DeskCommand):
    help = "Checks the event log's hash chain, and every payout against its decision or limit."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--head", help="A head printed earlier, to catch a cut or redone log.")
        parser.add_argument("--json", action="store_true", dest="as_json")

    def prepare(self, **options: Any) -> None:
        # A missing trigger is a finding here, so it must not stop the command.
        database.make_current()

    def handle(self, *, head: str | None, as_json: bool, **options: Any) -> None:
        kept = chain.Head.parse(head) if head is not None else None
        chain.seal()
        with database.snapshot():
            verdict = chain.verify(kept)
            # The money is checked against the log, so skip that if the log is broken.
            problems = [verdict.problem] if verdict.problem else list(audit.problems())
            problems += [
                f"The trigger {name} is missing or changed." for name in triggers.missing()
            ]
            payouts = Payout.objects.count()

        if as_json:
            report = {
                "ok": not problems,
                "events": verdict.head.position,
                "payouts": payouts,
                # No head on failure, so that it cannot replace a good one that was kept.
                "head": None if problems else str(verdict.head),
                "problems": problems,
            }
            self.stdout.write(json.dumps(report))
        elif problems:
            self.stdout.write("\n".join(problems))
        else:
            self.stdout.write(
                f"All is in order. Events: {verdict.head.position:,}. Payouts: {payouts:,}."
            )
            self.stdout.write(f"Keep this head somewhere else:\n{verdict.head}")
        if problems:
            raise CommandError("The audit failed.")
