"""The form in which a report holds its figures, and how a figure is written for each reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from rebooking.core import times

Cell = str | int | Decimal | date | datetime | timedelta | None
"""A `Decimal` is an amount of money, in the currency that its row names."""


@dataclass(frozen=True)
class Table:
    """One table of a report: a section of the page, a sheet of the workbook and a list in JSON."""

    key: str
    title: str
    """It also names the sheet, so it has at most 31 characters."""
    note: str
    columns: dict[str, str]
    """Each column's heading, by its name in JSON."""
    rows: Sequence[Sequence[Cell]]

    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    @property
    def are_numbers(self) -> list[bool]:
        """For each column, whether it is aligned as figures are."""
        return [
            any(isinstance(row[at], int | Decimal | timedelta) for row in self.rows)
            for at in range(len(self.columns))
        ]


def as_text(cell: Cell) -> str:
    if isinstance(cell, int | Decimal):
        return f"{cell:,}"
    if isinstance(cell, timedelta):
        hours, minutes = divmod(int(cell.total_seconds()) // 60, 60)
        return f"{hours:,} h {minutes} min" if hours >= 24 else str(times.roughly(cell))
    if isinstance(cell, datetime):
        at = timezone.localtime(cell)
        return f"{times.day_and_year(at)}, {times.clock(at)} {at.tzname()}"
    if isinstance(cell, date):
        return str(times.day_and_year(cell))
    return "–" if cell is None else cell


def as_json(cell: Cell) -> str | int | None:
    """Write money as a string, as the API does, and a length of time in seconds."""
    if isinstance(cell, timedelta):
        return round(cell.total_seconds())
    if isinstance(cell, datetime):
        return timezone.localtime(cell).isoformat(timespec="seconds")
    return str(cell) if isinstance(cell, Decimal | date) else cell
