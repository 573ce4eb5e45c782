"""Against a provider on loopback, which checks the client's secret and redirect address."""

from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from django.test import Client

from rebooking.core.accounts import roster
from rebooking.core.models import Invitation, Role, Staff
from tests import services
from tests.core.accounts.helpers import SET_UP, lands, logged

DESK = "http://localhost:8000"


@pytest.fixture(scope="module")
def issuer():
    from oidc_provider_mock import run_server_in_thread

    with run_server_in_thread(require_client_registration=True) as server:
        yield f"http://localhost:{server.server_port}"


@pytest.fixture(autouse=True)
def _registered(desk, issuer, settings, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    wanted = {"redirect_uris": [f"{DESK}/accounts/oidc/callback/"]}
    client = requests.post(f"{issuer}/oauth2/clients", json=wanted).json()
    settings.DESK_URL, settings.DESK_OIDC_ISSUER, settings.DESK_OIDC_NAME = DESK, issuer, "Crew ID"
    settings.DESK_OIDC_CLIENT_ID = client["client_id"]
    settings.DESK_OIDC_CLIENT_SECRET = client["client_secret"]
    for name in ("lead", "approver"):
        Staff.objects.filter(username=name).update(email=f"{name}@example.com")


@pytest.fixture
def visit(issuer):
    """Go to the provider and back. Returns the browser, and the page or refusal that it ends on."""

    def visit(subject, email, *, verified=True, then="", choice=None, back_in=None):
        claims = {"email": email, "email_verified": verified}
        requests.put(f"{issuer}/users/{subject}", json=claims).raise_for_status()
        browser = Client()
        there = browser.get("/accounts/oidc/", {"next": then})["Location"]
        assert parse_qs(urlsplit(there).query)["code_challenge_method"] == ["S256"]
        back = requests.post(there, choice or {"sub": subject}, allow_redirects=False)
        answer = (back_in or browser).get(back.headers["Location"].removeprefix(DESK), follow=True)
        return browser, str(answer.context.get("refusal") or answer.request["PATH_INFO"])

    return visit


def test_someone_invited_is_matched_by_address_once_and_by_subject_after(desk, visit):
    assert "Continue with Crew ID" in Client().get("/accounts/login/").text
    noor = {"username": "noor", "name": "", "email": "noor@example.com", "limit": ""}
    roster.invite(**noor, roles=[Role.REVIEWER], actor=desk.admin)
    assert visit("n-1", "Noor@example.com")[1] == "/review/"
    assert not Invitation.objects.exists()
    browser, page = visit("n-1", "lead@example.com", then="/bookings/")
    assert (page, lands(browser)) == ("/bookings/", "/review/")
    assert "Another account" in visit("n-2", "noor@example.com")[1]
    assert logged("staff.single") == [("single_sign_on_linked", "noor")]


def test_nobody_else_gets_in_and_nobody_is_made(desk, visit):
    assert "Nobody at this desk" in visit("s-1", "stranger@example.com")[1]
    assert "verified" in visit("s-2", "lead@example.com", verified=False)[1]
    assert "verified" in visit("s-3", "")[1]
    visit("l-1", "lead@example.com")
    roster.dismiss(desk.lead.staff, None, actor=desk.admin)
    assert "Nobody at this desk" in visit("l-1", "lead@example.com")[1]
    Staff.objects.filter(username="reviewer").update(email="approver@example.com")
    assert "More than one" in visit("a-1", "approver@example.com")[1]
    assert Staff.objects.count() == 5


def test_an_approver_still_owes_a_code_and_a_new_address_costs_them_the_role(desk, visit, settings):
    settings.DESK_REQUIRE_MFA = True
    browser, page = visit("a-1", "approver@example.com")
    assert page == lands(browser, "/approvals/") == SET_UP

    roster.start_over(desk.approver.staff, email="admins.own@example.com", actor=desk.admin)
    assert "Nobody at this desk" in visit("a-1", "approver@example.com")[1]
    browser, page = visit("x-1", "admins.own@example.com")
    assert (page, lands(browser, "/approvals/")) == ("/accounts/", 403)


def test_an_exchange_that_goes_wrong_signs_nobody_in_and_says_so(issuer, visit, settings):
    lead = ("l-1", "lead@example.com")
    assert "cancelled" in visit(*lead, choice={"action": "deny"})[1]
    assert "cancelled" in visit(*lead, back_in=Client())[1]
    settings.DESK_OIDC_ISSUER = f"{issuer}/"  # Not quite what its tokens say.
    assert "no answer that it can trust" in visit(*lead)[1]
    secret = settings.DESK_OIDC_CLIENT_SECRET
    settings.DESK_OIDC_ISSUER, settings.DESK_OIDC_CLIENT_SECRET = issuer, "not the secret"
    assert "no answer that it can trust" in visit(*lead)[1]
    settings.DESK_OIDC_ISSUER = f"http://127.0.0.1:{services.free_port()}"
    assert "no answer that it can trust" in Client().get("/accounts/oidc/").text
    assert not logged("staff.signed_in")
    settings.DESK_OIDC_ISSUER, settings.DESK_OIDC_CLIENT_SECRET = issuer, secret
    assert visit(*lead)[1] == "/review/inbox/"
