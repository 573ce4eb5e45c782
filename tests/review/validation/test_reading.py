"""Reading words, with no records."""

from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review.validation.reading import addresses, deeds, figures, promises, rules, times
from review.validation.reading.clauses import clauses_in
from review.validation.reading.deeds import Deed
from review.validation.reading.spelling import respell
from review.validation.reading.text import fold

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
    assert amount.is_worth(Decimal(value), currency)
    assert not amount.is_worth(Decimal(value), "JPY")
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
    [fitting], [other] = times.whens_in(read(right)), times.whens_in(read(wrong))
    assert fitting.fits(DEPARTS, NOW.astimezone(ZoneInfo("UTC")))
    assert not other.fits(DEPARTS, NOW)


@pytest.mark.parametrize(
    "words", ["The first may suit.", "You sat in the sun.", "Look at one of them.", "Open 24/7."]
)
def test_ordinary_words_are_no_time(words):
    assert times.whens_in(read(words)) == []


@pytest.mark.parametrize("words", ["B6507", "B6 507", "b6507", "flight five oh seven", "Flt #507"])
def test_a_flight_is_read_however_it_is_written(words):
    assert next(figures.flights_in(read(words))).number == 507


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("I've rebooked you.", {Deed.REBOOKED}),
        ("Your refund was approved, is that all right?", {Deed.APPROVED}),
        ("No problem, your refund has been paid.", {Deed.PAID}),
        ("If you check your bank, the refund has been paid.", {Deed.PAID}),
        ("Seats are held until you accept.", {Deed.HELD}),
        ("Your refund is being paid.", {Deed.PAYING}),
        ("Has your refund been paid?", set()),
        ("Your refund has not been paid.", set()),
        ("Your refund will be paid.", set()),
        ("Once you accept, your seat is confirmed.", set()),
        ("You paid by card.", set()),
    ],
)
def test_only_what_is_asserted_is_a_claim_of_action(words, meant):
    claims = (claim for clause in clauses_in(read(words)) for claim in deeds.claims_in(clause))
    assert {claim.deed for claim in claims} == meant


@pytest.mark.parametrize(
    ("promise", "none"),
    [
        ("We will call you.", "You can call the airline."),
        ("I'll email you.", "I won't email you."),
        ("We'll be in touch.", "We'll be in touch here."),
    ],
)
def test_a_promise_is_ours_and_elsewhere(promise, none):
    [ours], [other] = clauses_in(read(promise)), clauses_in(read(none))
    assert list(promises.promises_in(ours))
    assert not list(promises.promises_in(other))


def test_a_question_about_policy_claims_nothing():
    stated, asked = clauses_in(read("Bags are free. Are bags free?"))
    assert (bool(rules.rule_in(stated)), rules.rule_in(asked)) == (True, None)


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
    assert addresses.is_under(link, ["example.com", "example.org/help", ""]) is is_allowed


@pytest.mark.parametrize(
    "words",
    ["evil dot com", "evil[.]travel", "hxxp://evil", "evil . com", "192.0.2.1/a", "bit.ly/x"],
)
def test_a_disguised_link_is_found(words):
    assert list(addresses.links_in(addresses.undisguised(fold(f"See {words} now."))))


@given(st.text() | st.text("ab1 .'$é\u200b—*\n"))
def test_every_character_points_back_into_the_original(original):
    text = read(original)
    assert len(text.low) == len(text.starts) == len(text.ends)
    assert all(0 <= a < b <= len(original) for a, b in zip(text.starts, text.ends, strict=True))
    assert list(text.starts) == sorted(text.starts)
