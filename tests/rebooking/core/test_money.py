"""Amounts are stored in ISO 4217's minor units, whatever Babel says."""

import pytest
from babel.core import get_global

from rebooking.core.errors import Invalid
from rebooking.core.money import Money
from rebooking.imports import cells
from tests.approvals import finance
from tests.approvals.gateways.conftest import stripe  # noqa: F401
from tests.approvals.gateways.helpers import differences


@pytest.mark.parametrize(
    ("text", "currency", "minor", "shown"),
    [
        ("45000", "HUF", 45_000_00, "HUF45,000"),
        ("45000.50", "HUF", 45_000_50, "HUF45,000.50"),
        ("0.05", "IDR", 5, "IDR0.05"),
        ("250000", "IQD", 250_000_000, "IQD250,000"),
        ("250000.125", "IQD", 250_000_125, "IQD250,000.125"),
        ("1200.00", "RSD", 1_200_00, "RSD1,200.00"),
        ("15000", "ISK", 15_000, "ISK15,000"),
        ("15000", "JPY", 15_000, "¥15,000"),
        ("45.120", "KWD", 45_120, "KWD45.120"),
        ("400.00", "USD", 400_00, "$400.00"),
    ],
)
@pytest.mark.parametrize("babels_places", [None, 0, 2])
def test_it_is_read_stored_and_shown_alike_under_any_babel(
    monkeypatch, babels_places, text, currency, minor, shown
):
    if babels_places is not None:
        fractions = (babels_places, 0, babels_places, 0)
        monkeypatch.setitem(get_global("currency_fractions"), currency, fractions)
    amount = Money.parse(text, currency)
    assert (amount.minor, str(amount.decimal), str(amount)) == (minor, text, shown)
    assert cells.amount.__wrapped__(text, currency) == amount


def test_a_negative_amount_keeps_its_fraction():
    assert [str(Money(minor, "HUF")) for minor in (-150, -200)] == ["-HUF1.50", "-HUF2"]


@pytest.mark.parametrize(("text", "currency"), [("1.005", "HUF"), ("1.5", "ISK"), ("1.5", "UGX")])
def test_less_than_a_minor_unit_is_refused(text, currency):
    with pytest.raises(Invalid, match="decimal places"):
        Money.parse(text, currency)


def test_iraqi_dinars_in_a_file_are_not_mistaken_for_a_thousandth_of_themselves():
    assert cells.amount("250,000", "IQD") == Money(250_000_000, "IQD")
    with pytest.raises(Invalid, match="could be 250000 or 250"):
        cells.amount("250.000", "IQD")


def test_no_two_amounts_share_a_digest_term():
    assert len({Money(minor, "HUF").digest_term for minor in range(20_000)}) == 20_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fare", "currency", "rate", "sent"),
    [
        ("45000.50", "HUF", "0.003", [45_000_50]),
        ("800.45", "TWD", "0.031", [800_45]),
        ("15000", "ISK", "0.008", [15_000_00]),
        ("500000", "UGX", "0.00026", [500_000_00]),
        ("500000", "MGA", "0.00023", [500_000]),
        ("500000.20", "MGA", "0.00023", []),  # Stripe has no fractions of an ariary.
    ],
)
def test_stripe_gets_its_own_units(desk, stripe, fare, currency, rate, sent):  # noqa: F811
    payment = stripe.payment(10**9, currency.lower())
    refund = desk.refund(fare, currency=currency, payment_reference=payment)
    finance.enter_rate(currency, rate, desk.approver)
    finance.approve(refund, desk.approver)
    desk.settle()
    assert (stripe.paid(payment), differences(desk)) == (sent, [])
