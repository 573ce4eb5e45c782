"""The `import_bookings` command."""

from rebooking.imports.commands import ImportCommand


class Command(ImportCommand):
    help = "Adds and updates bookings from a file with a row for each passenger on each flight."
    kind = "bookings"
