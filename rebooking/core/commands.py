from typing import Any

from django.core.management.base import BaseCommand, CommandError

from rebooking.core import chain, database
from rebooking.core.errors import Refusal


class DeskCommand(BaseCommand):
    """A command that needs a database which is up to date, and that reports refusals plainly."""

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
        database.make_ready()

    def finish(self, **options: Any) -> None:
        chain.seal()  # There may be no sweeper running to do it.
