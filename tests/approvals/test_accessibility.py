"""Finance's pages in the states that the sweep of every page does not reach."""

import pytest

from approvals import door
from approvals.accounting import payment_runs
from tests import axe, services
from tests.approvals import finance
from tests.approvals.accounting.helpers import approved, preview_results, report
from tests.pages.test_accessibility import server  # noqa: F401

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not services.CHROMIUM, reason="Chromium is not installed."),
]


def draw(desk):
    held, failed, part = (approved(desk, fare) for fare in ("612.00", "700.00", "800.00"))
    payment_runs.create(actor=desk.approver)
    for refund in (held, failed, part):
        report(refund, paid=False)
    report(held, paid=True)
    finance.settle_elsewhere(part, desk.approver, "300")
    rejected, moved = desk.refund("900.00"), desk.refund(payment_reference="ORDER-1")
    door.reject(rejected, reason="Too much.", offer_instead="300", seen=1, actor=desk.approver)
    flight = moved.offer.segments.get().flight
    desk.booking(flight, locator=moved.booking.locator, payment_reference="ORDER-2")
    requests = {"held": held, "failed": failed, "part": part, "rejected": rejected}
    doubted = approved(desk)
    finance.recall(doubted, desk.approver)
    finance.reject(doubted, desk.approver)
    report(doubted, paid=True)
    requests |= {"doubted": doubted, "asked_again": desk.refund(booking=doubted.booking)}
    requests |= {"moved": moved, "cleared": approved(desk)}

    browser = desk.browser(desk.approver)
    pages = {name: browser.get(refund.get_absolute_url()) for name, refund in requests.items()}
    pages["queue"] = browser.get("/approvals/")
    pages["discrepancies"] = browser.get("/approvals/discrepancies/")
    rows = f"{failed.payouts.get().key},paid,TX-1\n{held.payouts.get().key},failed,"
    pages["results"] = preview_results(browser, f"payout,result,reference\n{rows}")
    pages["passenger"] = desk.passenger_browser(part.booking).get(
        f"/trip/{part.booking.conversation.pk}/"
    )
    booking = desk.booking()
    finance.staff_offer(desk, booking, "goodwill", "250")
    pages["cards"] = finance.staff_offer(desk, booking, "goodwill", "99999999")
    return {f"/{name}/": page for name, page in pages.items()}


def test_axe_finds_no_serious_fault(desk, external, server):  # noqa: F811
    server.pages, found = draw(desk), []
    with services.chromium() as browser:
        page = browser.new_page(base_url=f"http://127.0.0.1:{server.server_port}")
        page.add_init_script(axe.SCRIPT)
        for path in server.pages:
            page.goto(path)
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            found += axe.faults(page)
    assert found == []
