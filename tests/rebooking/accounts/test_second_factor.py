"""Giving codes, replacing an authenticator app, and how its secrets are stored."""

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.core.management import CommandError, call_command
from django.test import Client

from rebooking.accounts.roster import appoint_by_command
from rebooking.core.models import Alert, Role
from rebooking.core.policy import STAFF_IDLE_TIME
from tests.approvals import finance
from tests.rebooking.accounts.helpers import CODE, SET_UP, Phone, enrol, lands, logged, sign_in
from tests.rebooking.ops.readiness.helpers import fails, holds
from tests.world import PASSWORD, fresh


@pytest.fixture(autouse=True)
def _required(settings):
    settings.DESK_REQUIRE_MFA = True


@pytest.fixture
def phone(desk):
    phone = enrol(sign_in("approver"))
    desk.clock.shift(30)
    return phone


def give(code, browser=None):
    answer = (browser or sign_in("approver")).post(CODE, {"code": code})
    return "in" if answer.status_code == 302 else str(answer.context["refusal"])


def test_nobody_decides_money_on_a_password_alone(desk, phone):
    refund, browser = desk.refund("500.00"), sign_in("approver")
    page, form = f"/approvals/{refund.pk}/", finance.form(refund, "approve", amount="500.00")
    before_the_code = Client()
    before_the_code.cookies["sessionid"] = browser.cookies["sessionid"].value

    assert {lands(browser, path) for path in (page, "/accounts/", SET_UP)} == {CODE}
    browser.post(page, form)
    assert not refund.decisions.exists()

    assert browser.post(CODE, {"code": phone.code(), "next": page})["Location"] == page
    browser.post(page, form)
    assert refund.decisions.exists()
    assert lands(before_the_code) == "/accounts/login/"

    browser.post("/accounts/login/", {"username": "approver", "password": PASSWORD})
    assert lands(browser) == CODE


@pytest.mark.slow
def test_it_is_asked_of_admins_of_those_appointed_mid_session_and_of_volunteers(desk):
    assert lands(sign_in("admin")) == SET_UP
    lead, reviewer, elsewhere = sign_in("lead"), sign_in("reviewer"), sign_in("reviewer")
    assert lands(lead) == "/review/inbox/"
    desk.staff(Role.APPROVER, "lead")
    assert lands(lead, "/review/inbox/") == SET_UP
    assert "not the code for this key" in lead.post(SET_UP, {"code": "12345"}).text
    enrol(lead)
    assert lands(lead) == "/approvals/"

    enrol(reviewer)
    found = [lands(browser) for browser in (reviewer, elsewhere, sign_in("reviewer"))]
    assert found == ["/review/", "/accounts/login/", CODE]


def test_a_code_of_either_kind_works_once_whatever_the_cache_forgets(desk, phone):
    code, recovery = phone.code(), phone.recovery_codes[3]
    assert [give(code), give(recovery)] == ["in", "in"]
    cache.clear()
    desk.clock.shift(30)
    assert "has been used" in give(code)
    assert "not right" in give(recovery)
    assert give(phone.code()) == "in"


@pytest.mark.slow
def test_guesses_are_counted_for_the_person_across_sessions(desk, phone):
    assert all("not right" in give(wrong) for wrong in ("1", "22", "x", "٣٣", "<b>"))
    cache.clear()
    assert "Too many tries" in give(phone.code())
    desk.clock.shift(301)
    assert give(phone.code()) == "in"


@pytest.mark.slow
def test_a_new_phone_needs_a_code_from_the_old_one(desk, phone):
    browser = sign_in("approver")
    give(phone.code(), browser)
    assert not enrol(browser).recovery_codes
    new = enrol(browser, present_code=phone.recovery_codes[0])
    desk.clock.shift(30)
    assert all("not right" in give(old) for old in (phone.code(), phone.recovery_codes[1]))
    assert give(new.code()) == "in"


def test_a_code_is_refused_once_a_later_one_has_been_used(desk, phone):
    earlier = phone.code()
    desk.clock.shift(30)
    assert give(phone.code()) == "in"
    assert "has been used" in give(earlier)


def test_a_login_that_bypasses_allauth_still_needs_the_code(desk, phone):
    browser = Client()
    browser.force_login(fresh(desk.approver.staff))
    assert {lands(browser, page) for page in ("/approvals/", SET_UP)} == {CODE}
    assert give(phone.code(), browser) == "in"
    assert lands(browser, "/approvals/") == "/approvals/"


def test_a_session_key_from_before_the_password_cannot_give_the_code(phone):
    browser, earlier = Client(), Client()
    earlier.cookies["sessionid"] = browser.session.session_key
    browser.post("/accounts/login/", {"username": "approver", "password": PASSWORD})
    assert [lands(browser), lands(earlier)] == [CODE, "/accounts/login/"]


def test_a_new_password_ends_a_sign_in_that_awaits_its_code(phone):
    browser = sign_in("approver")
    appoint_by_command("approver", Role.APPROVER, password=f"{PASSWORD} 2")
    browser.post(CODE, {"code": phone.code()})
    assert lands(browser) == "/accounts/login/"


@pytest.mark.parametrize(("idle", "minutes", "is_in"), [("5m", 6, False), ("30m", 29, True)])
def test_a_sign_in_awaits_its_code_for_the_idle_time(desk, phone, idle, minutes, is_in):
    STAFF_IDLE_TIME.store(STAFF_IDLE_TIME.read(idle))
    browser = sign_in("approver")
    desk.clock.shift(minutes * 60)
    answer = browser.post(CODE, {"code": phone.code(), "next": "/accounts/"}, follow=True)
    assert answer.request["PATH_INFO"] == ("/accounts/" if is_in else "/accounts/login/")
    if not is_in:
        assert "You were away" in answer.text
        assert answer.context["next"] == "/accounts/"


def test_the_code_leads_to_the_page_that_was_last_asked_for(phone):
    browser, form = Client(), {"username": "approver", "password": PASSWORD, "next": "/accounts/"}
    browser.post("/accounts/login/", form)
    asked = browser.get("/approvals/", follow=True).context["next"]
    assert browser.post(CODE, {"code": phone.code(), "next": asked})["Location"] == "/approvals/"


@pytest.mark.parametrize("form", [{}, {"code": ""}, {"code": "1" * 41}, {"credential": "{}"}])
def test_a_form_without_a_code_is_refused(phone, form):
    browser = sign_in("approver")
    answer = browser.post(CODE, form)
    assert (answer.status_code, "Code: " in answer.text, lands(browser)) == (400, True, CODE)


def test_secrets_are_stored_encrypted_and_follow_a_change_of_key(desk, settings):
    settings.DESK_TOKEN_KEY, browser = "the first key", sign_in("approver")
    key = Phone(browser.get(SET_UP).text).key
    assert key not in str([session.get_decoded() for session in Session.objects.all()])
    phone = enrol(browser)
    assert key == phone.key not in str(list(Authenticator.objects.values()))

    desk.clock.shift(30)
    settings.DESK_TOKEN_KEY = "the second key"
    assert "DESK_OLD_TOKEN_KEY" in give(phone.code())
    settings.DESK_OLD_TOKEN_KEY = "the first key"
    assert give(phone.code()) == "in"
    settings.DESK_OLD_TOKEN_KEY = ""
    assert give(phone.recovery_codes[0]) == "in"


def test_the_desk_is_not_ready_until_each_of_them_has_one(phone, settings):
    fails("factors", "set one up: admin.")
    enrol(sign_in("admin"))
    holds("factors")
    settings.DESK_REQUIRE_MFA = False
    fails("factors", "password alone")


def test_the_command_resets_it_at_once_and_tells_finance(desk, phone):
    browser = sign_in("approver")
    give(phone.code(), browser)
    call_command("reset_second_factor", "Approver")
    assert [lands(browser), lands(sign_in("approver"))] == ["/accounts/login/", SET_UP]
    assert "names them again" in Alert.objects.filter(topic="LOOSENED_BY_COMMAND").last().text
    assert logged("staff.second_factor")[-1] == ("second_factor_reset", "Server command")
    with pytest.raises(CommandError, match="has no second factor"):
        call_command("reset_second_factor", "approver")
