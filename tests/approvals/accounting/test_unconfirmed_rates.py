"""An unconfirmed rate pays nothing automatically, but it lets a named approver decide."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse

from approvals import rates
from rebooking.core.errors import NotAllowed
from tests.approvals.finance import approve, enter_rate, reject, standing
from tests.world import fresh

WAITS_FOR_A_SECOND = "awaiting_approval no_rate second_approver"


def years_later(desk, years):
    """Move the clock on, and return a flight that is cancelled then."""
    desk.clock.shift(timedelta(days=365 * years))
    return desk.cancelled_flight(hours=24 * 365 * years + 19)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("currency", "dollars", "fare", "cents"),
    [
        ("VES", "0.002", "2000000", 4_000_00),  # No reference
        ("ARS", "0.00055", "6000000", 4_000_01),  # Under the reference, so valued at that
        ("ARS", "0.0002", "600000", 400_01),
        ("EUR", "2", "100", 200_00),
    ],
)
def test_a_sole_approver_decides_and_is_warned(desk, page, currency, dollars, fare, cents):
    enter_rate(currency, dollars, desk.approver)
    refund = desk.refund(fare, currency=currency)
    desk.wait(minutes=11)
    assert standing(refund) == "awaiting_approval no_rate"
    together = f"{reverse('approvals:together')}?request={refund.pk}"
    for address in (refund.get_absolute_url(), together):
        assert f"1 {currency} = {dollars} USD is unconfirmed" in page.get(address).text

    decision = approve(refund, desk.approver)
    desk.settle()
    assert (fresh(refund).state, decision.booking_total_cents) == ("paid", cents)
    assert "with an unconfirmed rate" in decision.grounds


@pytest.mark.slow
@pytest.mark.parametrize("years", [0, 6])
def test_a_wrong_rate_passes_neither_a_limit_nor_the_need_for_a_second(desk, years):
    flight = years_later(desk, years)
    junior = desk.staff("approver", "junior", limit="500")
    enter_rate("EUR", "0.0108", junior)
    refund = desk.refund(booking=desk.booking(flight, fare="4800", currency="EUR"))
    with pytest.raises(NotAllowed, match="must confirm the rate for EUR"):
        approve(refund, junior)
    approve(refund, desk.approver)
    assert standing(refund) == WAITS_FOR_A_SECOND


@pytest.mark.slow
@pytest.mark.parametrize(("years", "state"), [(0, "awaiting_approval"), (4, "paying")])
def test_an_old_reference_counts_for_less_if_its_currency_often_falls(desk, years, state):
    flight = years_later(desk, years)
    enter_rate("ARS", "0.00005", desk.approver)
    refund = desk.refund(booking=desk.booking(flight, fare="12000000", currency="ARS"))
    approve(refund, desk.approver)
    assert fresh(refund).state == state


@pytest.mark.parametrize("currency", ["VES", "EUR"])
def test_the_last_confirmed_rate_is_the_floor(desk, colleague, currency):
    rates.check(enter_rate(currency, "0.2", desk.approver), confirmed=True, actor=colleague)
    desk.wait(hours=25)
    enter_rate(currency, "0.002", desk.approver)
    assert float(rates.estimate(currency).dollars_per_unit) == 0.2


def test_with_nothing_to_compare_a_colleague_must_confirm(desk, colleague):
    rate = enter_rate("VES", "0.002", desk.approver)
    refund = desk.refund("2000000", currency="VES")
    with pytest.raises(NotAllowed, match="must confirm the rate for VES"):
        approve(refund, desk.approver)
    rates.check(rate, confirmed=True, actor=colleague)
    approve(refund, desk.approver)
    assert fresh(refund).state == "paying"


def test_a_discarded_or_stale_rate_counts_for_nothing(desk):
    enter_rate("VES", "0.002", desk.approver)
    desk.wait(hours=25)
    rates.check(enter_rate("VES", "0.002", desk.approver), confirmed=False, actor=desk.approver)
    assert rates.estimate("VES") == rates.Estimate(rates.MAX_DOLLARS_PER_UNIT)


@pytest.mark.slow
@pytest.mark.parametrize("dollars", [None, "0.0002"])
def test_rejecting_needs_no_rate(desk, page, dollars):
    if dollars:
        enter_rate("ARS", dollars, desk.approver)
    refund = desk.refund("900000000", currency="ARS")
    text = page.get(refund.get_absolute_url()).text
    assert ('value="approve"' in text, 'value="reject"' in text) == (False, True)
    reject(refund, desk.approver)
    assert fresh(refund).state == "rejected"
    call_command("verify_audit", stdout=(said := StringIO()))
    assert said.getvalue().startswith("All is in order")


def test_the_first_of_two_approvers_can_still_reject(desk):
    refund = desk.refund("20000", currency="VES")
    senior = desk.staff("approver", "senior", limit="100000")
    approve(refund, senior)
    assert standing(refund) == WAITS_FOR_A_SECOND
    reject(refund, senior)
    assert fresh(refund).state == "rejected"
