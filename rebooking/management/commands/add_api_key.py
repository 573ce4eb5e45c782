"""The `add_api_key` command."""

from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from rebooking.core.actors import COMMAND
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.commands import DeskCommand
from rebooking.core.models import Scope
from rebooking.integrations import keys


class Command(DeskCommand):
    help = "Makes an API key and prints it, once, as the last line."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="Who holds the key. The event log shows this name.")
        parser.add_argument(
            "--scope", required=True, action="extend", nargs="+", choices=Scope.values
        )

    def handle(self, *, name: str, scope: list[str], **options: Any) -> None:
        with transaction.atomic():
            secret = keys.issue(name, map(Scope, scope), actor=COMMAND)
            raise_alert(Topic.LOOSENED_BY_COMMAND, f"New API key: {name} ({', '.join(scope)})")
        self.stderr.write("Keep this key now. It is not shown again.", style_func=str)
        self.stdout.write(secret)
