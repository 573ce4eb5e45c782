"""The `export_cases` command."""

from typing import Any

from agent.evaluation import suite
from rebooking.core.commands import DeskCommand


class Command(DeskCommand):
    help = "Prints the cases that leads have made from reviews, as YAML."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(suite.exported())
