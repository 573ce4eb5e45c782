import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

# A spreadsheet that splits on semicolons or tabs starts new cells in the middle of ours.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA_SIGN = r"[-=+@\uff1d\uff0b\uff0d\uff20]"  # With their full-width forms.
_BEFORE_A_FORMULA = re.compile(rf'{_CELL_START}(?=[\s"]*{_FORMULA_SIGN})')
_GUARD = re.compile(rf"""{_CELL_START}'(?=[\s"]*{_FORMULA_SIGN})""")


class _Echo:
    def write(self, line: str) -> str:
        return line


def csv_lines(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, all_text_quoted: bool = True
) -> Iterator[str]:
    """A closed month is known by the hash of these lines, so their form must never change."""
    quoting: Literal[0, 2] = csv.QUOTE_NONNUMERIC if all_text_quoted else csv.QUOTE_MINIMAL
    writer = csv.writer(_Echo(), quoting=quoting)
    for row in chain([header], rows):
        yield writer.writerow([_harmless(cell) for cell in row])


def download(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    return attachment(name, csv_lines(header, rows))


def attachment(name: str, lines: Iterator[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        lines,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


def unguarded(text: str) -> str:
    """Text as it was before `csv_lines` made it safe for a spreadsheet."""
    return _GUARD.sub("", text) if "'" in text else text


def _harmless(cell: object) -> object:
    return _BEFORE_A_FORMULA.sub("'", cell) if isinstance(cell, str) else cell
