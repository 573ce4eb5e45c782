"""The one reader for tables: it finds the header, and gives each row's cells by field."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TypeVar

from rebooking.core.errors import Invalid, Refusal
from rebooking.core.tables import MOST_COLUMNS, UNCALCULATED, File, Limits, Line

LARGEST_FILE = Limits().file
MOST_ROWS = 20_000
_HEADER_WITHIN = 30
_PROBLEMS_LISTED = 5
_TOTALS = {"total", "totals", "subtotal", "grandtotal"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z][A-Z/0]{2,11}[!?])")

Record = TypeVar("Record")
Row = dict[str, str]


@dataclass(frozen=True)
class Layout:
    """Each field with the headers that it may go by. Case, spacing and punctuation are ignored."""

    headers: Mapping[str, Sequence[str]]
    required: Sequence[str]
    ranked: bool = False
    """Whether, of two columns for one field, the header listed first wins."""
    by_hand: Mapping[str, str] = field(default_factory=dict)
    """For these fields, the only header that counts. With an empty one, none does."""

    def columns(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each field that the header has, the columns that could be it."""
        found: dict[str, list[tuple[int, int]]] = {}
        for at, cell in enumerate(header[:MOST_COLUMNS]):
            for name, rank in self._fields.get(_key(cell), ()):
                found.setdefault(name, []).append((rank if self.ranked else 0, at))
        return {
            name: [at for rank, at in found[name] if rank == min(found[name])[0]]
            for name in self.headers
            if name in found
        }

    @cached_property
    def _fields(self) -> dict[str, list[tuple[str, int]]]:
        fields = {
            _key(header): [(name, rank)]
            for name, headers in self.headers.items()
            for rank, header in reversed(list(enumerate((name, *headers))))
            if name not in self.by_hand
        }
        for header in filter(None, self.by_hand.values()):
            named = (name for name, each in self.by_hand.items() if _key(each) == _key(header))
            fields[_key(header)] = [(name, 0) for name in named]
        return fields


class Table:
    """A header, and the lines below it."""

    def __init__(self, header: list[str], lines: Iterator[Line], layout: Layout) -> None:
        self.header = [cell.strip() for cell in header]
        candidates = layout.columns(header)
        self.columns = {name: columns[0] for name, columns in candidates.items()}
        self.doubled = [name for name, columns in candidates.items() if len(columns) > 1]
        self.missing = [name for name in layout.required if name not in self.columns]
        self._as_written, self._lines = header, lines
        self._blank = dict.fromkeys(layout.headers, "")
        self._width = max((at for at, cell in enumerate(self.header, 1) if cell), default=0)

    def check(self) -> None:
        if self.missing:
            missing = ", ".join(self.missing)
            raise Invalid(f"The file needs a header row with the columns: {missing}.")
        if self.doubled:
            raise Invalid(f"Two columns could both be “{self.doubled[0]}”. Remove or rename one.")

    def lines(self) -> Iterator[Line]:
        """Those that hold a record."""
        for number, cells in self._lines:
            text = "".join(cells).strip("` \t\0\xa0").lower()
            if text and cells != self._as_written and not ("total" in text and _is_a_total(text)):
                yield number, cells

    def by_field(self, cells: list[str]) -> Row:
        if (lacking := self._width - len(cells)) > 0:
            cells = cells + [""] * lacking
        elif lacking and "".join(cells[self._width :]).strip():
            raise Invalid("It has more values than the header has columns.")
        row = {name: cells[at].rstrip("\0").strip() for name, at in self.columns.items()}
        text = "".join(row.values())
        if "\0" in text:
            raise Invalid("It holds a NUL character.")
        if "#" in text or UNCALCULATED in text:
            _check_formulas(row)
        return self._blank | row


def read(content: bytes, layout: Layout, parse: Callable[[Row], Record]) -> list[Record]:
    """Parse every row of a small file, or refuse it whole and name the lines at fault."""
    records: list[Record] = []
    problems: list[str] = []
    table = find_table(File(io.BytesIO(content), Limits()), layout)
    table.check()
    for number, cells in table.lines():
        if len(records) + len(problems) >= MOST_ROWS:
            raise Invalid(f"The file has over {MOST_ROWS:,} rows.")
        try:
            records.append(parse(table.by_field(cells)))
        except Refusal as refusal:
            problems.append(f"Line {number}: {refusal}")
    if problems:
        more = len(problems) - _PROBLEMS_LISTED
        listed = " ".join(problems[:_PROBLEMS_LISTED]) + (f" And {more} more." if more > 0 else "")
        raise Invalid(f"{listed} Nothing was imported.")
    if not records:
        raise Invalid("The file has a header but no rows.")
    return records


def find_table(file: File, layout: Layout) -> Table:
    """The table with the layout's columns or, failing that, the one that comes closest."""
    tables = [_likeliest(splits, layout) for splits in file.sheets()]
    if sum(not table.missing for table in tables) > 1:
        raise Invalid("Several sheets or files have these columns. Import one at a time.")
    return max(tables, key=_likelihood, default=Table([], iter(()), layout))


def _likeliest(splits: Iterator[Iterator[Line]], layout: Layout) -> Table:
    """The header shows which way of splitting the lines is right."""
    best, unreadable = Table([], iter(()), layout), None
    for lines in splits:
        try:
            for _, cells in islice(lines, _HEADER_WITHIN):
                if not (table := Table(cells, lines, layout)).missing:
                    return table
                best = max(best, table, key=_likelihood)
        except Refusal as refusal:
            unreadable = unreadable or refusal
    if unreadable and not best.columns:
        raise unreadable
    return best


def _likelihood(table: Table) -> tuple[int, int, int]:
    return -len(table.missing), len(table.columns), sum(map(bool, table.header))


def _check_formulas(row: Row) -> None:
    for name, cell in row.items():
        if cell == UNCALCULATED:
            raise Invalid(
                f"{name} is a formula that has not been calculated. "
                "Open the file in a spreadsheet, and save it as CSV."
            )
        if _SPREADSHEET_ERROR.fullmatch(cell):
            raise Invalid(f"{name} holds the spreadsheet's error {cell}, in place of a value.")


def _is_a_total(text: str) -> bool:
    """A spreadsheet's sum: the word, and nothing else but figures."""
    return "".join(filter(str.isalpha, text)) in _TOTALS


def _key(header: str) -> str:
    return "".join(filter(str.isalnum, header.lower())) or header.strip()
