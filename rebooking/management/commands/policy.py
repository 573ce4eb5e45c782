"""The `policy` command."""

from argparse import ArgumentParser
from difflib import get_close_matches
from typing import Any

from django.db import transaction

from rebooking.core import policy_changes
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Invalid
from rebooking.core.policy import EMERGENCY_STOPS, SETTINGS
from rebooking.core.policy_currency import AIRLINE_CURRENCY


class Command(DeskCommand):
    help = "Shows policy, or sets it at once: policy hold_time=30m kill_switch=on"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("assignments", nargs="*", metavar="NAME=VALUE")

    @transaction.atomic
    def handle(self, *, assignments: list[str], **options: Any) -> None:
        # Set emergency stops last. Holding their lock while lengthening a countdown would deadlock
        # with a periodic job that has locked that countdown and is about to read the kill switch.
        # Set the currency first, since it says what the sums beside it mean.
        order = {AIRLINE_CURRENCY.name: -1} | {stop.name: 1 for stop in EMERGENCY_STOPS}
        in_order = sorted(assignments, key=lambda text: order.get(text.partition("=")[0], 0))
        names = {assignment: self.carry_out(assignment) for assignment in in_order}
        for name in [names[assignment] for assignment in assignments] or SETTINGS:
            self.stdout.write(f"{name}={SETTINGS[name].write(SETTINGS[name].stored())}")

    def carry_out(self, assignment: str) -> str:
        name, equals, value = assignment.partition("=")
        if name not in SETTINGS:
            near = "".join(
                f" Did you mean {match}?" for match in get_close_matches(name, SETTINGS, 1)
            )
            raise Invalid(f"There is no setting “{name}”.{near} `policy` alone lists them.")
        if equals:
            try:
                policy_changes.set_by_command(SETTINGS[name], value)
            except Invalid as error:
                raise Invalid(f"{name}: {error} Nothing was changed.") from None
            if warning := SETTINGS[name].warning(SETTINGS[name].stored()):
                self.stderr.write(f"Warning: {warning}", style_func=str)
        return name
