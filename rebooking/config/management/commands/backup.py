"""The `backup` command."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.db import connection

from rebooking.core import database
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Refusal
from rebooking.ops import backups


class Command(DeskCommand):
    help = "Writes the whole database, as it is at one moment, to a new file. The desk may be up."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def prepare(self, **options: Any) -> None:
        """Connect without migrating, so that a backup can be taken just before an upgrade."""
        database.connect()
        if not connection.introspection.table_names():
            raise Refusal("There is no desk here to back up. Check DATABASE_URL or DESK_HOME.")

    def handle(self, *, file: Path, **options: Any) -> None:
        backups.make(file)
        self.stdout.write(f"Wrote {file}, {file.stat().st_size:,} bytes. The keys are not in it.")
