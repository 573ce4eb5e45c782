"""Going through a file's rows, and keeping the report's account of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import IO, Generic, TypeVar

from rebooking.core.errors import Invalid, Refusal
from rebooking.core.reading import Row, Table, find_table
from rebooking.core.tables import MB, MOST_COLUMNS, File, Limits
from rebooking.imports.cells import quoted
from rebooking.imports.dates import Dates, OrderLearnt
from rebooking.imports.headers import LAYOUTS
from rebooking.imports.options import DATE_ORDERS, Options
from rebooking.imports.report import Remarks, Report

LIMITS = Limits(file=1_024 * MB, unpacked=1_024 * MB, workbook=300 * MB, lines=10_000_000)
MOST_ROWS = 1_000_000
_MOST_PROBLEMS = 10_000
_ROWS_BETWEEN_NEWS = 5_000

Record = TypeVar("Record")
Progress = Callable[[float | None], None]
"""Told the share of the file that has been read, and then None when the saving starts."""


class Scan(Generic[Record]):
    """One reading of one file. A subclass says what a row means."""

    kind: str

    def __init__(self, content: IO[bytes], options: Options, progress: Progress) -> None:
        self.content, self.options, self.progress = content, options, progress
        self.dates = Dates(options)
        self.report = Report(self.kind)

    def parse(self, row: Row) -> Record | None:
        """None for a row that the options leave out."""
        raise NotImplementedError

    def records(self) -> list[tuple[int, Record]]:
        """Each good row, with its line. The others go in the report."""
        try:
            self.file = File(self.content, LIMITS)
            try:
                records = self._read()
            except OrderLearnt:
                self.report = Report(self.kind)
                records = self._read()
        except Refusal as refusal:
            self.report.problems.add(None, refusal)
            return []
        if self.dates.settled_by:
            order, example = DATE_ORDERS[self.dates.order], quoted(self.dates.settled_by)
            self.report.notes.append(f"Dates were read {order}, as {example} must be.")
        if self.file.guessed_encoding:
            self.report.notes.append("The file is not UTF-8, so it was read as Western European.")
        return records

    @property
    def bad_rows(self) -> Remarks:
        return self.report.skipped if self.options.skip_bad_rows else self.report.problems

    def _read(self) -> list[tuple[int, Record]]:
        table, report, records = self._table(), self.report, []
        self.dates.counts_from_1904 = self.file.counts_from_1904
        for line, cells in table.lines():
            report.rows += 1
            try:
                if (record := self.parse(table.by_field(cells))) is not None:
                    records.append((line, record))
            except Refusal as refusal:
                self.bad_rows.add(line, refusal)
            if len(records) > MOST_ROWS:
                raise Invalid(f"The file has over {MOST_ROWS:,} rows to import. Take part of it.")
            if report.problems.count >= _MOST_PROBLEMS:
                raise Invalid(f"Reading stopped at line {line}, after {_MOST_PROBLEMS:,} bad rows.")
            if report.rows % _ROWS_BETWEEN_NEWS == 0:
                self.progress(self.file.share_read)
        if not report.rows:
            raise Invalid("The file has a header but no rows.")
        if self.options.skip_bad_rows and self.dates.was_ambiguous and not self.dates.order:
            raise Invalid(f"Its dates are ambiguous. Use {self.options.called('date_order')}.")
        return records

    def _table(self) -> Table:
        layout, report = LAYOUTS[self.kind], self.report
        if unknown := sorted(self.options.columns.keys() - layout.headers.keys()):
            raise Invalid(f"{quoted(unknown[0])} is not one of: {', '.join(layout.headers)}.")
        table = find_table(self.file, replace(layout, by_hand=self.options.columns))
        printable = [each for each in table.header[:MOST_COLUMNS] if each.isprintable()]
        report.headers = [each for each in printable if 0 < len(each) <= 100]
        report.columns = {name: table.header[at][:100] for name, at in table.columns.items()}
        report.missing = table.missing
        for name, header in self.options.columns.items():
            if header and name not in table.columns:
                raise Invalid(f"The file has no column {quoted(header)} to read {name} from.")
        if table.missing:
            option = self.options.called("columns" if self.options.on_a_page else "map")
            example = "" if self.options.on_a_page else f" {table.missing[0]}=HEADER"
            raise Invalid(
                f"The file lacks the columns: {', '.join(map(self.describe, table.missing))}. "
                f"If it has them under other names, say which with {option}{example}."
            )
        table.check()
        return table

    def describe(self, column: str) -> str:
        return column
