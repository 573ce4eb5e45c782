"""Who can open what. The routes come from the URLconf, so a new one must be placed in `routes`."""

import re
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from rebooking.config import navigation
from rebooking.core.models import Event, Role, Scope, Staff
from tests.approvals import finance
from tests.pages.routes import (
    ACTIONS,
    API,
    BEHIND_A_PASSENGERS_PASS,
    FOR_MONITORS,
    PAGES,
    POSTED_TO_BY,
    PUBLIC,
    REDIRECTS,
    SIGNED_BY_THE_GATEWAY,
    SIGNING_IN,
)
from tests.rebooking.confirming.helpers import chosen
from tests.world import PASSWORD


def routes(patterns, prefix=""):
    for entry in patterns:
        route = prefix + (str(entry.pattern).removeprefix("^") if prefix else str(entry.pattern))
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, route)
        else:
            yield route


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
    """Return the status for each visitor who gets past the guard. Their changes are rolled back."""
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
    rows = {model: model.objects.order_by("pk") for model in desks_own}
    rows[Event] = rows[Event].exclude(kind__endswith=".exported")  # Their reading is logged.
    return {model: list(queryset.values()) for model, queryset in rows.items()}


def test_every_route_is_placed(records):
    paths = (urlsplit(url.format(**records)).path for url in PAGES | ACTIONS | API)
    placed = {resolve(path).route for path in paths}
    unplaced = set(routes(get_resolver().url_patterns)) - placed - PUBLIC - SIGNED_BY_THE_GATEWAY
    unplaced -= FOR_MONITORS | SIGNING_IN
    assert {route for route in unplaced if not route.startswith(BEHIND_A_PASSENGERS_PASS)} == set()


def test_a_page_opens_for_its_roles_and_the_auditor(records, visitors):
    for page, roles in PAGES.items():
        statuses = admitted(visitors, "GET", page.format(**records))
        status = 302 if page in REDIRECTS else 200
        assert statuses == dict.fromkeys([*roles.split(), "auditor"], status), page


@pytest.mark.slow
def test_only_its_roles_can_post_to_a_page(records, visitors):
    posting = PAGES | ACTIONS | POSTED_TO_BY
    found = {page: admitted(visitors, "POST", page.format(**records)) for page in posting}
    takes_posts = [page for page in posting if set(found[page].values()) != {405}]
    assert set(takes_posts) >= ACTIONS.keys()
    assert {page: set(found[page]) for page in takes_posts} == {
        page: set(posting[page].split()) for page in takes_posts
    }


@pytest.mark.slow
def test_an_action_is_never_taken_by_a_link(records, visitors):
    for action, roles in ACTIONS.items():
        assert visitors[roles.split()[0]].get(action.format(**records)).status_code == 405


@pytest.mark.slow
def test_an_api_route_opens_only_for_a_key_with_its_scope(desk, records, visitors):
    del visitors["api key"]
    visitors |= {scope: desk.api(scope) for scope in Scope.values}
    for route, scope in API.items():
        for method in ("GET", "POST"):
            assert list(admitted(visitors, method, route.format(**records))) == [scope], route


@pytest.mark.slow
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


@pytest.mark.slow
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
    desk.booking()
    form = {"username": role, "password": PASSWORD}
    landed = Client().post("/accounts/login/", form, follow=True)
    assert landed.redirect_chain[-1][0] == page
    assert "no-store" in landed["Cache-Control"]


def test_the_menu_counts_what_waits_for_a_role_and_nothing_for_an_auditor(desk):
    desk.policy(confirm_changes="on")
    chosen(desk)
    desk.wait(hours=1)
    counted = {
        role: [item["label"] for item in page.context["navigation"].menu if item["waiting"]]
        for role in ("reviewer", "auditor")
        for page in [desk.browser(getattr(desk, role)).get("/bookings/")]
    }
    assert "Confirmations" in counted["reviewer"]
    assert counted["auditor"] == []


def test_each_role_meets_its_daily_work_first_in_the_menu_and_where_it_lands(desk):
    desk.booking()
    for role, pages in navigation.DAILY_WORK.items():
        browser = desk.browser(getattr(desk, role))
        landed = browser.get("/home/", follow=True)
        menu = landed.context["navigation"].menu
        assert tuple(item["page"] for item in menu[: len(pages)]) == pages
        headings = re.findall(r'<p id="heading-[\w-]+">(.+?)</p>', landed.text)
        assert headings[0] == "Your daily work"
        assert len(headings) == len(set(headings)) > 1
        assert landed.text.count('<a id="daily-') == len(pages)
        assert 'id="daily-' not in browser.get("/bookings/").text
