"""The `legal_holds` command: places, lifts and lists legal holds."""

from argparse import ArgumentParser
from typing import Any

from rebooking.core.actors import COMMAND
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import NotFound
from rebooking.models.privacy import LegalHold
from rebooking.privacy import customers, legal_holds


class Command(DeskCommand):
    help = "Places, lifts or lists legal holds. Nothing of a booking under one is erased."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action")
        parser.set_defaults(action="list")
        actions.add_parser("list", help="Each standing hold's number, booking and reason.")
        place = actions.add_parser("place", help="Keeps each of a customer's bookings.")
        lift = actions.add_parser("lift", help="At once, with no veto window.")
        place.add_argument("who", help="An e-mail address or a booking reference.")
        lift.add_argument("number", type=int, help="As `list` shows it.")
        for action in (place, lift):
            action.add_argument("--reason", required=True)

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "list":
            for standing in LegalHold.standing().select_related("booking"):
                self.stdout.write(f"{standing.pk}\t{standing.booking}\t{standing.reason}")
        elif action == "place":
            for booking in customers.bookings_of_one(options["who"]):
                placed = legal_holds.place(booking, reason=options["reason"], actor=COMMAND)
                self.stdout.write(f"{placed} stands on {booking}.")
        elif hold := LegalHold.objects.filter(pk=options["number"]).first():
            legal_holds.lift(hold, reason=options["reason"], actor=COMMAND)
            self.stdout.write(f"{hold}, on {hold.booking}, is lifted.")
        else:
            raise NotFound(f"There is no legal hold {options['number']}.")
