"""The `restore` command."""

from argparse import ArgumentParser
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from approvals import discrepancies
from rebooking.core import database, events, policy_changes, triggers, veto
from rebooking.core.actors import COMMAND
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import Event, Invitation, PolicyValue
from rebooking.core.policy import PAYOUTS_PAUSED
from rebooking.ops import backups
from rebooking.privacy import erasure

TIME_TO_PLACE_HOLDS_AGAIN = timedelta(days=7)


class Command(DeskCommand):
    help = "Loads a backup into an empty database, pauses payouts, and checks the audit trail."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, nargs="?")
        parser.add_argument(
            "--already-loaded",
            action="store_true",
            help="Take only the steps after loading, for a database restored by other means.",
        )

    def prepare(self, **options: Any) -> None:
        database.connect()

    def handle(self, *, file: Path | None, already_loaded: bool, **options: Any) -> None:
        if already_loaded == bool(file):
            raise Invalid("Give a backup file, or else --already-loaded.")
        with database.sole_use() if database.is_embedded() else nullcontext():
            if file:
                backups.load(file)
            elif Event._meta.db_table not in connection.introspection.table_names():
                raise Refusal("This database holds no desk. Load the backup first.")
            if triggers.migrations_pending():
                call_command("migrate", verbosity=0)
            _stop_what_cannot_be_undone()
            call_command("migrate", verbosity=0)  # For the triggers and the grants.
            doubted = discrepancies.hold_unpaid_after_restore()
            for countdown in list(veto.running()):  # Any of them may have been vetoed since.
                veto.start_again(countdown, actor=COMMAND)
        self.stdout.write(
            f"Restored, with payouts paused. Requests that may have been paid since: {doubted:,}.\n"
            "Reconcile before resuming payouts, and enter later erasures and legal holds again."
        )
        call_command("verify_audit", stdout=self.stdout)


@transaction.atomic
def _stop_what_cannot_be_undone() -> None:
    """Pause payouts and erasure, and end sessions and invitations, which may all be out of date."""
    policy_changes.set_by_command(PAYOUTS_PAUSED, "on")
    erasure.postpone(timezone.now() + TIME_TO_PLACE_HOLDS_AGAIN)
    Session.objects.all().delete()  # Some will have been ended since.
    Invitation.objects.update(expires_at=timezone.now())  # And some of these used.
    events.record("desk.restored", PolicyValue(name=PAYOUTS_PAUSED.name), actor=COMMAND)
    raise_alert(
        Topic.KILL_SWITCH,
        "The desk was restored from a backup, and does not know what it paid after that. "
        "Reconcile before resuming payouts.",
    )
