"""Laying a report's tables out for the page, each with its bar charts."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from review.reporting.tables import Cell, Table, as_text

MAX_BARS = 10
MAX_ROWS = 25

_CHARTED = {
    "outcomes": "passengers",
    "flights": "affected",
    "lateness": "passengers",
    "steps": "median_seconds",
    "cost_by_kind": "cost",
    "cost_by_cause": "cost",
    "cost_by_flight": "cost",
    "staff_time": "seconds",
}
"""By table, the column that its bars show."""


class Bar(NamedTuple):
    label: str
    value: str
    percent: str
    """Of the longest bar."""


class Chart(NamedTuple):
    title: str
    bars: list[Bar]


@dataclass(frozen=True)
class Section:
    """A table as the page shows it."""

    table: Table

    @property
    def headings(self) -> list[tuple[str, bool]]:
        """Each heading, with whether its column holds figures."""
        return list(zip(self.table.columns.values(), self.table.are_numbers, strict=True))

    @property
    def rows(self) -> list[list[tuple[str, bool]]]:
        """The first `MAX_ROWS` rows of each currency, in the same form as `headings`."""
        aligned = self.table.are_numbers
        return [
            list(zip(map(as_text, row.values()), aligned, strict=True))
            for rows in self._by_currency().values()
            for row in rows[:MAX_ROWS]
        ]

    @property
    def charts(self) -> list[Chart]:
        """One for each currency, since their amounts cannot share a scale."""
        if (column := _CHARTED.get(self.table.key)) is None:
            return []
        charts = []
        for currency, rows in self._by_currency().items():
            shown = [row for row in rows if row[column] is not None]
            title = self.table.columns[column] + (f" in {currency}" if currency else "")
            if len(shown) > MAX_BARS and "flight" in self.table.columns:
                title, shown = f"{title}: the top {MAX_BARS}", shown[:MAX_BARS]
            if longest := max((_size(row[column]) for row in shown), default=0):
                bars = [
                    Bar(
                        as_text(next(iter(row.values()))),
                        as_text(row[column]),
                        f"{100 * _size(row[column]) / longest:.1f}",
                    )
                    for row in shown
                ]
                charts.append(Chart(title, bars))
        return charts

    def _by_currency(self) -> dict[Cell, list[dict[str, Cell]]]:
        groups = defaultdict(list)
        for row in self.table.records():
            groups[row.get("currency")].append(row)
        return groups


def _size(cell: Any) -> float:
    return max(cell.total_seconds() if isinstance(cell, timedelta) else float(cell), 0)
