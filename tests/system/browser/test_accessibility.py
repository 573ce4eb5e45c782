"""axe finds no serious fault on any kind of page, light or dark."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.system.browser.people import button, press, reference, sees, send_draft, write


def faults(page):
    found = []
    page.wait_for_load_state()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        found += [
            f"{page.url}, {scheme}: {rule['id']} at {node['target']}: {node['failureSummary']}"
            for rule in Axe().run(page).response["violations"]
            for node in rule["nodes"]
            if rule["impact"] in ("serious", "critical")
        ]
    return found


def test_public_pages(be):
    page, found = be.anyone(), []
    for path in ("/demo/", "/", "/accounts/login/", "/nowhere/"):
        page.goto(path)
        found += faults(page)

    assert found == []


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


@pytest.mark.parametrize(
    ("role", "queue"),
    [("reviewer", "/review/"), ("lead", "/review/inbox/"), ("approver", "/approvals/")],
)
def test_a_queue_and_its_first_item(be, role, queue):
    page = be.staff(role)
    page.goto(queue)
    found = faults(page)
    page.goto(page.locator("td a").first.get_attribute("href"))

    assert found + faults(page) == []


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        ("admin", ["/controls/", "/countdowns/", "/alerts/", "/caps/", "/assistant/"]),
        ("approver", ["/approvals/runs/", "/approvals/owed/", "/approvals/books/"]),
        ("auditor", ["/log/", "/approvals/rates/", "/bookings/", "/bookings/{}/"]),
    ],
)
def test_other_staff_pages(be, role, paths):
    locator = reference(be.passenger("Ada"))
    page, found = be.staff(role), []
    for path in paths:
        assert page.goto(path.format(locator)).ok
        found += faults(page)

    assert found == []
