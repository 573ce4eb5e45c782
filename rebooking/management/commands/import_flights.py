"""The `import_flights` command."""

from argparse import ArgumentParser

from rebooking.imports.commands import ImportCommand


class Command(ImportCommand):
    help = "Adds and updates flights from a file in the desk's layout, or of BTS On-Time data."
    kind = "flights"

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--seats", metavar="N", help="Free seats, where the file gives none.")
        parser.add_argument("--first-day", metavar="DAY", help="Leave out flights before this day.")
        parser.add_argument("--last-day", metavar="DAY", help="Leave out flights after this day.")
        parser.add_argument("--carrier", metavar="CODES", help="Take only these, such as B6,AA.")
        parser.add_argument(
            "--move-to",
            metavar="DAY",
            help="Move every date so that the first is this one: 2027-02-08, today or tomorrow.",
        )
        parser.add_argument(
            "--skip-bad-rows", action="store_true", help="List bad rows, and import the rest."
        )
