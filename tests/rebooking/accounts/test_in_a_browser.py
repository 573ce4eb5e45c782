"""Sessions and reloads that only a real browser shows."""

import pytest
from playwright.sync_api import expect

from rebooking.core.models import ApiKey
from review.models import Draft
from tests import axe, services
from tests.rebooking.accounts.helpers import Phone
from tests.review.helpers import drafted
from tests.world import PASSWORD

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not services.CHROMIUM, reason="Chromium is not installed."),
]


def sign_in(page, name):
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


@pytest.fixture
def page(live_server, desk, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with services.chromium() as browser:
        context = browser.new_context(base_url=live_server.url)
        context.set_default_timeout(45_000)
        yield context.new_page()
        browser.close()


def test_an_admin_sets_up_a_second_factor_and_comes_back_with_a_recovery_code(desk, page, settings):
    settings.DESK_REQUIRE_MFA = True
    page.goto("/keys/")
    sign_in(page, "admin")
    expect(page.get_by_role("img", name="QR code").locator("svg")).to_be_visible(timeout=45_000)
    faults = axe.faults(page)
    page.get_by_label("Code that it shows").fill(Phone(page.content()).code())
    page.get_by_role("button", name="Set it up").click()
    recovery_code = page.locator(".recovery-codes code").first.inner_text()
    faults += axe.faults(page)
    page.get_by_role("link", name="I have kept them").click()
    page.wait_for_url("**/keys/")

    page.context.clear_cookies()
    page.goto("/keys/")
    sign_in(page, "admin")
    page.get_by_label("Code").fill("000")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("alert")).to_have_text("That code is not right.", timeout=45_000)
    faults += axe.faults(page)
    page.get_by_label("Code").fill(recovery_code)
    page.get_by_role("button", name="Continue").click()
    page.wait_for_url("**/keys/")
    expect(page.get_by_text("Recovery codes left: 9.")).to_be_visible()
    assert faults == []


def test_an_edit_outlives_the_session_that_it_began_in(desk, page):
    draft = drafted(desk, desk.booking())
    page.goto(draft.get_absolute_url())
    sign_in(page, "reviewer")
    page.wait_for_selector("html[data-ready]")
    desk.reviewer.staff.end_sessions()
    page.locator("#text").fill("Words typed too late.")

    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in again").click()
    sign_in(opened.value, "reviewer")
    opened.value.wait_for_url("**/accounts/")
    opened.value.close()

    expect(page.locator("#saved")).to_have_text("Saved", timeout=45_000)
    assert Draft.objects.get().edit == "Words typed too late."


def test_reloading_the_page_of_a_new_key_issues_no_second_one(desk, page):
    page.goto("/keys/")
    sign_in(page, "admin")
    page.get_by_label("Who holds it").fill("Reservations")
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Issue it").click()
    secret = page.locator("#secret").inner_text()

    page.reload()

    expect(page.get_by_role("main")).to_contain_text("This form was sent before")
    expect(page.get_by_text(f"…{secret[-4:]}")).to_be_visible()
    assert ApiKey.objects.count() == 1
