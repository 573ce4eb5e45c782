"""Finance's pages."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals.models import ExchangeRate
from rebooking.core import policy_changes
from rebooking.core.policy import DAILY_CAP
from tests.approvals import finance
from tests.world import fresh


@pytest.fixture
def refund(desk):
    return desk.refund("1200.50")


@pytest.fixture
def browser(desk):
    return desk.browser(desk.approver)


def press(browser, refund, action, **fields):
    form = finance.form(refund, action, **fields)
    return browser.post(refund.get_absolute_url(), form, follow=True)


@pytest.mark.slow
def test_the_queue_lists_only_what_needs_a_decision(desk, browser, refund):
    automatic = desk.refund("10.00")
    page = browser.get("/approvals/").text
    assert f'href="{refund.get_absolute_url()}">{refund.booking.locator}<' in page
    assert automatic.booking.locator not in page


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["1200.50", "1,200.5", "$1200.50", " 1200.50 usd "])
def test_typing_the_amount_approves(browser, refund, typed):
    assert "You approved $1,200.50" in press(browser, refund, "approve", amount=typed).text
    assert fresh(refund).state == "paying"


@pytest.mark.slow
def test_a_decision_leads_back_to_the_same_place_in_the_queue(browser, refund):
    address = f"{refund.get_absolute_url()}?kind=refund"
    assert f'href="{address}"' in browser.get("/approvals/?kind=refund&other=1").text
    answer = browser.post(address, finance.form(refund, "approve", amount="1200.50"))
    assert answer["Location"] == "/approvals/?kind=refund"


@pytest.mark.slow
def test_an_automatic_refund_can_be_vetoed_from_its_page_which_later_says_what_allowed_it(desk):
    refund, browser = desk.refund(), desk.browser(desk.approver)
    address, veto = refund.get_absolute_url(), f"/countdowns/{refund.countdown.pk}/veto/"
    assert f'href="{address}"' in browser.get("/countdowns/").text
    assert veto in browser.get(address).text
    desk.wait(minutes=10)
    page = browser.get(address).text
    assert (veto in page, "Cleared automatically" in page) == (False, True)


def test_a_loosening_is_listed_before_refunds_that_are_due_sooner(desk, browser):
    desk.refund()
    policy_changes.propose(DAILY_CAP, "60000", seen=50_000_00, actor=desk.admin)
    listed = browser.get("/countdowns/").context["page"]
    assert [bool(countdown.booking_id) for countdown in listed] == [False, True]


def test_giving_a_reason_rejects(browser, refund):
    assert "You rejected" in press(browser, refund, "reject", reason="A duplicate.").text
    assert refund.decisions.get().reason == "A duplicate."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "fields", "status", "says"),
    [
        ("approve", {"amount": "1200"}, 400, "but the request is for $1,200.50"),
        ("approve", {}, 400, "Type the amount"),
        ("approve", {"amount": "1200.50\0"}, 400, "Null characters"),
        ("approve", {"amount": "1200.50", "seen": ""}, 400, "required"),
        ("approve", {"amount": "1200.50", "seen": 10**30}, 409, "The booking changed"),
        ("reject", {}, 400, "Give a reason"),
        ("reject", {"reason": "x" * 501}, 400, "at most 500"),
        ("retry", {}, 409, "awaiting approval"),
        ("pay", {}, 400, "valid choice"),
    ],
)
def test_a_bad_form_says_why_and_changes_nothing(browser, refund, action, fields, status, says):
    page = press(browser, refund, action, **fields)
    assert (page.status_code, fresh(refund).state) == (status, "awaiting_approval")
    assert says in page.text


@pytest.mark.slow
def test_a_form_left_open_while_a_colleague_decided_changes_nothing(desk, browser, refund):
    finance.reject(refund, desk.staff("approver", "colleague"))
    page = press(browser, refund, "approve", amount="1200.50")
    assert (page.status_code, fresh(refund).state) == (409, "rejected")
    assert "now rejected" in page.text


def test_a_link_decides_nothing(browser, refund):
    browser.get(refund.get_absolute_url(), finance.form(refund, "approve", amount="1200.50"))
    assert not refund.decisions.exists()


def test_a_form_from_another_site_decides_nothing(desk, refund):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(desk.approver.staff)
    assert press(browser, refund, "approve", amount="1200.50").status_code == 403
    assert not refund.decisions.exists()


@pytest.mark.slow
def test_only_someone_who_may_decide_sees_the_buttons(desk, refund):
    viewers = [desk.approver, desk.staff("approver", "junior", limit="500"), desk.auditor]
    pages = [desk.browser(viewer).get(refund.get_absolute_url()).text for viewer in viewers]
    assert [">Approve<" in page for page in pages] == [True, False, False]


@pytest.mark.slow
def test_a_failed_payout_is_retried_from_its_page(desk, bank, browser):
    refund, bank.declines = desk.refund(), True
    desk.wait(minutes=10)
    assert "The card is closed." in browser.get(refund.get_absolute_url()).text
    press(browser, refund, "retry")
    assert fresh(refund).state == "paying"


def test_a_rate_is_entered_and_listed(browser):
    form = {"currency": "eur", "dollars_per_unit": "1,0850"}
    assert "1 EUR = 1.085 USD" in browser.post("/approvals/rates/", form, follow=True).text


@pytest.mark.slow
@pytest.mark.parametrize("rate", ["", "NaN", "Infinity", "1e-20", "1,0,8", "108"])
def test_a_bad_rate_is_refused(browser, rate):
    page = browser.post("/approvals/rates/", {"currency": "EUR", "dollars_per_unit": rate})
    assert (page.status_code, ExchangeRate.objects.count()) == (400, 0)


@pytest.mark.slow
def test_the_log_makes_no_query_for_each_decision(desk):
    auditor, counts = desk.browser(desk.auditor), []
    for _ in range(3):
        finance.approve(desk.refund("500.00"), desk.approver)
        with CaptureQueriesContext(connection) as queries:
            auditor.get("/log/?kind=money")
        counts.append(len(queries))
    assert counts[1] == counts[2]
