from typing import Any

from rebooking.core import chain
from rebooking.core.commands import DeskCommand
from review.oversight import tallies


class Command(DeskCommand):
    help = "Works out the oversight dashboard's figures again, from the whole event log."

    def handle(self, **options: Any) -> None:
        chain.seal()
        tallies.reset()
        while tallies.READER.behind():
            tallies.READER.catch_up()
        self.stdout.write(f"Tallied {tallies.READER.position():,} events.")
