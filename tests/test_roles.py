"""Who can open what. The routes come from the URLconf, so a new one must be placed here."""

from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from approvals.models import PaymentRun
from rebooking.core.models import Role, Scope, Staff
from review import drafts, intake
from review.articles.changes import import_all
from review.articles.manuscripts import read
from tests.approvals import finance
from tests.world import PASSWORD

EVERYONE = "reviewer lead approver admin auditor"
CONTACT_CENTRE = "reviewer lead"
STEWARDS = "lead approver admin"
ARTICLE_READERS = "reviewer lead admin"

PAGES = {
    "/home/": EVERYONE,
    "/bookings/": EVERYONE,
    "/bookings/{locator}/": EVERYONE,
    "/alerts/": f"reviewer {STEWARDS}",
    "/caps/": STEWARDS,
    "/countdowns/": STEWARDS,
    "/controls/": "admin",
    "/log/": "admin",
    "/assistant/": "admin",
    "/traces/{conversation}/": "reviewer lead admin",
    "/approvals/": "approver",
    "/approvals/{refund}/": "approver",
    "/approvals/{expenses}/receipt/": "approver",
    "/approvals/together/?request={refund}": "approver",
    "/approvals/rates/": "approver",
    "/approvals/runs/": "approver",
    "/approvals/runs/1.csv": "approver",
    "/approvals/owed/": "approver",
    "/approvals/owed.csv": "approver",
    "/approvals/books/": "approver",
    "/approvals/books/2027-02.csv": "approver",
    "/approvals/books/2027-02/USD.csv": "approver",
    "/review/": CONTACT_CENTRE,
    "/review/next/": CONTACT_CENTRE,
    "/review/drafts/{draft}/": CONTACT_CENTRE,
    "/review/inbox/": CONTACT_CENTRE,
    "/review/inbox/{conversation}/": CONTACT_CENTRE,
    "/articles/": ARTICLE_READERS,
    "/articles/bags/1/": ARTICLE_READERS,
    "/articles/bags/2/changes/": ARTICLE_READERS,
    "/articles/bags/1/edit/": "lead",
    "/articles/new/": "lead",
    "/articles/try/": "lead",
}
REDIRECTS = {"/home/"}
ACTIONS = {
    "/review/drafts/{draft}/keep/": CONTACT_CENTRE,
    "/review/drafts/{draft}/undo/": CONTACT_CENTRE,
    "/articles/import/": "lead",
    "/articles/bags/retire/": "lead",
    "/controls/policy/approval_line/": "admin",
    "/controls/approvers/": "admin",
    "/controls/kill-switch/on/": STEWARDS,
    "/controls/pause/on/": STEWARDS,
    "/drills/start/": STEWARDS,
    "/drills/answer/": "reviewer lead approver",
    "/approvals/rates/{rate}/": "approver",
    "/approvals/runs/new/": "approver",
    "/approvals/runs/results/": "approver",
    "/approvals/books/reconcile/": "approver",
    "/approvals/books/2027-01/close/": "approver",
    "/countdowns/{countdown}/veto/": STEWARDS,
    "/review/inbox/{conversation}/take-over/": CONTACT_CENTRE,
}
API = {
    "/api/v1/flights/": "reservations",
    "/api/v1/bookings/": "reservations",
    "/api/v1/bookings/{locator}/": "reservations",
    "/api/v1/refunds/": "reservations",
    "/api/v1/acceptances/": "passengers",
    "/api/v1/conversations/": "passengers",
    "/api/v1/conversations/{conversation}/": "passengers",
    "/api/v1/conversations/{conversation}/messages/": "passengers",
    "/api/v1/conversations/{conversation}/offers/{offer}/renew/": "passengers",
    "/api/v1/conversations/{conversation}/refunds/{refund}/withdraw/": "passengers",
    "/api/v1/payouts/": "payments",
    "/api/v1/payouts/collect/": "payments",
    "/api/v1/payouts/{conversation}/result/": "payments",
    "/api/v1/vouchers/": "payments",
}
PUBLIC = {"", "healthz", "accounts/login/", "accounts/logout/", "^api/"}
SIGNED_BY_THE_GATEWAY = {"webhooks/stripe/"}
BEHIND_A_PASSENGERS_PASS = "trip/<uuid:conversation_id>/"


def routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + (str(each.pattern).removeprefix("^") if prefix else str(each.pattern))
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, route)
        else:
            yield route


@pytest.fixture
def records(desk):
    """Something for every page to show."""
    import_all([read("bags.md", b"Bags fly free.")], actor=desk.lead)
    refund = desk.refund("500.00")
    message = desk.write(desk.booking(), "Hello")
    intake.admit((draft := drafts.store(message, "Hello, Ada.", [])).pk)
    PaymentRun.objects.create(number=1, made_by=desk.approver.staff)
    return {
        "expenses": finance.staff_request(desk, desk.booking(), "expenses", "20.00").pk,
        "rate": finance.enter_rate("EUR", "1.10", desk.approver).pk,
        "locator": refund.booking.locator,
        "conversation": desk.conversation(refund.booking).pk,
        "offer": refund.offer_id,
        "refund": refund.pk,
        "countdown": desk.refund().countdown.pk,
        "draft": draft.pk,
    }


@pytest.fixture
def visitors(desk):
    superuser = Client()
    superuser.force_login(Staff.objects.create_superuser("root"))
    former = desk.staff(Role.ADMIN, "former")
    deactivated = desk.browser(former)
    Staff.objects.filter(username="former").update(is_active=False)
    return {
        **{role: desk.browser(getattr(desk, role)) for role in Role.values},
        "anonymous": Client(),
        "passenger": desk.passenger_browser(desk.booking()),
        "superuser": superuser,
        "deactivated": deactivated,
        "api key": desk.api(),
    }


def admitted(visitors, method, url):
    """Who gets past the guard. Whatever they then do is undone."""
    statuses = {}
    for name, client in visitors.items():
        with transaction.atomic():
            answer = client.generic(method, url)
            transaction.set_rollback(True)
        to_sign_in = answer.get("Location", "").startswith("/accounts/login/")
        if answer.status_code not in (401, 403) and not to_sign_in:
            statuses[name] = answer.status_code
    return statuses


def everything():
    desks_own = [model for model in apps.get_models() if model._meta.app_label != "sessions"]
    return {model: list(model.objects.order_by("pk").values()) for model in desks_own}


def test_every_route_is_placed(records):
    paths = (urlsplit(url.format(**records)).path for url in PAGES | ACTIONS | API)
    placed = {resolve(path).route for path in paths}
    unplaced = set(routes(get_resolver().url_patterns)) - placed - PUBLIC - SIGNED_BY_THE_GATEWAY
    assert {route for route in unplaced if not route.startswith(BEHIND_A_PASSENGERS_PASS)} == set()


def test_a_page_opens_for_its_roles_and_the_auditor(records, visitors):
    for page, roles in PAGES.items():
        statuses = admitted(visitors, "GET", page.format(**records))
        status = 302 if page in REDIRECTS else 200
        assert statuses == dict.fromkeys([*roles.split(), "auditor"], status), page


def test_only_its_roles_can_post_to_a_page(records, visitors):
    for page, roles in (PAGES | ACTIONS).items():
        assert admitted(visitors, "POST", page.format(**records)).keys() == {*roles.split()}, page


def test_an_action_is_never_taken_by_a_link(records, visitors):
    for action, roles in ACTIONS.items():
        assert visitors[roles.split()[0]].get(action.format(**records)).status_code == 405


def test_an_api_route_opens_only_for_a_key_with_its_scope(desk, records, visitors):
    del visitors["api key"]
    visitors |= {scope: desk.api(scope) for scope in Scope.values}
    for route, scope in API.items():
        for method in ("GET", "POST"):
            assert list(admitted(visitors, method, route.format(**records))) == [scope], route


def test_an_auditor_changes_nothing(desk, records):
    refund = desk.refund("500.00")
    records["refund"] = refund.pk
    forms = [
        finance.form(refund, "approve", amount="500.00"),
        {"action": "send", "text": "Hello.", "up_to": "2999-01-01"},
        {"title": "Pets", "text": "Pets fly free.", "seen": 2},
        {"value": "1", "seen": 400_00, "reason": "No.", "currency": "EUR", "dollars_per_unit": 1},
    ]
    auditor, before = desk.browser(desk.auditor), everything()
    for page in PAGES | ACTIONS:
        auditor.get(page.format(**records))
        for form in forms:
            auditor.post(page.format(**records), form)
    assert everything() == before


@pytest.mark.parametrize(
    ("role", "page"),
    [
        ("reviewer", "/review/"),
        ("lead", "/review/inbox/"),
        ("approver", "/approvals/"),
        ("admin", "/controls/"),
        ("auditor", "/log/"),
    ],
)
def test_each_role_lands_on_its_own_work(desk, role, page):
    form = {"username": role, "password": PASSWORD}
    landed = Client().post("/accounts/login/", form, follow=True)
    assert landed.redirect_chain[-1][0] == page
    assert "no-store" in landed["Cache-Control"]
