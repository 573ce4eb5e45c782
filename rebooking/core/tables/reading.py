"""The one reader for uploaded tables: CSV with any usual separator and encoding, or XLSX."""

import codecs
import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from rebooking.core.errors import Invalid, Refusal

LARGEST_FILE = 5 * 1024 * 1024
MOST_ROWS = 20_000
_LARGEST_UNZIPPED = 50 * 1024 * 1024
_MOST_COLUMNS = 200
_MOST_SHEETS = 5
_LAST_SHEET_ROW = 2**20
_HEADER_WITHIN = 30
_PROBLEMS_LISTED = 5
_WORKBOOK = b"PK\x03\x04"
_TOTALS = {"total", "totals", "subtotal", "grandtotal"}
_END = "\ud800"  # Half a character, which no decoded text holds.

Record = TypeVar("Record")
Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    """Each field with the headers that it may go by. Case, spacing and punctuation are ignored."""

    headers: Mapping[str, Sequence[str]]
    required: Sequence[str]

    @cached_property
    def _fields(self) -> dict[str, str]:
        return {
            _key(name): field for field, names in self.headers.items() for name in (field, *names)
        }

    def field_for(self, header: str) -> str | None:
        return self._fields.get(_key(header))


def read(content: bytes, layout: Layout, parse: Callable[[dict[str, str]], Record]) -> list[Record]:
    """Parse every row, or refuse the whole file and name the lines at fault."""
    if len(content) > LARGEST_FILE:
        raise Invalid(f"The file is over {LARGEST_FILE // 2**20} MB.")
    records: list[Record] = []
    problems: list[str] = []
    header, lines = _find_header(content, layout)
    for number, cells in lines:
        if not any(cells) or cells == header or _is_a_total(cells):
            continue
        if len(records) + len(problems) >= MOST_ROWS:
            raise Invalid(f"The file has over {MOST_ROWS:,} rows.")
        try:
            records.append(parse(_by_field(header, cells, layout)))
        except Refusal as refusal:
            problems.append(f"Line {number}: {refusal}")
    if problems:
        more = len(problems) - _PROBLEMS_LISTED
        listed = " ".join(problems[:_PROBLEMS_LISTED]) + (f" And {more} more." if more > 0 else "")
        raise Invalid(f"{listed} Nothing was imported.")
    if not records:
        raise Invalid("The file has a header but no rows.")
    return records


def _find_header(content: bytes, layout: Layout) -> tuple[list[str], Iterator[Line]]:
    closest: set[str] = set()
    found = []
    for lines in _readings(content):
        for _, cells in islice(lines, _HEADER_WITHIN):
            fields = [field for cell in cells[:_MOST_COLUMNS] if (field := layout.field_for(cell))]
            if set(fields) >= set(layout.required):
                if twice := next((field for field in fields if fields.count(field) > 1), None):
                    raise Invalid(f"Two columns could both be “{twice}”. Remove or rename one.")
                found.append((cells, lines))
                break
            closest = max(closest, set(fields), key=len)
        if found and not content.startswith(_WORKBOOK):
            break
    if len(found) > 1:
        raise Invalid("Several sheets have these columns. Upload one sheet at a time.")
    if found:
        return found[0]
    lacking = [field for field in layout.required if field not in closest]
    raise Invalid(f"The file needs a header row with the columns: {', '.join(lacking)}.")


def _is_a_total(cells: list[str]) -> bool:
    """A spreadsheet's sum: the word, and nothing else but figures."""
    return "".join(filter(str.isalpha, "".join(cells))).lower() in _TOTALS


def _by_field(header: list[str], cells: list[str], layout: Layout) -> dict[str, str]:
    named = len(header) - next(at for at, cell in enumerate(reversed(header)) if cell)
    if any(cells[named:]):
        raise Invalid("It has more values than the header has columns.")
    row = dict.fromkeys(layout.headers, "")
    for name, cell in zip(header, cells, strict=False):
        if cell and (field := layout.field_for(name)):
            row[field] = cell
    return row


def _readings(content: bytes) -> Iterable[Iterator[Line]]:
    """The file's lines under each way of splitting it. The header shows which one is right."""
    if content.startswith(_WORKBOOK):
        return _sheets(content)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise Invalid("This is an old .xls workbook. Save it as .xlsx or CSV.")
    text = _decode(content)
    return (_split(text, separator) for separator in ",;\t|")


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", errors="replace")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise Invalid("This is not a CSV or XLSX file. Save it as CSV in UTF-8.")
    return text.rstrip("\x1a")


def _split(text: str, separator: str) -> Iterator[Line]:
    """A stray quotation mark swallows the lines after it, so a last line is added to show that."""
    lines = io.StringIO(f"{text}\n{_END}", newline="")
    rows, number = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in rows:
            if cells == [_END]:
                return
            if any(_END in cell or cell.count("\n") > 10 for cell in cells):
                raise csv.Error("a quotation mark is never closed")
            yield number, [cell.strip() for cell in cells]
            number = rows.line_num + 1
    except csv.Error as error:
        raise Invalid(f"Line {number} cannot be read: {error}.") from None


def _sheets(content: bytes) -> list[Iterator[Line]]:
    import openpyxl  # Slow to import, and seldom needed.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNZIPPED:
                raise Invalid("The workbook is too large once unpacked.")
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        return [iter(list(_filled_rows(sheet))) for sheet in workbook.worksheets[:_MOST_SHEETS]]
    except Refusal:
        raise
    except Exception:  # A damaged workbook can raise nearly anything.
        raise Invalid("This is not a workbook that can be read. Save it as CSV.") from None


def _filled_rows(sheet: Any) -> Iterator[Line]:
    """Enough of them for `read` to see that there are too many."""
    sheet.reset_dimensions()  # Some programs understate a sheet's size, which would hide rows.
    rows = enumerate(islice(sheet.iter_rows(values_only=True), _LAST_SHEET_ROW), 1)
    lines = ((number, [_text(cell) for cell in row[:_MOST_COLUMNS]]) for number, row in rows)
    return islice((line for line in lines if any(line[1])), 2 * MOST_ROWS)


def _text(cell: object) -> str:
    if isinstance(cell, datetime):
        return cell.date().isoformat()
    return "" if cell is None else str(cell).strip()


def _key(header: str) -> str:
    return "".join(filter(str.isalnum, header.lower()))
