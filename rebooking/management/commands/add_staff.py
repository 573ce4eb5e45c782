"""The `add_staff` command."""

import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from rebooking.accounts.roster import appoint_by_command
from rebooking.core.approvers import DEFAULT_APPROVER_LIMIT
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Invalid
from rebooking.core.models import Role, Staff
from rebooking.core.money import Money


class Command(DeskCommand):
    help = (
        "Adds a member of staff, or gives one another role or a new password. The password comes "
        "from standard input when that is not a terminal. An empty one keeps the present password, "
        "and any other unlinks them from single sign-on."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="The user name to sign in with.")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--email", default="", help="Where their digests of alerts go.")
        parser.add_argument(
            "--limit",
            help="The largest booking total, in dollars, that an approver may decide "
            f"(default {DEFAULT_APPROVER_LIMIT}, or the one that they are waiting for).",
        )

    def handle(
        self, *, name: str, role: str, limit: str | None, email: str, **options: Any
    ) -> None:
        cleaned_limit = None if limit is None else Money.parse(limit)
        password = self.read_password()
        if not password and not Staff.called(name):
            raise Invalid("A new member of staff needs a password.")
        appointment = appoint_by_command(
            name, Role(role), password=password or None, limit=cleaned_limit, email=email
        )
        self.stdout.write(f"Added {appointment}.")

    def read_password(self) -> str:
        if not sys.stdin.isatty():
            return sys.stdin.readline().rstrip("\r\n")
        password = getpass("Password: ")
        if password != getpass("Password again: "):
            raise Invalid("The two passwords differ.")
        return password
