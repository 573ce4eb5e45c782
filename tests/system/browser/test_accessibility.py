"""What only the running demo shows. `tests/pages` takes axe over every other page."""

import pytest

from tests.axe import faults
from tests.system.browser.people import open_from, press, sees, write

pytestmark = pytest.mark.slow


def test_the_guide(be):
    assert faults(be.anyone()) == []


def test_a_marked_draft_with_findings_and_its_categories(be):
    ada, reviewer = be.passenger("Ada"), be.staff("reviewer")
    write(ada)
    open_from(reviewer, "/review/", ada)
    reviewer.get_by_label("The assistant's draft").fill("JFK is shut. We will call you about $5.")
    sees(reviewer, "A promise that nothing backs")
    found = faults(reviewer)
    press(reviewer, "Reject")

    assert found + faults(reviewer) == []
