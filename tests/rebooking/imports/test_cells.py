"""Cells as people write them."""

from datetime import date

import pytest

from rebooking.core.errors import Invalid
from rebooking.imports import cells
from rebooking.imports.options import Options


@pytest.mark.parametrize(
    "cell", ["1340", "1,340", "1,340.00", "1.340,00", "1\xa0340,0", "$1340", "1340 USD", "1.34e3"]
)
def test_an_amount_however_it_is_written(cell):
    assert cells.amount(cell, "USD").minor == 1340_00


@pytest.mark.parametrize("cell", ["1.340", "-5", "€5", "1,34,0", "5.0001", "#N/A", "inf", "1e99"])
def test_an_amount_that_is_wrong_or_could_be_two_is_refused(cell):
    with pytest.raises(Invalid):
        cells.amount(cell, "USD")


def test_three_decimals_are_a_fraction_where_the_currency_has_three():
    assert cells.amount("1.340", "KWD").minor == 1340
    with pytest.raises(Invalid, match=r"could be 1340 or 1\.34"):
        cells.amount("1,340", "KWD")


def test_whole_numbers():
    assert {cells.integer(cell, 9999) for cell in ("1200", "1,200", "1200.00", "1.2E+03")} == {1200}
    assert {cells.integer(cell, 9, -9) for cell in ("-5", "(5)", "5-", "\N{MINUS SIGN}5")} == {-5}
    for cell in ("12.000", "12.5", "-1", "10000", "about 12"):
        with pytest.raises(Invalid):
            cells.integer(cell, 9999)


def test_clock_times():
    written = {"27": 27, "0520": 320, "520.0": 320, "5:20 PM": 1040, "12:05 am": 5, "2400": 1440}
    assert {cell: cells.clock(cell) for cell in written} == written
    for cell in ("2401", "0760", "7.00", "13:00 PM"):
        with pytest.raises(Invalid, match="not a time of day"):
            cells.clock(cell)


@pytest.mark.parametrize(
    "cell", ["2027/2/13", "20270213", "13.02.2027", "2/13/27 0:00", "13 Feb 2027", "46431"]
)
def test_a_date_however_it_is_written(cell):
    assert cells.Dates(Options()).day(cell) == date(2027, 2, 13)


@pytest.mark.parametrize("cell", ["Feb 2027", "2027-02-30", "0001-01-01", "13/13/2027", "7"])
def test_part_of_a_date_or_an_impossible_one_is_refused(cell):
    with pytest.raises(Invalid, match="is not a date"):
        cells.Dates(Options()).day(cell)
