"""The `report` command: prints the disruption report."""

import json
import textwrap
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from rebooking.core.commands import DeskCommand
from review.reporting import report
from review.reporting.period import Period
from review.reporting.tables import Table, as_text

_WIDTH = 100


class Command(DeskCommand):
    help = "Prints the disruption report, for a period or for everything on record."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.epilog = report.SELECTS
        parser.add_argument("--from", dest="first", metavar="DAY", help="Like 2027-02-08.")
        parser.add_argument("--to", dest="last", metavar="DAY", help="The last day to include.")
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(self, *, first: str | None, last: str | None, as_json: bool, **options: Any) -> None:
        made = report.build(Period.parse(first, last))
        if as_json:
            self.stdout.write(json.dumps(made.as_json()))
            return
        self.stdout.write(f"Disruption report: {made.period}. Made {as_text(made.made_at)}.")
        self.stdout.write(textwrap.fill(report.SELECTS, _WIDTH))
        for table in (made.summary, *made.tables):
            self.stdout.write("\n".join(("", table.title.upper(), *_lines(table))))
        self.stdout.write(f"  In all: {as_text(made.staff_time)}")


def _lines(table: Table) -> Iterator[str]:
    if not table.rows:
        yield "  None."
        return
    yield textwrap.fill(table.note, _WIDTH)
    rows = [list(table.columns.values()), *([*map(as_text, row)] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if is_number else "<" for is_number in table.are_numbers]
    for row in rows:
        cells = zip(row, sides, widths, strict=True)
        yield "".join(f"  {cell:{side}{width}}" for cell, side, width in cells).rstrip()
