"""Writing a report as an .xlsx workbook, with a sheet for each table."""

import io
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from review.reporting.report import SELECTS, Report
from review.reporting.tables import Cell, Table, as_text

CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_MAX_WIDTH = 100
_FORMATS = {int: "#,##0", date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", timedelta: "[h]:mm:ss"}


def workbook(report: Report) -> bytes:
    """Return the workbook. Each sheet has only a header and rows, so that it sorts and pivots."""
    import openpyxl  # Slow to import, and seldom needed.
    from openpyxl.styles import Alignment, Font

    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.worksheets[0])
    tables = [report.summary, *report.tables]
    about = Table(
        "about", "About", "", {"item": "Item", "value": "Value"}, [*_about(report, tables)]
    )
    for table in (*tables, about):
        sheet = book.create_sheet(table.title)
        sheet.freeze_panes = "A2"
        rows = [list(table.columns.values()), *table.rows]
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                _write(sheet.cell(number, column), value)
        for heading, values in zip(sheet[1], zip(*rows, strict=True), strict=True):
            heading.font = Font(bold=True)
            width = min(max(len(as_text(value)) for value in values) + 2, _MAX_WIDTH)
            sheet.column_dimensions[heading.column_letter].width = width
    for cell in book[about.title]["B"]:
        cell.alignment = Alignment(horizontal="left", wrap_text=True)
    book.save(content)
    return content.getvalue()


def _about(report: Report, tables: list[Table]) -> Iterator[tuple[str, Cell]]:
    yield "From", report.period.first or "The earliest on record"
    yield "To", report.period.last or "The latest on record"
    yield "What that selects", SELECTS
    yield "Made at", report.made_at
    yield "Time zone", timezone.get_default_timezone_name()
    yield from ((table.title, table.note) for table in tables)


def _write(cell: Any, value: Cell) -> None:
    """Store a value under its own type. Text stays text, even if it looks like a formula."""
    if isinstance(value, str):
        # A workbook cannot hold control characters.
        cell.value = "".join(filter(str.isprintable, " ".join(value.split())))
        cell.data_type, cell.quotePrefix = "s", True
    elif isinstance(value, Decimal):
        cell.value, cell.number_format = value, f"#,##{value * 0:f}".replace("-", "")
    elif value is not None:
        cell.value = timezone.make_naive(value) if isinstance(value, datetime) else value
        cell.number_format = _FORMATS[type(value)]
