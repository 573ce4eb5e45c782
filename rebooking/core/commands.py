"""The base class of the desk's management commands."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError

from rebooking.core import chain, database
from rebooking.core.errors import Refusal


class DeskCommand(BaseCommand):
    """A command that needs an up-to-date database, and prints a Refusal without a traceback."""

    requires_system_checks = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            self.prepare(**options)
            output = super().execute(*args, **options)
            self.finish(**options)
            return output
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
        except database.FAULTS as fault:
            raise CommandError(f"The database failed part-way. Try again. {fault}") from None

    def prepare(self, **options: Any) -> None:
        """Run before `handle`."""
        database.make_ready()

    def finish(self, **options: Any) -> None:
        """Seal the command's events, since no scheduler may be running to do it."""
        chain.seal()
