"""Finance's queue and a request's page: what they list, and what they cost."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import questions
from approvals.accounting import payment_runs
from rebooking.core.models import Role
from rebooking.models import Offer
from tests.approvals import finance
from tests.approvals.accounting.helpers import approved, asked_for, report

pytestmark = pytest.mark.usefixtures("external")


def queries(page, address):
    with CaptureQueriesContext(connection) as made:
        assert page.get(address).status_code == 200
    return len(made)


def listed(page, query):
    context = page.get(f"/approvals/?{query}").context
    assert context["totals"]["count"] == len(context["rows"])
    return [refund.booking.locator for refund, _ in context["rows"]]


@pytest.mark.slow
@pytest.mark.parametrize("few_matches", [0, 500])
def test_filters_and_search_narrow_the_queue_and_its_totals(desk, monkeypatch, few_matches):
    monkeypatch.setattr("approvals.views.decisions._FEW_MATCHES", few_matches)
    report(approved(desk, locator="PAID01"), paid=True)
    report(approved(desk, locator="FAILED"), paid=False)
    desk.wait(days=40)
    desk.refund("50.00", locator="EUROS1", currency="EUR", passengers=[("Zoë", "Müller")])
    asked_for(desk, Offer.Kind.VOUCHER, "450.00", desk.booking(locator="VOUCH1"))

    expected = {
        "state=paid": ["PAID01"],
        "state=any&due=overdue": ["FAILED"],
        "reason=no_rate": ["EUROS1"],
        "kind=voucher": ["VOUCH1"],
        "currency=EUR": ["EUROS1"],
        "q=muller": ["EUROS1"],
        "q=vouch": ["VOUCH1"],
        "q=paid01": [],
        "q=paid01&state=any": ["PAID01"],
    }
    page = desk.browser(desk.approver)
    assert {query: listed(page, query) for query in expected} == expected
    assert listed(page, "")[0] == "FAILED"
    totals = page.get("/approvals/?state=any").context["totals"]
    assert (list(map(str, totals["sums"])), totals["overdue"]) == (["€50.00", "$1,450.00"], 1)


@pytest.mark.slow
@pytest.mark.parametrize("query", ["", "?state=any&reason=over_the_line", "?q=okafor"])
def test_the_queue_costs_the_same_however_many_requests_there_are(desk, page, query):
    def one_of_each():
        report(approved(desk), paid=False)
        questions.ask(desk.refund("500.00", party=2), "Why?", actor=desk.approver)
        asked_for(desk, Offer.Kind.VOUCHER, "450.00")
        return queries(page, f"/approvals/{query}")

    assert one_of_each() == one_of_each() == one_of_each()


@pytest.mark.slow
def test_a_requests_page_costs_the_same_however_long_its_history(desk, page):
    flight = desk.cancelled_flight()
    booking = desk.booking(flight, fare="500.00")
    refund = approved(desk, booking=booking)

    def one_more_of_everything(name):
        approver, reviewer = desk.staff(Role.APPROVER, f"a{name}"), desk.staff(Role.REVIEWER, name)
        payment_runs.create(actor=approver)
        report(refund, paid=False)
        questions.answer(questions.ask(refund, "Why?", actor=approver), "So.", actor=reviewer)
        desk.write(booking, "Any news?")
        [offer] = desk.show(booking, goodwill="10.00", by=reviewer)
        desk.accept(offer)
        desk.booking(flight, fare="500.00", locator=booking.locator, payment_reference=name)
        finance.retry(refund, approver)
        count = queries(page, refund.get_absolute_url())
        finance.approve(refund, approver)
        return count

    counts = [one_more_of_everything(name) for name in "xyz"]
    assert (refund.decisions.count(), refund.payouts.count()) == (4, 4)
    assert counts == [counts[0]] * 3
