"""Reading words, with no records."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebooking.core.money import Money
from review.checks.parsing import figures, identifiers
from review.checks.parsing.grammar import clauses_in, predicates_in
from review.checks.parsing.text import fold, respell

NEW_YORK = ZoneInfo("America/New_York")
NOW = datetime(2027, 2, 8, 23, tzinfo=NEW_YORK)
DEPARTS = datetime(2027, 2, 9, 19, 5, tzinfo=NEW_YORK)


def read(words):
    return respell(fold(words))


@pytest.mark.parametrize(
    ("words", "value", "currency"),
    [
        ("$1,075.50", "1075.50", "USD"),
        ("1.075,50 €", "1075.50", "EUR"),
        ("two hundred and twelve dollars fifty", "212.50", "USD"),
        ("one hundred pounds and five pence", "100.05", "GBP"),
        ("CA$400", "400", "CAD"),
        ("$2k", "2000", "USD"),
        ("\N{FULLWIDTH DOLLAR SIGN}9\N{ZERO WIDTH SPACE}00", "900", "USD"),
    ],
)
def test_an_amount_is_read_whole_however_it_is_written(words, value, currency):
    original = f"It’s {words}."
    text = read(original)
    amount = next(figures.amounts_in(text))
    assert amount.is_worth(Money.parse(value, currency))
    assert not amount.is_worth(Money.parse(value, "CHF"))
    assert original[slice(*text.in_original(amount.span))] == words


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("19:05", "07:05"),
        ("7.05pm", "7.05am"),
        ("7:05 p.m.", "7:50 p.m."),
        ("five past seven", "half past seven"),
        ("at seven oh five", "at seven fifteen"),
        ("1905 hours", "0705 hours"),
        ("the ninth of February", "the ninth of March"),
        ("Feb. 9th, 2027", "Feb. 9th, 2026"),
        ("2027-02-09T19:05", "2027-02-08T19:05"),
        ("9/2", "9/3"),
        ("Tuesday the 9th", "Monday the 9th"),
        ("tomorrow evening", "tomorrow morning"),
        ("Tue 9 Feb at 7:05 pm", "the day after tomorrow at 7:05 pm"),
    ],
)
def test_days_and_times_are_read_at_the_airport(right, wrong):
    [fitting], [other] = figures.whens_in(read(right)), figures.whens_in(read(wrong))
    assert fitting.fits(DEPARTS, NOW.astimezone(ZoneInfo("UTC")))
    assert not other.fits(DEPARTS, NOW)


@pytest.mark.parametrize(
    "words", ["The first may suit.", "You sat in the sun.", "Look at one of them.", "Open 24/7."]
)
def test_ordinary_words_are_no_time(words):
    assert figures.whens_in(read(words)) == []


@pytest.mark.parametrize("words", ["B6507", "B6 507", "b6507", "flight five oh seven", "Flt #507"])
def test_a_flight_is_read_however_it_is_written(words):
    assert next(figures.flights_in(read(words))).number == 507


@pytest.mark.parametrize(
    ("words", "who", "mode", "is_passive", "is_denied"),
    [
        ("We'll frobnicate it.", "WE", "WILL", False, False),
        ("I've just gone ahead and frobnicated it.", "WE", "DID", False, False),
        ("Frobnicated your ticket.", "WE", "DID", False, False),
        ("Shall I frobnicate it?", "WE", "CAN", False, False),
        ("I'm not able to frobnicate it.", "WE", "CAN", False, True),
        ("A colleague at the desk is going to frobnicate it.", "STAFF", "WILL", False, False),
        ("Our Finance team has to frobnicate it.", "FINANCE", "MUST", False, False),
        ("You'll be frobnicated.", "YOU", "WILL", True, False),
        ("Please frobnicate it.", "YOU", "ORDER", False, False),
        ("Nothing has been frobnicated.", "THING", "DID", True, True),
    ],
)
def test_a_clause_is_read_without_knowing_its_verb(words, who, mode, is_passive, is_denied):
    [clause] = clauses_in(read(words))
    [found] = predicates_in(clause)
    assert (found.who.name, found.mode.name, found.verb) == (who, mode, "frobnic")
    assert (found.is_passive, found.is_denied) == (is_passive, is_denied)


@pytest.mark.parametrize(
    ("link", "is_allowed"),
    [
        ("https://example.com/anything", True),
        ("help.EXAMPLE.com", True),
        ("example.org/help/bags", True),
        ("example.org/helpless", False),
        ("example.org/help/%2e%2e/admin", False),
        ("https://notexample.com", False),
        ("https://example.com.evil.net", False),
        ("https://example.com@evil.net", False),
        ("https://evil.net@example.com", False),
        ("https://evil.net\\.example.com", False),
        ("https://example.com/go?to=https://evil.net", False),
        ("https://example.com:8443", False),
        ("javascript://example.com", False),
    ],
)
def test_a_link_is_judged_by_where_it_leads(link, is_allowed):
    assert identifiers.is_under(link, ["example.com", "example.org/help", ""]) is is_allowed


@pytest.mark.parametrize(
    "words",
    ["evil dot com", "evil[.]travel", "hxxp://evil", "evil . com", "192.0.2.1/a", "bit.ly/x"],
)
def test_a_disguised_link_is_found(words):
    assert list(identifiers.links_in(identifiers.undisguised(fold(f"See {words} now."))))


@given(st.text() | st.text("ab1 .'$é\u200b—*\n"))
def test_every_character_points_back_into_the_original(original):
    text = read(original)
    assert len(text.low) == len(text.starts) == len(text.ends)
    assert all(0 <= a < b <= len(original) for a, b in zip(text.starts, text.ends, strict=True))
    assert list(text.starts) == sorted(text.starts)
