"""Tables as people save them, and as it is safe to hand them back."""

import csv
import io
import re
import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.worksheet.formula import ArrayFormula

from rebooking.core import tables
from rebooking.core.errors import Invalid

LAYOUT = tables.Layout({"name": ("full name",), "sum": (), "note": ()}, required=("name", "sum"))
PLAIN = "name,sum\nZoë,1.5\nBo,2\n"
ROWS = [["name", "sum"], ["Zoë", 1.5], ["Bo", 2]]


def read(content):
    content = content.encode() if isinstance(content, str) else content
    return tables.read(content, LAYOUT, lambda row: (row["name"], row["sum"]))


def workbook(*sheets, epoch=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.epoch = epoch or book.epoch
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def altered(content, pattern, replacement):
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return saved.getvalue()


def with_its_size_understated(content):
    return altered(content, rb'(?<=dimension ref=")[^"]+', b"A1:B2")


def with_result(content, value):
    return altered(content, rb"(?<=</f>)(<v ?/>|<v></v>)", b"<v>%d</v>" % value)


WITH_A_FORMULA = workbook([*ROWS[:2], ["Bo", "=1+1"]])


SAME_TABLE = {
    "plain": PLAIN,
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "Windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + PLAIN.replace(",", ";"),
    "title and gaps": "Report, February\n\nname,sum,,\n,,,\nZoë,1.5,,\n\nBo,2",
    "other headers": '"SUM", Ignored, Full_Name\n1.5, "a,\nb", Zoë \n2, c, Bo',
    "header repeated": "name,sum\nZoë,1.5\nname,sum\nBo,2",
    "total": PLAIN + "Total:,3.5",
    "workbook": workbook([["Read me"]], ROWS),
    "workbook of understated size": with_its_size_understated(workbook(ROWS)),
    "calculated formula": altered(with_result(WITH_A_FORMULA, 2), rb' fullCalcOnLoad="1"', b""),
    "formulas that are not read": workbook(
        [[*ROWS[0], "twice"], [*ROWS[1], "=B2*2"], [*ROWS[2], "#REF!"], ["Total", "=B2+B3"]]
    ),
    "carriage return in a workbook": workbook([*ROWS[:2], ["Bo_x000D_\n", 2]]),
}
REFUSED = {
    "header row with the columns: sum": "name,amount\nBo,2",
    "header but no rows": "name,sum\n",
    "Two columns could both be “name”": "name,Full name,sum\nBo,Bo,2",
    "Line 3: It has more values": "name,sum\nBo,2\nZoë,1,5",
    "Line 2 cannot be read: a quotation mark": 'name,sum,note\nZoë,1.5,"oops\nBo,2,',
    "Several sheets": workbook(ROWS, ROWS),
    "not a workbook": workbook(ROWS)[:200],
    "Line 3: sum is a formula that has not been calculated": WITH_A_FORMULA,
    "Line 3: sum is a formula": with_result(WITH_A_FORMULA, 0),
    "Line 2: sum is a formula": workbook([ROWS[0], ["Bo", ArrayFormula("B2", "=1+1")]]),
    "Line 2: note holds the spreadsheet's error #N/A": "name,sum,note\nBo,2,#N/A",
    "Line 2: name holds the spreadsheet's error #REF!": workbook([ROWS[0], ["#REF!", 2]]),
    "old .xls": b"\xd0\xcf\x11\xe0",
    "not a CSV": b"\x89PNG\0",
    "Line 2: It holds a NUL": "name,sum\nB\0o,2",
    "Line 2 is over 1,048,576 characters": "name,sum\n" + "," * 2**20,
    "file is empty": "",
    "over 20,000 rows": "name,sum\n" + "Bo,2\n" * 20_001,
    "over 5 MB": b" " * (tables.MAX_FILE_SIZE + 1),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(form):
    assert read(SAME_TABLE[form]) == [("Zoë", "1.5"), ("Bo", "2")]


@pytest.mark.parametrize("complaint", REFUSED)
def test_a_refusal_names_its_cause(complaint):
    with pytest.raises(Invalid, match=complaint):
        read(REFUSED[complaint])


def test_a_row_that_only_mentions_a_total_is_kept():
    assert read("note,name,sum\nTotal,Bo,2") == [("Bo", "2")]


def test_a_workbooks_dates_keep_their_times_and_its_sums_lose_their_noise():
    day = datetime.fromisoformat("2027-02-05")
    assert read(workbook([["name", "sum"], [day, 0.1 + 0.2]])) == [(f"{day}", "0.3")]


def test_the_first_few_bad_lines_are_named():
    with pytest.raises(Invalid, match=r"^Line 2: .* Line 6: [^:]* And 2 more\. Nothing was"):
        read("name,sum\n" + "Bo,1,5\n" * 7)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1", "\uff1d1", "a;=1", 'a;"=1', "a\n=1"]
)
def test_no_text_becomes_a_formula_whatever_a_spreadsheet_splits_on(text, separator):
    written = "".join(tables.csv_lines(["a", "b"], [["first", text]]))
    rows = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
    assert not [cell for row in rows for cell in row if re.match(r"\s*[-=+@\uff1d]", cell)]


def test_numbers_and_ordinary_text_are_written_as_they_are():
    _, line = tables.csv_lines(["a"], [[Decimal("-1.50"), "Anne-Marie; a@example.com"]])
    assert line == '-1.50,"Anne-Marie; a@example.com"\r\n'
