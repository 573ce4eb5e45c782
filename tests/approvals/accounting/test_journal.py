"""The journal, closed months, and the report of what is owed."""

import hashlib
from collections import Counter
from datetime import date
from decimal import Decimal
from functools import partial

import pytest
from django.db import IntegrityError, transaction

from approvals import journal
from approvals.models import ClosedMonth, JournalLine
from rebooking.bookings.reports import ReportedSegment
from rebooking.core.errors import NotAllowed
from rebooking.core.money import Money
from rebooking.models import Offer
from tests.approvals import finance
from tests.approvals.accounting.helpers import approved, asked_for, download, report, table
from tests.world import START

pytestmark = pytest.mark.usefixtures("external")

FEBRUARY, MARCH = "/approvals/books/2027-02", "/approvals/books/2027-03"


def balances(page, month=FEBRUARY):
    """Each account's debit in the export, once every entry has been seen to balance."""
    accounts, entries = Counter(), Counter()
    for row in table(page, f"{month}.csv"):
        debit = Decimal(row["debit"] or 0) - Decimal(row["credit"] or 0)
        accounts[row["account"]] += debit
        entries[row["entry"], row["currency"]] += debit
    assert not any(entries.values())
    return {account: debit for account, debit in accounts.items() if debit}


def close(desk, month):
    return desk.browser(desk.approver).post(f"{month}/close/", follow=True).text


@pytest.mark.slow
def test_it_follows_a_refund_through_failure_retry_payment_and_return(desk, page):
    owed, paid = {"fare": 500, "payable": -500}, {"fare": 500, "cash": -500}
    refund = desk.refund("500.00")
    assert balances(page) == {}
    for step, then in [
        (partial(finance.approve, refund, desk.approver), owed),
        (partial(report, refund, paid=False), owed),
        (partial(finance.retry, refund, desk.approver), owed),
        (partial(report, refund, paid=True), paid),
        (partial(report, refund, paid=False), owed),
    ]:
        step()
        assert balances(page) == then


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failed_before", "left"), [(False, {}), (True, {"fare": 200, "payable": -200})]
)
def test_a_recall_is_reversed_unless_the_money_stays_owed(desk, page, failed_before, left):
    refund = desk.refund("200.00")
    desk.wait(minutes=10)
    if failed_before:
        report(refund, paid=False)
        finance.retry(refund, desk.approver)
    desk.policy(kill_switch="on")
    desk.settle()

    assert finance.payout_states(refund)[-1] == "recalled"
    assert refund.journal.exists()
    assert balances(page) == left


@pytest.mark.slow
def test_fare_tax_extras_compensation_and_vouchers_are_kept_apart(desk, page):
    flight = desk.cancelled_flight()
    priced = ReportedSegment(flight, Money(300_00), taxes=Money(40_00), extras=Money(25_00))
    approved(desk, party=2, segments=[priced])
    desk.goodwill(desk.booking(), "30.00")
    asked_for(desk, Offer.Kind.VOUCHER, "75.00")
    desk.wait(minutes=10)

    costs = {"fare": 600, "tax": 80, "extras": 50, "compensation": 30, "vouchers": 75}
    assert balances(page) == {**costs, "payable": -760, "voucher_liability": -75}
    assert "$760.00" in page.get("/approvals/books/").text


@pytest.mark.slow
def test_each_currency_has_its_own_journal_in_its_own_units(desk, page):
    finance.enter_rate("JPY", "0.0067", desk.approver)
    approved(desk, "90000", currency="JPY")
    approved(desk, "500.00")
    assert balances(page, f"{FEBRUARY}/JPY") == {"fare": 90_000, "payable": -90_000}
    assert balances(page, f"{FEBRUARY}/USD") == {"fare": 500, "payable": -500}


def test_the_export_keeps_its_form_and_makes_formulas_harmless(desk, page):
    refund = approved(desk, locator="ABC123", payment_reference="=1+1")
    entry = f'"2027-02-07","R{refund.pk}.1"'
    assert download(page, f"{FEBRUARY}.csv").decode().split("\r\n") == [
        '"date","entry","account","currency","debit","credit","booking","memo","reference"',
        f'{entry},"fare","USD",500.00,"","ABC123","Refund: paying","\'=1+1"',
        f'{entry},"payable","USD","",500.00,"ABC123","Refund: paying","\'=1+1"',
        "",
    ]


class TestClosingAMonth:
    @pytest.fixture
    def refund(self, desk):
        """Paid in February. It is now March."""
        refund = approved(desk)
        report(refund, paid=True)
        desk.wait(days=25)
        return refund

    @pytest.mark.slow
    @pytest.mark.parametrize("clock_is_slow", [False, True])
    def test_later_news_goes_in_the_next_month(self, desk, refund, clock_is_slow):
        page = desk.browser(desk.approver)
        before = download(page, f"{FEBRUARY}.csv")
        assert "February 2027 is closed" in close(desk, FEBRUARY)
        if clock_is_slow:
            desk.clock.move_to(START)
        report(refund, paid=False)

        assert download(page, f"{FEBRUARY}.csv") == before
        assert ClosedMonth.objects.get().sha256 == hashlib.sha256(before).hexdigest()
        assert balances(page, MARCH) == {"cash": 500, "payable": -500}

    @pytest.mark.slow
    @pytest.mark.parametrize("month", [date(2027, 2, 1), date(2027, 1, 1)])
    def test_the_database_refuses_an_entry_in_or_before_it(self, desk, refund, month):
        close(desk, FEBRUARY)
        line = JournalLine.objects.first()
        line.pk, line.month = None, month
        with pytest.raises(IntegrityError, match="that month is closed"), transaction.atomic():
            line.save()

    @pytest.mark.slow
    def test_months_close_once_in_order_and_only_when_over(self, desk, refund):
        assert "March 2027 has not ended" in close(desk, MARCH)
        desk.wait(days=31)
        assert "Close February 2027 first" in close(desk, MARCH)
        close(desk, FEBRUARY)
        assert "already closed" in close(desk, FEBRUARY)
        assert "March 2027 is closed" in close(desk, MARCH)

    def test_only_an_approver_closes_one(self, desk, refund):
        with pytest.raises(NotAllowed):
            journal.close_month(date(2027, 2, 1), actor=desk.auditor)

    @pytest.mark.postgresql
    @pytest.mark.parametrize("locked", [True, False])
    def test_closing_waits_for_an_entry_that_is_being_posted(self, desk, race, unlock, locked):
        refund, february = desk.refund("500.00"), date(2027, 2, 1)
        if not locked:
            unlock("approvals.journal")

        def close_at_midnight():
            desk.clock.shift(25 * 86_400)
            return journal.close_month(february, actor=desk.approver)

        _, closed = race(
            partial(finance.approve, refund, desk.approver),
            close_at_midnight,
            pause_after="approvals.journal.post_all",
        )
        assert (closed.sha256 == journal.month_sha256(february)) == locked


@pytest.mark.slow
def test_the_owed_report_lists_all_that_is_unpaid_and_nothing_else(desk, page):
    report(approved(desk, "501.00"), paid=True)
    finance.reject_as_not_owed(desk.refund("502.00"), desk.approver)
    finance.withdraw(desk.refund("503.00"))
    report(approved(desk, "600.00"), paid=False)
    approved(desk, "700.00")
    desk.refund("800.00")
    desk.refund("100.00")

    assert [(row["amount"], row["state"]) for row in table(page, "/approvals/owed.csv")] == [
        ("600.00", "failed"),
        ("700.00", "paying"),
        ("800.00", "awaiting_approval"),
        ("100.00", "in_veto_window"),
    ]
    assert "$2,200.00" in page.get("/approvals/owed/").text


class TestTheClosingBalance:
    def owed(self, desk):
        """By currency, once Books, Owed and Owed's export have been seen to agree."""
        page = desk.browser(desk.approver)
        latest = page.get("/approvals/books/").context["months"][0]
        subtotals = page.get("/approvals/owed/").context["subtotals"]
        exported = Counter()
        for row in table(page, "/approvals/owed.csv"):
            exported[row["currency"]] += Decimal(row["amount"]) * (row["in_books"] == "yes")
        closing = {sum_.currency: sum_.decimal for sum_ in latest.closing if sum_.minor}
        assert closing == {sum_.currency: sum_.decimal for sum_, *_ in subtotals if sum_.minor}
        assert closing == +exported
        for month in journal.month_summaries():
            columns = zip(month.opening, *month.movements.values(), strict=True)
            added_up = [sum(amount.minor for amount in column) for column in columns]
            assert added_up == [amount.minor for amount in month.closing]
        return closing

    def test_owed_matches_it_in_every_month_and_currency(self, desk):
        first, second = approved(desk, "542.75"), approved(desk, "612.35")
        approved(desk, "300000.50", currency="HUF")
        desk.refund("9000.00")
        assert self.owed(desk) == {"USD": Decimal("1155.10"), "HUF": Decimal("300000.50")}
        report(second, paid=False)
        desk.wait(days=25)
        report(first, paid=True)
        assert self.owed(desk) == {"USD": Decimal("612.35"), "HUF": Decimal("300000.50")}
        desk.wait(days=61)
        report(first, paid=False)
        assert self.owed(desk)["USD"] == Decimal("1155.10")

        dollars = {
            f"{month.first_day:%b}": str(month.closing[1]) for month in journal.month_summaries()
        }
        assert dollars == {
            "Feb": "$1,155.10",
            "Mar": "$612.35",
            "Apr": "$612.35",
            "May": "$1,155.10",
        }
        page = desk.browser(desk.approver)
        assert "HUF300,000.50" in page.get("/approvals/books/").text
        assert all(text in page.get("/approvals/owed/").text for text in ("$1,155.10", "$9,000.00"))

    @pytest.mark.slow
    def test_it_follows_recalls_write_offs_and_money_settled_elsewhere(self, desk):
        refund, goodwill = approved(desk), desk.goodwill(desk.booking(), "30.00")
        finance.recall(refund, desk.approver)
        assert self.owed(desk) == {}
        finance.settle_elsewhere(refund, desk.approver, "120.00")
        assert self.owed(desk) == {"USD": 380}
        desk.wait(minutes=10)
        report(goodwill, paid=False)
        assert self.owed(desk) == {"USD": 410}
        finance.write_off(goodwill, desk.approver)
        assert self.owed(desk) == {"USD": 380}
        finance.settle_elsewhere(refund, desk.approver, "380.00")
        finance.reject(desk.refund("700.00"), desk.approver)
        assert self.owed(desk) == {}
        accounts = {"fare": 500, "elsewhere": -500, "compensation": 30, "written_off": -30}
        assert balances(desk.browser(desk.approver)) == accounts
        assert "$700.00" in desk.browser(desk.approver).get("/approvals/owed/").text

    @pytest.mark.slow
    def test_a_quiet_month_is_closed_with_a_later_one(self, desk):
        approved(desk)
        desk.wait(days=90)
        close(desk, FEBRUARY)
        close(desk, "/approvals/books/2027-04")
        assert [month.is_open for month in journal.month_summaries()] == [True, False, False, False]


@pytest.mark.slow
def test_the_metric_of_cash_paid_takes_back_a_return(desk, client):
    def paid_out():
        lines = client.get("/metrics").text.splitlines()
        return [line.split()[1] for line in lines if line.startswith("desk_paid_out_amount{")]

    report(refund := approved(desk), paid=True)
    assert paid_out() == ["500.0"]
    report(refund, paid=False)
    assert paid_out() == ["0.0"]
    finance.find(refund, "no_change", desk.approver)
    finance.retry(refund, desk.approver)
    report(refund, paid=True)
    assert paid_out() == ["500.0"]
