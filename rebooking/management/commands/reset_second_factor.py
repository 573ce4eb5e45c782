"""The `reset_second_factor` command."""

from argparse import ArgumentParser
from typing import Any

from rebooking.accounts.roster import reset_factor_by_command
from rebooking.core.commands import DeskCommand


class Command(DeskCommand):
    help = "Removes someone's second factor and recovery codes, and signs them out."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **options: Any) -> None:
        self.stdout.write(f"{reset_factor_by_command(name)} can set up a new second factor.")
