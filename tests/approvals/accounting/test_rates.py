"""Exchange rates: typed in or imported, and checked by a second approver when they jump."""

from decimal import Decimal

import pytest
from django.utils import timezone

from approvals import rates
from approvals.models import ExchangeRate, RateCheck
from rebooking.core.errors import Invalid, NotAllowed, Stale
from tests.approvals.accounting.helpers import upload
from tests.approvals.finance import enter_rate, standing

RATES = "/approvals/rates/"


def enter(page, dollars, currency="EUR"):
    return page.post(RATES, {"currency": currency, "dollars_per_unit": dollars}, follow=True).text


def look_again(browser, button):
    rate = ExchangeRate.objects.latest("id")
    return browser.post(f"{RATES}{rate.pk}/", {button: ""}, follow=True).text


def in_force(currency="EUR"):
    rate = rates.fresh(currency)
    return rate and f"{rate.dollars_per_unit.normalize():f}"


def stored(currency, dollars, desk, **fields):
    """As version 0.1.0 let a sole approver store it."""
    return ExchangeRate.objects.create(
        currency=currency,
        dollars_per_unit=Decimal(dollars),
        dated=timezone.now(),
        entered_by=desk.approver.staff,
        **fields,
    )


def agreed(currency, dollars, desk):
    """Confirmed by an approver who has since left."""
    rate = stored(currency, dollars, desk, needs_a_second=True)
    RateCheck.objects.create(rate=rate, approver=desk.admin.staff, confirmed=True)


@pytest.mark.slow
def test_a_lone_approvers_first_rate_values_requests_until_it_is_stale(desk, page):
    assert "Saved: 1 EUR = 1.1 USD" in enter(page, "1.10", "eur")
    assert desk.refund("100.01", currency="EUR").usd_cents == 110_02
    desk.wait(hours=25)
    assert standing(desk.refund("100.01", currency="EUR")) == "awaiting_approval no_rate"


def test_the_page_says_which_currencies_lack_a_fresh_rate(desk, page):
    desk.refund("100", currency="JPY")
    enter(page, "1.10")
    needed = page.get(RATES).context["needed"]
    assert [currency for currency, rate, _ in needed if not rate] == ["CAD", "GBP", "JPY"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("currency", "dollars"),
    [("USD", "1"), ("XYZ", "1"), ("EUR", "0"), ("EUR", "-1"), ("EUR", "NaN"), ("JPY", "150")],
)
def test_nonsense_is_refused(page, currency, dollars):
    response = page.post(RATES, {"currency": currency, "dollars_per_unit": dollars})
    assert 400 <= response.status_code < 500
    assert not ExchangeRate.objects.exists()


def test_a_first_rate_waits_if_there_is_someone_to_check_it(desk, page, colleague):
    assert "A second approver must confirm EUR" in enter(page, "1.1")
    assert in_force() is None
    look_again(desk.browser(colleague), "confirm")
    assert in_force() == "1.1"


def test_only_approvers_enter_or_confirm_rates(desk, colleague):
    with pytest.raises(NotAllowed):
        enter_rate("EUR", "1", desk.admin)
    with pytest.raises(NotAllowed):
        rates.check(enter_rate("EUR", "1", colleague), confirmed=True, actor=desk.admin)


class TestASoleApprover:
    @pytest.mark.parametrize("by_file", [False, True])
    @pytest.mark.parametrize(
        ("currency", "dollars", "fare"),
        [
            ("EUR", "0.0108", "4800"),  # A misplaced point
            ("GBP", "0.76", "500"),  # The wrong way round
            ("EUR", "0.88", "450"),
            ("CAD", "1.40", "100"),
            ("VES", "0.000001", "9000000"),  # No reference
        ],
    )
    def test_an_unlikely_first_rate_pays_nothing(
        self, desk, page, by_file, currency, dollars, fare
    ):
        if by_file:
            upload(page, RATES, f"currency,rate\n{currency},{dollars}")
        else:
            enter(page, dollars, currency)
        refund = desk.refund(fare, currency=currency)
        desk.wait(minutes=11)
        assert (ExchangeRate.objects.count(), standing(refund)) == (1, "awaiting_approval no_rate")

    def test_is_told_why_and_can_put_it_right(self, page):
        assert "Check 1 EUR = 0.0108 USD: it is -99% from about 1.14" in enter(page, "0.0108")
        enter(page, "1.08")
        assert in_force() == "1.08"

    def test_daily_steps_cannot_drift_for_ever(self, desk):
        used = []
        for dollars in ("1.10", "1.05", "1.00", "0.96", "0.92"):
            enter_rate("EUR", dollars, desk.approver)
            used.append(in_force())
            desk.wait(hours=25)
        assert used == ["1.1", "1.05", "1", None, None]

    def test_after_a_month_without_a_rate_they_can_start_again(self, desk):
        enter_rate("EUR", "1.05", desk.approver)
        desk.wait(days=32)
        enter_rate("EUR", "1.20", desk.approver)
        assert in_force() == "1.2"


@pytest.mark.slow
def test_two_approvers_override_the_reference_after_a_devaluation(desk, page, colleague):
    enter(page, "0.0002", "ARS")
    assert in_force("ARS") is None
    assert "Confirm, against the reference" in desk.browser(colleague).get(RATES).text
    look_again(desk.browser(colleague), "confirm")
    assert in_force("ARS") == "0.0002"
    assert "Check" not in enter(page, "0.000195", "ARS")
    refund = desk.refund("1000000", currency="ARS")
    desk.wait(minutes=11)
    assert (refund.usd_cents, standing(refund)) == (195_00, "paid")


def test_a_stale_rate_cannot_be_confirmed(desk, colleague):
    rate = enter_rate("EUR", "0.8", desk.approver)
    desk.wait(hours=25)
    assert not rates.awaiting_confirmation()
    with pytest.raises(Stale, match="too old"):
        rates.check(rate, confirmed=True, actor=colleague)


def test_a_stored_rate_that_nobody_checked_waits_for_a_second_approver(desk, colleague):
    rate = stored("GBP", "0.76", desk)
    assert (in_force("GBP"), list(rates.awaiting_confirmation())) == (None, [rate])
    rates.check(rate, confirmed=True, actor=colleague)
    assert in_force("GBP") == "0.76"


class TestJumps:
    @pytest.fixture(autouse=True)
    def _at_parity(self, desk):
        agreed("EUR", "1", desk)

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("new", "then"), [("1.05", "1.05"), ("0.95", "0.95"), ("1.0501", "1"), ("0.9499", "1")]
    )
    def test_over_five_percent_waits(self, page, new, then):
        enter(page, new)
        assert in_force() == then

    @pytest.mark.parametrize(("hours", "then"), [(23, "0.96"), (25, "0.92")])
    def test_small_steps_add_up_within_a_day(self, desk, hours, then):
        enter_rate("EUR", "0.96", desk.approver)
        desk.wait(hours=hours)
        enter_rate("EUR", "0.92", desk.approver)
        assert in_force() == then

    def test_small_steps_in_one_file_add_up_too(self, desk):
        desk.wait(days=2)
        page = desk.browser(desk.approver)
        upload(page, RATES, "currency,rate,date\nEUR,0.92,2027-02-09\nEUR,0.96,2027-02-08")
        assert in_force() == "0.96"

    @pytest.mark.parametrize(("days", "dollars"), [(30, "1.1"), (60, "0.5")])
    def test_a_stale_rate_is_still_the_measure(self, desk, days, dollars):
        desk.wait(days=days)
        assert enter_rate("EUR", dollars, desk.approver).needs_a_second

    def test_after_a_long_gap_even_the_same_rate_is_confirmed_again(self, desk, colleague):
        desk.wait(days=32)
        enter_rate("EUR", "1", desk.approver)
        assert in_force() is None

    def test_only_another_approver_confirms_and_then_it_is_the_measure(self, desk, page, colleague):
        enter(page, "0.8")
        assert "another approver must confirm" in look_again(page, "confirm")
        assert in_force() == "1"
        look_again(desk.browser(colleague), "confirm")
        enter(page, "0.81")
        assert in_force() == "0.81"

    def test_a_discarded_jump_stays_discarded(self, desk, page, colleague):
        enter(page, "0.8")
        look_again(page, "discard")
        assert "not waiting" in look_again(desk.browser(colleague), "confirm")
        enter(page, "0.8")
        assert in_force() == "1"


class TestFiles:
    def test_a_banks_file_is_imported(self, page):
        text = "Daily rates\n\nCCY;Exchange rate;As of\nUSD;1;\nEUR;1,085;07.02.2027\nJPY;6,7E-03;"
        assert "Saved: 2 rates" in upload(page, RATES, text)
        assert (in_force("EUR"), in_force("JPY")) == ("1.085", "0.0067")

    def test_an_old_rate_does_not_become_fresh_by_being_imported(self, page):
        assert "Saved" in upload(page, RATES, "currency,rate,date\nEUR,1.085,2027-02-01")
        assert in_force() is None

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("row", "complaint"),
        [
            ("GBP,n/a", "is not a rate"),
            ("GBP,", "rate is missing"),
            (",1.27", "currency is missing"),
            ("JPY,150", "the dollars that 1 JPY buys"),
            ("EUR,1.09", "listed twice"),
            ("GBP,1,27", "not a day"),
            ("GBP,1.27,2027-02-09", "not a day"),
            ("GBP,1.27,2027-01-06", "not a day"),
            ("GBP,1.27,2027-02", "not a day"),
            ("GBP,1.27,2027", "not a day"),
            ("GBP,1.27,01/02/2027", "two different days"),
        ],
    )
    def test_one_bad_row_stops_the_whole_file(self, page, row, complaint):
        assert complaint in upload(page, RATES, f"currency,rate,date\nEUR,1.085\n{row}")
        assert not ExchangeRate.objects.exists()

    def test_a_date_with_dots_has_its_day_first(self, clock):
        [quote] = rates.read_file(b"currency,rate,date\nEUR,1.085,01.02.2027")
        assert str(timezone.localdate(quote.dated)) == "2027-02-01"

    def test_a_file_of_only_dollars_is_refused(self):
        with pytest.raises(Invalid, match="no currency but dollars"):
            rates.read_file(b"currency,rate\nUSD,1")

    @pytest.mark.parametrize(
        "day", ["2027-02-05", "20270205", "05/02/2027", "2/5/27", "Fri, 5 Feb 2027", "46423"]
    )
    def test_a_day_may_be_spelled_in_many_ways(self, clock, day):
        [quote] = rates.read_file(f"currency;rate;date\nEUR;$1.085;{day}".encode())
        assert quote.dollars_per_unit == Decimal("1.085")
        assert str(timezone.localdate(quote.dated)) == "2027-02-05"
