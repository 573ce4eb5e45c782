import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from review.models import Category
from review.oversight import dashboard, formats
from tests.review.oversight.helpers import NEXT_RELEASE, admitted, catch_up, phase, review


def test_a_new_desk_says_what_is_still_needed(desk):
    for span in ("24h", "90d", "nonsense"):
        page = desk.browser(desk.lead).get("/oversight/", {"span": span}).text
        assert page.count("Not met") == 3
        assert page.count("Nothing to measure") == 8
        assert "Return to Output Gate" not in page


@pytest.mark.slow
def test_who_may_open_the_pages(desk):
    people = (desk.lead, desk.admin, desk.auditor, desk.reviewer, desk.approver)
    browsers = [desk.browser(person) for person in people]
    for page in ("/oversight/", "/oversight/edits/", "/oversight/second-looks/"):
        assert [browser.get(page).status_code for browser in browsers] == [200, 200, 200, 403, 403]


@pytest.mark.slow
def test_the_dashboard_draws_its_figures_without_more_queries_for_more_work(desk):
    lead = desk.browser(desk.lead)

    def after_a_review(**how):
        review(desk, admitted(desk, release=how.pop("release")), **how)
        catch_up()
        with CaptureQueriesContext(connection) as queries:
            return lead.get("/oversight/?span=7d").text, len(queries)

    _, at_first = after_a_review(release="a")
    after_a_review(release="b")
    page, later = after_a_review(release="b", text=None, by=desk.lead)

    assert later == at_first
    assert "<title>Sun 7 Feb: 50%</title>" in page
    assert '<td class="number">50%</td><td class="number">100%</td>' in page
    assert "A reviewer rejected the draft" in page


@pytest.mark.slow
def test_a_lead_returns_to_output_gate_from_the_dashboard(desk, periodic):
    lead = desk.browser(desk.lead)
    assert "Return to Output Gate" in lead.get("/oversight/").text
    assert "Return to Output Gate" not in desk.browser(desk.auditor).get("/oversight/").text

    page = lead.post("/oversight/output-gate/", {"reason": "<i>Complaints"}, follow=True).text

    assert phase() == ("output_gate", "ordered")
    assert "&lt;i&gt;Complaints" in page
    assert "The end of the pause" in page


@pytest.mark.slow
def test_edits_are_listed_by_category_and_release(desk):
    review(desk, admitted(desk))
    review(desk, admitted(desk), text="Thank you for waiting.", category=Category.SPEC)
    review(desk, admitted(desk, release=NEXT_RELEASE), text=None, category=Category.SCOPE)
    admin = desk.browser(desk.admin)

    def listed(**filters):
        page = admin.get("/oversight/edits/", filters)
        return [review.verdict for review, _ in page.context["edits"]]

    assert listed() == ["rejected", "edited"]
    assert listed(category=1) == ["edited"]
    assert listed(release=NEXT_RELEASE) == ["rejected"]
    assert listed(release=NEXT_RELEASE, category=1) == []
    assert '<ins class="good">waiting.</ins>' in admin.get("/oversight/edits/").text
    assert "Category: Select a valid choice" in admin.get("/oversight/edits/?category=9").text


def test_a_line_breaks_where_there_is_no_figure():
    chart = dashboard.line_chart(list("abcd"), {"one": [0, 10, None, 35]}, formats.number)

    assert chart.lines[0].path == "M12.5,100.0 37.5,75.0M87.5,12.5"
    assert chart.ticks == ["40", "20", "0"]
    assert chart.rows == [("d", ["35"]), ("b", ["10"]), ("a", ["0"])]


def test_a_near_miss_never_reads_as_the_threshold():
    assert [formats.percent(share) for share in (0.91999, 0.92, 0.57)] == ["91.9%", "92%", "57%"]
