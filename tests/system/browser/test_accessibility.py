"""What only the running demo shows. `tests/pages` takes axe over every other page."""

import pytest
from playwright.sync_api import expect

from tests.axe import faults
from tests.system.browser.people import button, open_from, press, sees, send_draft, write


def test_the_guide(be):
    assert faults(be.anyone()) == []


@pytest.mark.parametrize(("name", "outcome"), [("Ada", "Confirmed"), ("Carmen", "Finance team")])
def test_the_passenger_s_page(be, name, outcome):
    passenger = be.passenger(name)
    write(passenger)
    send_draft(be.staff("reviewer"), passenger)
    expect(button(passenger, "Accept").first).to_be_visible()
    found = faults(passenger)
    press(passenger, "Accept")
    sees(passenger, outcome)

    assert found + faults(passenger) == []


def test_a_marked_draft_with_findings_and_its_categories(be):
    ada, reviewer = be.passenger("Ada"), be.staff("reviewer")
    write(ada)
    open_from(reviewer, "/review/", ada)
    reviewer.get_by_label("The assistant's draft").fill("JFK is shut. We will call you about $5.")
    sees(reviewer, "A promise outside this channel")
    found = faults(reviewer)
    press(reviewer, "Reject")

    assert found + faults(reviewer) == []
