"""Disables Django's `changepassword`, which would reset an approver's password with no event."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError


class Command(BaseCommand):
    help = "Not available: use add_staff, which logs the reset."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username", nargs="?")

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError("Use `add_staff NAME --role ROLE`, which logs the reset.")
