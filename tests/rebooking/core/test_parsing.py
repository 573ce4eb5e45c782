"""Amounts and lengths of time, as people type them."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebooking.core.errors import Invalid
from rebooking.core.money import Money
from rebooking.core.times import parse_duration, short_duration, spoken_duration


@pytest.mark.parametrize(
    ("text", "currency", "minor"),
    [
        ("400", "USD", 400_00),
        ("$400.01", "USD", 400_01),
        (" 1,200.5 usd ", "USD", 1200_50),
        ("0.29", "USD", 29),
        ("€19.99", "EUR", 19_99),
        ("50,000", "JPY", 50_000),
        ("1.234", "KWD", 1_234),
    ],
)
def test_an_amount_is_read_exactly(text, currency, minor):
    assert Money.parse(text, currency) == Money(minor, currency)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-1",
        "1e3",
        "NaN",
        "400.001",
        "12,50",
        "1.200,50",
        "4 00",
        "٤٠٠",
        "€5",
        "5 EUR",
        "9" * 13,
    ],
)
def test_a_doubtful_amount_is_refused(text):
    with pytest.raises(Invalid):
        Money.parse(text)


@pytest.mark.parametrize("text", ["4USD00", "0,400"])
def test_a_slip_is_not_read_as_400_dollars(text):
    with pytest.raises(Invalid):
        Money.parse(text)


@given(st.integers(0, 10**11), st.sampled_from(["USD", "EUR", "GBP", "CAD", "CHF", "JPY", "KWD"]))
def test_an_amount_can_be_typed_as_it_is_shown(minor, currency):
    amount = Money(minor, currency)
    assert Money.parse(str(amount), currency) == amount


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("0s", 0),
        ("90s", 90),
        ("1h30m", 5_400),
        (" 2 Days ", 172_800),
        ("1 hr 5 min", 3_900),
    ],
)
def test_a_length_of_time_is_read(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "10", "-1m", "1.5h", "1h30", "5ms", "1 month", "٤m", "m"])
def test_a_doubtful_length_of_time_is_refused(text):
    with pytest.raises(Invalid):
        parse_duration(text)


def test_an_absurd_length_of_time_does_not_overflow():
    assert parse_duration("999999999d" * 4).days == timedelta.max.days


@given(st.integers(0, 10**8), st.sampled_from([short_duration, spoken_duration]))
def test_a_length_of_time_can_be_typed_as_it_is_shown(seconds, show):
    length = timedelta(seconds=seconds)
    assert parse_duration(show(length)) == length
