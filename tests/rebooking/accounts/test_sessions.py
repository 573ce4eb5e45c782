"""Signing in with a password, and when a session ends."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from review.models import Draft
from tests.rebooking.accounts.helpers import NEW_PASSWORD, lands, logged, sign_in
from tests.review.helpers import drafted
from tests.world import PASSWORD

POLL = {"HX-Request": "true"}


def test_polling_is_not_activity_and_typing_is(desk):
    desk.policy(staff_idle_time="30m")
    draft = drafted(desk, desk.booking())
    passenger = desk.passenger_browser(draft.conversation.booking)
    passenger.force_login(desk.lead.staff)
    away, typing, keep = sign_in("lead"), sign_in("reviewer"), f"{draft.get_absolute_url()}keep/"

    desk.clock.shift(29 * 60)
    assert "HX-Refresh" not in away.get("/review/", headers=POLL)
    assert away.post(keep).status_code == 200
    typing.post(keep, {"text": "Half a reply", "is_changed": True})

    desk.clock.shift(2 * 60)
    assert away.get("/review/", headers=POLL)["Desk-Signed-Out"]
    assert "away for a while" in away.get("/review/", follow=True).text
    assert lands(typing) == "/review/"
    assert Draft.objects.get().edit == "Half a reply"
    assert lands(passenger) == "/accounts/login/"
    assert passenger.get(f"/trip/{draft.conversation.pk}/").status_code == 200


def test_activity_is_written_once_a_minute_and_a_session_still_ends(desk):
    desk.policy(staff_idle_time="12h")
    browser = sign_in("auditor")
    desk.clock.shift(11 * 3600)
    with CaptureQueriesContext(connection) as queries:
        assert [browser.get("/home/")["Location"] for _ in range(3)] == ["/log/"] * 3
    assert sum(query["sql"].startswith("UPDATE") for query in queries) == 1
    desk.clock.shift(3601)
    assert lands(browser) == "/accounts/login/"


@pytest.mark.slow
def test_changing_a_password_needs_the_present_one_and_ends_other_sessions(desk):
    here, elsewhere = sign_in("auditor"), sign_in("auditor")

    def change(**form):
        form = {"present": PASSWORD, **NEW_PASSWORD, **form}
        return here.post("/accounts/", form, follow=True).text

    assert "not your present password" in change(present="a guess")
    assert "differ" in change(again="something else")
    assert "too common" in change(password="password1", again="password1")
    assert lands(elsewhere) == "/log/"
    assert "is changed" in change()
    browsers = (here, elsewhere, sign_in("auditor"), sign_in("auditor", NEW_PASSWORD["password"]))
    assert [lands(browser) == "/log/" for browser in browsers] == [True, False, False, True]
    assert logged("staff.password") == [("password_changed", "auditor")]


def test_signing_in_leads_only_to_the_desks_own_pages(desk):
    elsewhere = ("https://other.example/", "//other.example/", "/\\other.example", "/a\r\nb")
    for wanted, sent_to in {
        "/log/?page=2": "/log/?page=2",
        **dict.fromkeys(elsewhere, "/home/"),
    }.items():
        form = {"username": "auditor", "password": PASSWORD, "next": wanted}
        assert Client().post("/accounts/login/", form)["Location"] == sent_to


@pytest.mark.usefixtures("db")
def test_there_is_no_signing_up_and_no_provider_unless_one_is_set():
    pages = ("signup", "password/reset", "oidc", "oidc/callback")
    assert {Client().get(f"/accounts/{page}/").status_code for page in pages} == {404}


@pytest.mark.slow
def test_colleagues_typos_do_not_lock_out_a_browser_that_has_signed_in_before(desk):
    def try_from(browser, name, password=PASSWORD):
        return browser.post("/accounts/login/", {"username": name, "password": password})

    office = sign_in("reviewer")
    office.post("/accounts/logout/")
    for number in range(50):
        try_from(Client(), f"name{number}", "a typo")
    assert "Too many tries" in try_from(Client(), "lead").text
    assert try_from(office, "lead").status_code == 302

    for number in range(50):
        try_from(office, f"name{number}", "a typo")
    assert "Too many tries" in try_from(office, "lead").text
