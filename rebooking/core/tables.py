"""From a file's bytes to lines of cells: CSV in any usual form, XLSX, and either one compressed.

Files are read as streams, and never unpacked further than their limits allow.
"""

import bz2
import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice
from typing import IO, Any, cast

from rebooking.core.errors import Invalid, Refusal

MB = 2**20
MOST_COLUMNS = 200
UNCALCULATED = "\uffff"
"""In place of a formula that has no result. No workbook can hold this character."""
_MOST_SHEETS = 5
_LAST_SHEET_ROW = 2**20
_LONGEST_LINE = MB
_ALWAYS_UNPACKED = 50 * MB
_MOST_COMPRESSION = 200  # Real tables shrink about tenfold.
_ZIP = b"PK\x03\x04"
_END = "\ud800"  # Half a character, which no decoded text holds.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_AWAITS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-Fa-f])_")  # As a workbook keeps a carriage return.
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_AS_WINDOWS = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", errors="replace") for byte in range(128, 256)
}

Line = tuple[int, list[str]]
Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Limits:
    file: int = 5 * MB
    unpacked: int = 50 * MB
    workbook: int = 50 * MB
    lines: int = 2**21


class File:
    def __init__(self, content: IO[bytes], limits: Limits) -> None:
        self.content, self.limits = content, limits
        self.size = content.seek(0, io.SEEK_END)
        self.guessed_encoding = False
        self.counts_from_1904 = False
        if self.size > limits.file:
            raise Invalid(f"The file is over {limits.file // MB:,} MB.")
        if not self.size:
            raise Invalid("The file is empty.")
        self._room = min(limits.unpacked, max(_ALWAYS_UNPACKED, _MOST_COMPRESSION * self.size))

    @property
    def share_read(self) -> float:
        return self.content.tell() / self.size

    def sheets(self) -> Iterator[Iterator[Iterator[Line]]]:
        """For each table that it may hold, its lines under each way of splitting them."""
        start = self._rewound().read(4)
        if start == b"\xd0\xcf\x11\xe0":
            raise Invalid("This is an old .xls workbook, or has a password. Save it as CSV.")
        if start == _ZIP:
            yield from self._unzipped()
        elif start.startswith(b"\x1f\x8b"):
            yield self._splits(lambda: cast(IO[bytes], gzip.open(self._rewound())))  # noqa: SIM115
        elif re.match(rb"BZh\d", start):
            yield self._splits(lambda: bz2.open(self._rewound()))  # noqa: SIM115
        else:
            yield self._splits(self._rewound)

    def _rewound(self) -> IO[bytes]:
        self.content.seek(0)
        return self.content

    def _unzipped(self) -> Iterator[Iterator[Iterator[Line]]]:
        try:
            archive = zipfile.ZipFile(self.content)
        except _DAMAGE:
            raise Invalid(
                "This is not a workbook or zip that can be read: it is damaged."
            ) from None
        members, is_workbook = archive.infolist(), "[Content_Types].xml" in archive.namelist()
        room = min(self._room, self.limits.workbook) if is_workbook else self._room
        if sum(member.file_size for member in members) > room:
            raise self._too_large(room)
        # Only deflate is unpacked a little at a time, whatever size the archive declares.
        if any(each.compress_type not in (0, zipfile.ZIP_DEFLATED) for each in members):
            raise Invalid("This zip is packed in an unusual way. Unpack it first.")
        if is_workbook:
            yield from (iter([lines]) for lines in self._worksheets(archive))
            return
        tables = [each for each in members if _is_a_table(each.filename)]
        if not 1 <= len(tables) <= _MOST_SHEETS:
            raise Invalid(f"The zip holds {len(tables)} CSV files. Unpack it, and import one.")
        yield from (self._splits(partial(archive.open, member)) for member in tables)

    def _worksheets(self, archive: zipfile.ZipFile) -> list[Iterator[Line]]:
        import openpyxl  # Slow to import, and seldom needed.

        try:
            has_results = _is_calculated(archive)
            workbook = openpyxl.load_workbook(self.content, read_only=True, data_only=has_results)
        except Exception:  # A damaged workbook can raise nearly anything.
            raise _unreadable_workbook() from None
        self.counts_from_1904 = workbook.epoch.year == 1904
        text = _text if has_results else _text_unless_a_formula
        return [_filled_rows(sheet, text) for sheet in workbook.worksheets[:_MOST_SHEETS]]

    def _splits(self, opened: Opener) -> Iterator[Iterator[Line]]:
        return (_split(self._text_lines(opened), separator) for separator in ",;\t|")

    def _text_lines(self, opened: Opener) -> Iterator[str]:
        try:
            stream = io.BufferedReader(_Metered(opened(), self._room, self._too_large(self._room)))
            encoding = _encoding(stream.peek(1024)[:1024])
            errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
            text = io.TextIOWrapper(stream, encoding, errors, newline="")
            for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE), ""), 1):
                if number > self.limits.lines:
                    raise Invalid(f"The file has over {self.limits.lines:,} lines.")
                if len(line) == _LONGEST_LINE:
                    raise Invalid(f"Line {number} is over {_LONGEST_LINE:,} characters long.")
                if not line.isascii() and _NOT_UTF_8.search(line):
                    self.guessed_encoding = True
                    yield line.translate(_AS_WINDOWS)
                else:
                    yield line.rstrip("\x1a")
        except _DAMAGE:
            raise Invalid("The file is damaged, cut short or has a password.") from None
        yield _END

    def _too_large(self, room: int) -> Invalid:
        return Invalid(f"The file is too large once unpacked: over {room // MB:,} MB.")


class _Metered(io.RawIOBase):
    """Passes on so many bytes and no more. Closing it leaves its source open."""

    def __init__(self, source: IO[bytes], room: int, complaint: Invalid) -> None:
        self.source, self.room, self.complaint = source, room, complaint

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.source.read(len(buffer))
        self.room -= len(chunk)
        if self.room < 0:
            raise self.complaint
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _is_a_table(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".txt")) and not name.startswith("__MACOSX/")


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if re.match(rb"([\t-~]\0){4}", start):
        return "utf-16-le"
    if re.match(rb"[^\r\n]*\0|\x89PNG|%PDF", start):
        raise Invalid("This is not a CSV or XLSX file. Save it as CSV in UTF-8.")
    return "utf-8-sig"


def _split(lines: Iterator[str], separator: str) -> Iterator[Line]:
    """A stray quotation mark swallows the lines after it, the last of which shows that."""
    rows, number = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in rows:
            if cells == [_END]:
                return
            spans_lines = rows.line_num > number
            if spans_lines and any(_END in cell or cell.count("\n") > 10 for cell in cells):
                raise csv.Error("a quotation mark is never closed")
            yield number, cells
            number = rows.line_num + 1
    except csv.Error as error:
        raise Invalid(f"Line {number} cannot be read: {error}.") from None


def _is_calculated(archive: zipfile.ZipFile) -> bool:
    """A library stores 0 or nothing for each formula, and asks whoever opens it to calculate.

    openpyxl reports that request whether or not a workbook makes it.
    """
    parts = (name for name in archive.namelist() if name.endswith("workbook.xml"))
    return not any(_AWAITS_CALCULATION.search(archive.read(name)) for name in parts)


def _filled_rows(sheet: Any, text: Callable[[object], str]) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs understate a sheet's size, which would hide rows.
    try:
        for number, row in enumerate(islice(sheet.iter_rows(values_only=True), _LAST_SHEET_ROW), 1):
            if any(cells := [text(cell) for cell in row[:MOST_COLUMNS]]):
                yield number, cells
    except Exception:
        raise _unreadable_workbook() from None


def _unreadable_workbook() -> Refusal:
    return Invalid("This is not a workbook that can be read. Save it as CSV.")


def _text_unless_a_formula(cell: object) -> str:
    is_a_formula = cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")
    return UNCALCULATED if is_a_formula else _text(cell)  # An array's formula has a `ref`.


def _text(cell: object) -> str:
    """To the 15 digits, or the second, that a spreadsheet shows, which hides its sums' noise."""
    if isinstance(cell, str):
        return _ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), cell)
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime):
        return str((cell + timedelta(seconds=0.5)).replace(microsecond=0))
    if isinstance(cell, time):
        cell = timedelta(0, cell.second, cell.microsecond, minutes=cell.minute, hours=cell.hour)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return "" if cell is None else str(cell)
