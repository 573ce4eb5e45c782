"""The `export_bookings` command."""

from rebooking.imports.commands import ExportCommand


class Command(ExportCommand):
    help = "Prints the bookings as CSV, in the layout that import_bookings reads."
    kind = "bookings"
