"""Single sign-on, against a local provider that checks the client's secret and callback URL."""

from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from allauth.socialaccount.models import SocialAccount
from django.test import Client

from rebooking.accounts import oidc, roster
from rebooking.accounts.roster import appoint_by_command
from rebooking.core.models import Invitation, Role, Staff
from tests import services
from tests.rebooking.accounts.helpers import SET_UP, enrol, lands, logged, sign_in
from tests.world import PASSWORD

DESK = "http://localhost:8000"
INBOX, SIGN_IN = "/review/inbox/", "/accounts/login/"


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

    def visit(subject, email, *, verified=True, then="", choice=None, back_in=None, claims=None):
        claims = {"email": email, **({"email_verified": verified} if claims is None else claims)}
        requests.put(f"{issuer}/users/{subject}", json=claims).raise_for_status()
        browser = Client()
        there = browser.get("/accounts/oidc/", {"next": then})["Location"]
        assert parse_qs(urlsplit(there).query)["code_challenge_method"] == ["S256"]
        back = requests.post(there, choice or {"sub": subject}, allow_redirects=False)
        answer = (back_in or browser).get(back.headers["Location"].removeprefix(DESK), follow=True)
        return browser, str(answer.context.get("refusal") or answer.request["PATH_INFO"])

    return visit


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_approver_still_owes_a_code_and_a_new_address_costs_them_the_role(desk, visit, settings):
    settings.DESK_REQUIRE_MFA = True
    browser, page = visit("a-1", "approver@example.com")
    assert page == lands(browser, "/approvals/") == SET_UP

    roster.start_over(desk.approver.staff, email="admins.own@example.com", actor=desk.admin)
    assert "Nobody at this desk" in visit("a-1", "approver@example.com")[1]
    browser, page = visit("x-1", "admins.own@example.com")
    enrol(browser)
    assert (page, lands(browser, "/approvals/")) == (SET_UP, 403)


@pytest.mark.slow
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


@pytest.fixture
def as_entra(monkeypatch):
    """Entra ID's user info never has `xms_edov`, whereas the mock's repeats every claim."""
    complete = oidc.Exchange.complete_login

    def complete_login(*arguments, **options):
        login = complete(*arguments, **options)
        login.account.extra_data["userinfo"].pop("xms_edov", None)
        return login

    monkeypatch.setattr(oidc.Exchange, "complete_login", complete_login)


@pytest.mark.slow
@pytest.mark.parametrize("spelling", [True, "true", "True", "1", 1])
def test_entra_vouches_for_an_address_in_its_own_way(visit, as_entra, spelling):
    assert visit("l-1", "lead@example.com", claims={"xms_edov": spelling})[1] == INBOX


@pytest.mark.slow
def test_an_address_that_entra_does_not_vouch_for_is_refused(visit, as_entra):
    doubts = [{"xms_edov": value} for value in (False, "false", "0", 0, "", ["true"])]
    for claims in ({}, *doubts, {"xms_edov": True, "email_verified": False}):
        assert "xms_edov" in visit("l-1", "lead@example.com", claims=claims)[1]
    assert not logged("staff.signed_in")


def test_linking_ends_the_password_and_its_sessions_for_good(visit, settings):
    earlier = sign_in("lead")
    browser, _ = visit("l-1", "lead@example.com")
    assert [lands(client) for client in (browser, earlier, sign_in("lead"))] == [
        INBOX,
        *[SIGN_IN] * 2,
    ]
    assert "Change your password" not in browser.get("/accounts/").text
    settings.DESK_OIDC_ISSUER = ""
    assert lands(sign_in("lead")) == SIGN_IN


def test_an_account_linked_by_an_earlier_version_loses_its_password_too(desk, issuer):
    earlier = sign_in("lead")
    SocialAccount.objects.create(provider=issuer, uid="l-1", user=desk.lead.staff)
    answer = Client().post(SIGN_IN, {"username": "lead", "password": PASSWORD})
    assert "signs in with Crew ID" in answer.text
    assert lands(earlier) == SIGN_IN
    appoint_by_command("lead", Role.LEAD, password=PASSWORD)
    assert lands(sign_in("lead")) == INBOX


@pytest.mark.slow
def test_the_server_gives_a_way_back_in_while_the_provider_is_down(desk, visit, provider_down):
    browser, _ = visit("l-1", "lead@example.com")
    provider_down()
    appoint_by_command("lead", Role.LEAD, password=PASSWORD)
    back = sign_in("lead")
    desk.clock.shift(2 * 3600)
    assert [lands(back), lands(browser)] == [INBOX, SIGN_IN]


@pytest.fixture
def provider_down(monkeypatch):
    """Returns the requests that then fail."""
    failed = []

    def send(session, request, **options):
        failed.append(request)
        raise requests.ConnectionError("The provider is down.")

    return lambda: monkeypatch.setattr(requests.Session, "send", send) or failed


def test_removal_at_the_provider_ends_every_session_within_five_minutes(desk, issuer, visit):
    browsers = [visit("l-1", "lead@example.com")[0] for _ in range(2)]
    for _ in range(3):  # Until then, the provider goes on vouching for them.
        desk.clock.shift(40 * 60)
        assert [lands(browser) for browser in browsers] == [INBOX] * 2

    requests.post(f"{issuer}/users/l-1/revoke-tokens").raise_for_status()
    desk.clock.shift(5 * 60)
    assert [lands(browser) for browser in browsers] == [SIGN_IN] * 2
    assert [name for name, _ in logged("staff.signed_out")] == ["signed_out_by_provider"]

    assert visit("l-1", "lead@example.com")[1] == INBOX
    assert lands(browsers[0]) == SIGN_IN


@pytest.mark.slow
def test_a_provider_that_is_down_is_seldom_asked_and_is_trusted_for_an_hour(
    desk, visit, provider_down
):
    browser, _ = visit("l-1", "lead@example.com")
    failed = provider_down()
    desk.clock.shift(59 * 60)
    assert [lands(browser) for _ in range(3)] == [INBOX] * 3
    assert len(failed) == 1
    desk.clock.shift(61)
    assert lands(browser) == SIGN_IN


@pytest.mark.slow
def test_a_fault_in_the_desks_own_secret_is_not_taken_for_a_removal(desk, visit, settings):
    browser, _ = visit("l-1", "lead@example.com")
    settings.DESK_OIDC_CLIENT_SECRET = "not the secret"
    desk.clock.shift(10 * 60)
    assert lands(browser) == INBOX


def test_with_no_refresh_token_a_session_lasts_an_hour(desk, visit):
    browser, _ = visit("l-1", "lead@example.com")
    Staff.objects.update(refresh_token="")
    desk.clock.shift(59 * 60)
    assert lands(browser) == INBOX
    desk.clock.shift(61)
    assert lands(browser) == SIGN_IN


def test_the_refresh_token_is_stored_encrypted_and_goes_with_the_person(desk, visit):
    visit("l-1", "lead@example.com")
    lead = Staff.objects.filter(username="lead")
    assert lead.get().refresh_token.startswith("gAAAA")  # Fernet's mark.
    roster.dismiss(desk.lead.staff, None, actor=desk.admin)
    assert lead.get().refresh_token == ""


def test_offline_access_is_asked_only_of_a_provider_that_offers_it(monkeypatch):
    def scopes():
        there = Client().get("/accounts/oidc/")["Location"]
        return set(parse_qs(urlsplit(there).query)["scope"][0].split())

    assert scopes() == {"openid", "profile", "email"}
    config = {"authorization_endpoint": DESK, "token_endpoint": DESK}
    offered = {"scopes_supported": ["openid", "offline_access"]}
    monkeypatch.setattr(oidc.Exchange, "openid_config", config | offered)
    assert scopes() == {"openid", "profile", "email", "offline_access"}


@pytest.mark.slow
def test_an_approver_who_takes_up_an_invitation_there_waits_no_longer(desk, visit, settings):
    settings.DESK_REQUIRE_MFA = True
    noor = {"username": "noor", "name": "", "email": "noor@example.com", "limit": "700"}
    roster.invite(**noor, roles=[Role.APPROVER], actor=desk.admin)
    desk.wait(hours=71)
    pages = []
    for name in ("noor", "approver"):  # The other was named long ago, and has no invitation.
        browser, _ = visit(name, f"{name}@example.com")
        enrol(browser)
        pages.append(lands(browser, "/approvals/"))
    assert pages == ["/approvals/", 403]


def test_a_session_from_the_provider_ends_when_the_server_unlinks_it(visit):
    browser, _ = visit("l-1", "lead@example.com")
    appoint_by_command("lead", Role.LEAD, password=None, email="another@example.com")
    assert lands(browser) == SIGN_IN
