"""The event log's page: finding who allowed what, and taking the answer away."""

import pytest

from rebooking.core import chain, policy_changes
from rebooking.core.models import Event
from rebooking.core.policy import DAILY_CAP
from rebooking.core.views import LOG_TOPICS, LogFilterForm
from tests.approvals.accounting.helpers import approved, table


@pytest.fixture
def auditor(desk):
    """On 8 February, after a refund was approved on each of two days."""
    approved(desk, locator="FIRST1")
    desk.wait(days=1)
    desk.write(approved(desk, locator="SECOND").booking, "A long story. " * 20 + "Its end.")
    chain.seal()
    return desk.browser(desk.auditor)


def found(browser, query):
    history = browser.get(f"/log/?{query}").context["history"]
    return [(event.locator, event.kind) for event, _ in history]


@pytest.mark.slow
def test_it_is_narrowed_by_booking_person_kind_and_day(auditor):
    first, second = (("FIRST1", "finance.approved"), ("SECOND", "finance.approved"))
    expected = {
        "kind=finance.approved": [second, first],
        "kind=finance.approved&booking=first1": [first],
        "kind=finance.approved&until=2027-02-07": [first],
        "kind=finance.approved&since=2027-02-08&until=2027-02-08": [second],
        "kind=finance.approved&who=desk": [],
        "kind=money&who=staff:approver&booking=SECOND": [
            ("SECOND", "refund.cleared_for_payment"),
            second,
        ],
        "kind=replies&booking=FIRST1": [("FIRST1", "staff.replied")],
        "kind=access&booking=FIRST1": [],
        "booking=NOSUCH": [],
    }
    assert {query: found(auditor, query) for query in expected} == expected


@pytest.mark.slow
def test_policy_shows_who_asked_for_a_loosening(desk, auditor):
    desk.refund()
    policy_changes.propose(DAILY_CAP, "60000", seen=50_000_00, actor=desk.admin)
    assert found(auditor, "kind=policy&who=staff:admin") == [(None, "countdown.started")]


@pytest.mark.slow
def test_each_event_is_under_one_topic(desk, auditor):
    desk.refund()
    ids = [event.pk for topic in LOG_TOPICS for event in LogFilterForm({"kind": topic}).matching()]
    assert sorted(ids) == sorted(Event.objects.values_list("pk", flat=True))


@pytest.mark.slow
def test_a_filter_that_makes_no_sense_says_so_and_finds_nothing(auditor):
    for query in ("since=soon", "until=9999-12-31", "who=staff:nobody", "booking=%00", "kind=%"):
        page = auditor.get(f"/log/?{query}")
        assert (page.context["history"], '_error">' in page.text) == ([], True), query


@pytest.mark.slow
def test_it_names_the_booking_and_the_year_and_cuts_quotes_short(auditor):
    page = auditor.get("/log/?kind=passenger.wrote").text
    assert '"/bookings/SECOND/"' in page
    assert "8 February 2027" in page
    assert "A long story." in page
    assert "Its end." not in page


@pytest.mark.slow
def test_its_head_is_one_that_the_chain_bears_out(auditor):
    assert auditor.get("/log/").context["head"] == chain.verify(None).head


@pytest.mark.slow
def test_an_export_follows_the_filters_holds_no_words_and_is_logged(auditor):
    rows = table(auditor, "/log.csv?booking=SECOND")
    assert {row["booking"] for row in rows} == {"SECOND"}
    assert [row["actor"] for row in rows if row["kind"] == "finance.approved"] == ["approver"]
    assert "long story" not in str(rows)
    assert Event.objects.get(kind="log.exported").actor_name == "auditor"
