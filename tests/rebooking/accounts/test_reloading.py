"""Reloading a page that shows a secret sends its form again, and that must repeat nothing."""

import re

from django.contrib.sessions.models import Session
from django.test import Client

from rebooking.core.models import ApiKey, Attempt, Invitation
from rebooking.core.models.integrations import WebhookEndpoint
from tests.rebooking.accounts.helpers import CODE, SET_UP, Phone, secret_on, sign_in

KEY = {"name": "Reservations", "scopes": "reservations"}
REPEATED = "was sent before"


def filled_in(browser, page, **fields):
    """Open a page, and return its form as a browser would send it."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(page).text)[1]
    return {"csrfmiddlewaretoken": token, **fields}


def send_and_reload(browser, path, form):
    secret = secret_on(browser.post(path, form))
    again = browser.post(path, form, follow=True)
    assert 'id="secret"' not in again.text
    stored = [session.get_decoded() for session in Session.objects.all()], browser.cookies
    tables = [
        list(model.objects.values()) for model in (ApiKey, Attempt, Invitation, WebhookEndpoint)
    ]
    assert secret.rstrip("/")[-30:] not in str([stored, tables])
    return secret, again.text


def test_a_key_is_issued_once(desk):
    admin = desk.browser(desk.admin)
    secret, page = send_and_reload(admin, "/keys/", filled_in(admin, "/keys/", **KEY))
    assert ApiKey.objects.count() == 1
    assert REPEATED in page
    assert f"…{secret[-4:]}" in page


def test_a_form_filled_in_afresh_issues_another_of_the_same_name(desk):
    admin = desk.browser(desk.admin)
    keys = {secret_on(admin.post("/keys/", filled_in(admin, "/keys/", **KEY))) for _ in range(2)}
    assert len(keys) == ApiKey.objects.count() == 2


def test_a_key_from_before_endings_were_kept_shows_its_own_once_it_is_used(desk):
    admin = desk.browser(desk.admin)
    secret = secret_on(admin.post("/keys/", KEY))
    ApiKey.objects.update(ending="")
    assert "…" not in admin.get("/keys/").text.partition("<main")[2]
    Client(headers={"Authorization": f"Bearer {secret}"}).get("/api/v1/bookings/NOSUCH/")
    assert f"…{secret[-4:]}" in admin.get("/keys/").text


def test_a_reset_link_outlives_a_reload_and_so_does_the_password_set_with_it(desk):
    admin, page = desk.browser(desk.admin), f"/staff/{desk.lead.staff.pk}/"
    form = filled_in(admin, page, email="")
    link, again = send_and_reload(admin, f"{page}start-over/", form)
    assert Client().get(link).status_code == 200
    assert REPEATED in again

    Client().post(link, {"password": "my own new words", "again": "my own new words"})
    admin.post(f"{page}start-over/", form)
    assert sign_in("lead", "my own new words").get("/review/inbox/").status_code == 200


def test_an_invitation_outlives_a_reload(desk):
    admin = desk.browser(desk.admin)
    form = filled_in(admin, "/staff/", username="noor", roles="lead")
    link, again = send_and_reload(admin, "/staff/", form)
    assert Client().get(link).status_code == 200
    assert REPEATED in again


def test_a_form_that_was_refused_can_be_sent_again(desk):
    admin = desk.browser(desk.admin)
    form = filled_in(admin, "/staff/", username="lead", roles="lead")
    for _ in range(2):
        assert "already someone called" in admin.post("/staff/", form).text


def test_a_webhooks_secret_outlives_a_reload(desk):
    admin = desk.browser(desk.admin)
    fields = {"name": "Ours", "url": "http://127.0.0.1:9/never-called", "types": "payout.*"}
    _, again = send_and_reload(admin, "/webhooks/", filled_in(admin, "/webhooks/", **fields))
    assert REPEATED in again

    endpoint = WebhookEndpoint.objects.get()
    page = endpoint.get_absolute_url()
    form = filled_in(admin, page, action="rotate", overlap="on", seen=endpoint.salt)
    send_and_reload(admin, f"{page}change/", form)
    assert WebhookEndpoint.objects.get().old_salt == endpoint.salt


def test_recovery_codes_outlive_a_reload_which_offers_no_new_key(desk):
    browser = sign_in("lead")
    form = {"code": Phone(browser.get(SET_UP).text).code()}
    code = re.search(r"<code>(\d{4} \d{4} \d{4})<", browser.post(SET_UP, form).text)[1]

    again = browser.post(SET_UP, form, follow=True).text
    assert ('id="key"' in again, "already set up" in again) == (False, True)
    assert sign_in("lead").post(CODE, {"code": code}).status_code == 302
