"""A family's way through a cancellation by button, on a small phone."""

import pytest
from playwright.sync_api import expect

from tests.axe import faults
from tests.system.browser.people import PHONE, offered, press, sees
from tests.system.browser.test_phone import width

pytestmark = pytest.mark.slow


def test_one_parent_is_refunded_and_the_rest_fly_with_the_baby_on_a_lap(be):
    be.a_request_is_meant_to_fail = True
    family = be.passenger("Elena")
    sees(family, "Lina Moreau (infant on a lap)")
    family.get_by_role("link", name="Choose passengers or directions").click()
    for name in ("Elena", "Hugo"):
        family.get_by_label(name).uncheck()
    press(family, "See the refund")
    expect(family.get_by_role("alert")).to_contain_text("A child must stay with an adult")
    expect(family.get_by_label("Elena")).not_to_be_checked()
    expect(family.get_by_role("alert")).to_be_focused()
    widths, found = [width(family)], faults(family)
    family.evaluate("document.documentElement.style.fontSize = '200%'")
    assert width(family) == PHONE["viewport"]["width"]

    family.get_by_label("Hugo").check()
    for name in ("Theo", "Lina"):
        family.get_by_label(name).uncheck()
    press(family, "See the refund")
    expect(family.locator(".offer.shown")).to_contain_text("For Hugo Moreau only")
    offered(family).first.click()
    sees(family, "It is for Hugo.")

    press(family, "Find flights to Orlando")
    expect(family.locator(".offer.shown").first).to_contain_text("2 seats held, and Lina on a lap")
    found += faults(family)
    offered(family).first.click()
    sees(family, "Elena, Theo and Lina are now booked on")
    expect(family.get_by_label("Your flights").get_by_role("heading")).to_have_count(2)

    assert [*widths, width(family)] == [PHONE["viewport"]["width"]] * 2
    assert found + faults(family) == []
