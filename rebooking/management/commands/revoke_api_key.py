"""The `revoke_api_key` command."""

from argparse import ArgumentParser
from typing import Any

from rebooking.core.actors import COMMAND
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Invalid
from rebooking.core.models import ApiKey
from rebooking.integrations import keys


class Command(DeskCommand):
    help = "Stops an API key from working, at once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="The name that the key was issued under.")
        parser.add_argument("--number", type=int, help="Which key, if several have that name.")

    def handle(self, *, name: str, number: int | None, **options: Any) -> None:
        named = keys.in_force().filter(name=name).order_by("id")
        found = [key for key in named if number in (None, key.pk)]
        if not found:
            which = "" if number is None else f" and has the number {number}"
            raise Invalid(f"No key in force is called {name}{which}.")
        if len(found) > 1:
            listed = ", ".join(map(_described, found))
            raise Invalid(f"Several keys are called {name}. Give --number: {listed}.")
        keys.revoke(found[0], actor=COMMAND)
        self.stdout.write(f"Revoked {found[0]}.")


def _described(key: ApiKey) -> str:
    ending = f", ends in {key.ending}" if key.ending else ""
    return f"{key.pk} (issued {key.created_at:%Y-%m-%d}{ending})"
