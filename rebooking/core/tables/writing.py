import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

# A spreadsheet that splits on semicolons or tabs starts new cells in the middle of ours.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA_SIGN = r"[-=+@\uff1d\uff0b\uff0d\uff20]"  # With their full-width forms.
_BEFORE_A_FORMULA = re.compile(rf'{_CELL_START}(?=[\s"]*{_FORMULA_SIGN})')


class _Echo:
    def write(self, line: str) -> str:
        return line


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A closed month is known by the hash of these lines, so their form must never change."""
    writer = csv.writer(_Echo(), quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        yield writer.writerow([_harmless(cell) for cell in row])


def download(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        csv_lines(header, rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


def _harmless(cell: object) -> object:
    return _BEFORE_A_FORMULA.sub("'", cell) if isinstance(cell, str) else cell
