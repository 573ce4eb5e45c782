from rebooking.imports.commands import ExportCommand


class Command(ExportCommand):
    help = "Print the bookings as CSV, in the layout that import_bookings reads."
    kind = "bookings"
