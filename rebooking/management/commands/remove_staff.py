"""The `remove_staff` command."""

from argparse import ArgumentParser
from typing import Any

from rebooking.accounts.roster import dismiss_by_command
from rebooking.core.commands import DeskCommand
from rebooking.core.models import Role


class Command(DeskCommand):
    help = "Takes a role from someone or, with no --role, all access. Their history stays."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=Role.values)

    def handle(self, *, name: str, role: str | None, **options: Any) -> None:
        staff = dismiss_by_command(name, Role(role) if role else None)
        self.stdout.write(
            f"{staff} is no longer {Role(role).label if role else 'able to sign in'}."
        )
