"""The `export_flights` command."""

from rebooking.imports.commands import ExportCommand


class Command(ExportCommand):
    help = "Prints the flights as CSV, in the layout that import_flights reads."
    kind = "flights"
