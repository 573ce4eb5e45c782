"""The `erase` command: erases a customer's personal data on request."""

from argparse import ArgumentParser
from typing import Any

from rebooking.core.actors import COMMAND
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Invalid, NotFound
from rebooking.models import Booking
from rebooking.privacy import customers, erasure


class Command(DeskCommand):
    help = "Erases a customer on request. What must wait is finished later by the running desk."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("who", nargs="*", help="E-mail addresses or booking references.")
        parser.add_argument("--dry-run", action="store_true", help="Say what would go and stay.")
        parser.add_argument(
            "--list",
            action="store_true",
            dest="listing",
            help="Print the reference of each booking whose erasure was ever requested.",
        )

    def handle(self, *, who: list[str], dry_run: bool, listing: bool, **options: Any) -> None:
        if listing == bool(who):
            raise Invalid("Give e-mail addresses or booking references, or else --list.")
        if listing:
            asked = Booking.objects.filter(erasure_requests__isnull=False).order_by("locator")
            for booking in asked.distinct():
                self.stdout.write(customers.exact_name(booking))
            return
        # Carry on past unknown customers: the list may be newer than a restored database.
        unknown = []
        for customer in who:
            try:
                bookings = customers.bookings_of_one(customer)
            except (NotFound, Invalid) as refusal:
                unknown.append(str(refusal))
                continue
            for booking in bookings:
                if dry_run:
                    self._describe(customers.Preview.of(booking))
                else:
                    outcome = erasure.request_erasure(booking, actor=COMMAND).outcome
                    self.stdout.write(f"{booking}: {outcome}")
        if unknown:
            raise NotFound("\n".join(unknown))

    def _describe(self, preview: customers.Preview) -> None:
        lines = [
            f"{preview.booking}: nothing has been erased.",
            *(f"  Waits: {why}" for why in preview.waits),
            *(f"  Goes: {line.label} ({line.count:,})" for line in preview.goes),
            *(f"  Stays: {line.label} ({line.count:,}). {line.why}" for line in preview.stays),
        ]
        self.stdout.write("\n".join(lines))
