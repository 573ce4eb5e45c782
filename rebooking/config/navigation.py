"""The staff's home page, their menu, and the banners about the state of the desk."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.defaults import page_not_found
from django_htmx.http import HttpResponseClientRefresh

from agent.runtime.engines import Status
from approvals import questions, rates
from approvals.models import Discrepancy, Payout, RefundRequest
from rebooking.core import alerts, veto
from rebooking.core.browser_language import respond_in
from rebooking.core.models import Alarm, Drill, Role, Staff
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.core.policy import KILL_SWITCH, PAYOUTS_PAUSED
from rebooking.models import offers
from rebooking.ops.monitoring import health
from rebooking.ops.monitoring.heartbeats import Process
from rebooking.ops.readiness import checks, drills, runs
from review.conversations.handover import CONTACT_CENTRE
from review.disruptions import storm_profile
from review.inbox import ownership
from review.oversight import rubber_stamping
from review.portal import language, notifications
from review.queue import claims

MAX_COUNTED = 1_000

DAILY_HEADING = "Your daily work"
DAILY_WORK = {
    Role.APPROVER: ("approvals:queue", "approvals:runs", "countdowns", "alerts"),
    Role.LEAD: (
        "review:inbox",
        "review:queue",
        "review:storm",
        "review:unreached",
        "countdowns",
        "alerts",
    ),
    Role.REVIEWER: ("review:queue", "review:together", "review:inbox", "review:unreached"),
    Role.ADMIN: ("controls", "alerts", "countdowns", "health"),
    Role.AUDITOR: ("log", "rebooking:find"),
}
"""The pages at the top of each role's menu. Someone lands on the first that is theirs."""

_PURPOSES = {
    "alerts": "What has happened since you looked",
    "approvals:queue": "Money to approve or reject",
    "approvals:runs": "Payouts to hand to the bank",
    "controls": "Settings and emergency stops",
    "countdowns": "Happens by itself unless you object",
    "health": "Whether the desk is running well",
    "log": "Every change, and who made it",
    "rebooking:find": "One passenger's whole history",
    "review:inbox": "Passengers who need a person",
    "review:queue": "The assistant's replies to check",
    "review:storm": "Who is stranded, and plans for them",
    "review:together": "Check replies that share a wording",
    "review:unreached": "Passengers to call",
}
"""What each page of daily work is for, as the landing page says."""


@dataclass(frozen=True)
class Section:
    """A menu item: its page's URL name, who sees it, and how to count the work waiting there."""

    label: str
    page: str
    roles: tuple[Role, ...]
    waiting: Callable[[Staff], int] = lambda staff: 0


def _counter(*queries: QuerySet[Any, Any]) -> Callable[[Staff], int]:
    """Return a `Section.waiting` for queries that never vary, so that each is built only once."""
    ids = [_capped_ids(rows) for rows in queries]
    return lambda _: sum(len(rows.all()) for rows in ids)


def _finance_count(_: Staff) -> int:
    waiting = RefundRequest.objects.filter(state__in=RefundRequest.FOR_FINANCE)
    return _capped_count(waiting) + _capped_count(
        Discrepancy.unsettled().exclude(request__in=waiting)
    )


def _capped_count(rows: QuerySet[Any, Any]) -> int:
    """Count up to `MAX_COUNTED` rows. A badge is not worth counting a long backlog for."""
    return len(_capped_ids(rows))


def _capped_ids(rows: QuerySet[Any, Any]) -> QuerySet[Any, Any]:
    # Fetching the ids is quicker than building the subquery that `count` needs for a slice.
    return rows.order_by().values_list("pk")[:MAX_COUNTED]


_FINANCE, _LEADS, _ADMINS = (Role.APPROVER,), (Role.LEAD,), (Role.ADMIN,)
_MANAGERS, _ALL_BUT_FINANCE = (*_LEADS, *_ADMINS), (*CONTACT_CENTRE, *_ADMINS)
MENU = {
    "Passengers": (
        Section("Review", "review:queue", CONTACT_CENTRE, _counter(claims.waiting())),
        Section("Review together", "review:together", CONTACT_CENTRE),
        Section(
            "Inbox",
            "review:inbox",
            CONTACT_CENTRE,
            _counter(ownership.unanswered(), questions.unanswered()),
        ),
        Section(
            "Not reached",
            "review:unreached",
            CONTACT_CENTRE,
            lambda _: len(notifications.unreached_ids()[:MAX_COUNTED]),
        ),
        Section(
            "Confirmations",
            "rebooking:changes",
            _ALL_BUT_FINANCE,
            _counter(offers.pending_changes().filter(is_overdue=True)),
        ),
        Section("Storm", "review:storm", _LEADS),
        Section("Bookings", "rebooking:find", tuple(Role)),
    ),
    "Answers and rules": (
        Section("Articles", "review:articles", _ALL_BUT_FINANCE),
        Section("Saved replies", "review:saved_replies", _LEADS),
        Section("Voucher instructions", "rebooking:voucher_instructions", _ALL_BUT_FINANCE),
        Section("Waivers", "rebooking:waivers", _ALL_BUT_FINANCE),
        Section("Fare rules", "rebooking:fare_rules", _ALL_BUT_FINANCE),
    ),
    "Money": (
        Section("Finance queue", "approvals:queue", _FINANCE, _finance_count),
        Section(
            "Payment runs",
            "approvals:runs",
            _FINANCE,
            lambda _: _capped_count(Payout.ready_to_collect()),
        ),
        Section("Owed", "approvals:owed", _FINANCE),
        Section("Books", "approvals:books", _FINANCE),
        Section(
            "Exchange rates",
            "approvals:rates",
            _FINANCE,
            lambda _: rates.awaiting_confirmation().count(),
        ),
    ),
    "Running the desk": (
        Section("Controls", "controls", _ADMINS),
        Section(
            "Countdowns", "countdowns", alerts.SUPERVISORS, lambda _: _capped_count(veto.running())
        ),
        Section("Health", "health", _MANAGERS),
        Section("Caps", "approvals:caps", alerts.SUPERVISORS),
        Section("Imports", "rebooking:imports", _MANAGERS),
        Section(
            "Alerts",
            "alerts",
            (Role.REVIEWER, *alerts.SUPERVISORS),
            lambda staff: _capped_count(alerts.unread(staff)),
        ),
    ),
    "The assistant": (
        Section("Oversight", "review:oversight", _MANAGERS),
        Section(
            "Second looks",
            "review:second_looks",
            _LEADS,
            lambda staff: _capped_count(rubber_stamping.second_looks_for(staff)),
        ),
        Section("Releases", "agent:releases", _MANAGERS),
        Section("Evaluations", "agent:evaluations", _MANAGERS),
        Section("Spec and tools", "agent:assistant", _ADMINS),
    ),
    "Records": (
        Section("Report", "review:report", alerts.SUPERVISORS),
        Section("Event log", "log", _ADMINS),
        Section("Privacy", "rebooking:privacy", _ADMINS),
    ),
    "Set-up and access": (
        Section("Set-up", "setting_up", _ADMINS),
        Section("Readiness", "agent:readiness", _MANAGERS),
        Section("Spec sign-off", "agent:sign_off", _FINANCE),
        Section("Staff", "staff", _ADMINS),
        Section("API keys", "api_keys", _ADMINS),
        Section("Webhooks", "webhooks", _ADMINS),
    ),
}


class Navigation:
    """What base templates need to know. It is lazy, so a page pays only for the parts it shows."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.assistant = Status()
        self.sandbox = settings.DESK_PAYMENTS == "sandbox"

    @cached_property
    def stalled(self) -> list[Process]:
        return health.stalled_processes()

    @cached_property
    def is_live(self) -> bool:
        return checks.desk_is_live()

    @cached_property
    def readiness(self) -> runs.Status:
        return runs.current_status()

    @cached_property
    def killed(self) -> bool:
        return KILL_SWITCH.get()

    @cached_property
    def paused(self) -> bool:
        return PAYOUTS_PAUSED.get()

    @cached_property
    def storm_ends_at(self) -> datetime | None:
        return storm_profile.ends_at()

    @cached_property
    def alarms(self) -> list[Alarm]:
        return (
            list(Alarm.objects.order_by("since")) if self.may["veto"] or self.may["audit"] else []
        )

    @cached_property
    def drill_to_answer(self) -> Drill | None:
        drill = drills.waiting()
        return drill if drill and drills.teams_owing(drill, self.roles) else None

    @property
    def roles(self) -> frozenset[Role]:
        return getattr(self.request.user, "roles", frozenset())

    @cached_property
    def may(self) -> dict[str, bool]:
        """What the user's roles allow, for hiding buttons. The doors enforce it."""
        roles = self.roles
        return {
            "reply": not roles.isdisjoint(CONTACT_CENTRE),
            "decide": Role.APPROVER in roles,
            "veto": not roles.isdisjoint(alerts.SUPERVISORS),
            "administer": Role.ADMIN in roles,
            "audit": Role.AUDITOR in roles,
        }

    @cached_property
    def menu(self) -> list[dict[str, Any]]:
        """The user's menu items, daily work first, with badges and the current one marked."""
        staff = self.request.user
        if not isinstance(staff, Staff):
            return []
        daily = _daily_pages(staff)
        place = {page: at for at, page in enumerate(daily)}
        items: list[dict[str, Any]] = [
            {
                "page": section.page,
                "group": DAILY_HEADING if section.page in daily else group,
                "label": section.label,
                "url": reverse(section.page),
                "current": False,
                # An auditor reads everything, but nothing waits for them.
                "waiting": not staff.roles.isdisjoint(section.roles) and section.waiting(staff),
            }
            for group, sections in MENU.items()
            for section in sections
            if not staff.roles.isdisjoint({*section.roles, Role.AUDITOR})
        ]
        if above := [item for item in items if self.request.path.startswith(item["url"])]:
            max(above, key=lambda item: len(item["url"]))["current"] = True
        return sorted(items, key=lambda item: place.get(item["page"], len(daily)))

    @cached_property
    def work_to_show(self) -> list[dict[str, Any]]:
        """On the page that the user lands on, all of their daily work. Elsewhere, nothing."""
        if not self.menu or self.request.path != self.menu[0]["url"]:
            return []
        daily = (item for item in self.menu if item["group"] == DAILY_HEADING)
        return [item | {"purpose": _PURPOSES[item["page"]]} for item in daily]


def _daily_pages(staff: Staff) -> list[str]:
    theirs = (pages for role, pages in DAILY_WORK.items() if role in staff.roles)
    return list(dict.fromkeys(page for pages in theirs for page in pages))


def navigation(request: HttpRequest) -> dict[str, Navigation]:
    """The context processor that gives every template a `Navigation`."""
    return {"navigation": Navigation(request)}


@for_roles(*Role)
def home(request: StaffRequest) -> HttpResponse:
    """Redirect to the main page of the user's role.

    An empty desk sends an admin to the set-up list.
    """
    page = _daily_pages(request.user)[0]
    return redirect("setting_up" if page == "controls" and checks.desk_is_empty() else page)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a CSRF failure, which usually means that a page was left open too long."""
    if request.headers.get("HX-Request"):
        return HttpResponseClientRefresh()
    return respond_in(
        language.for_error_page(request), lambda: render(request, "403_csrf.html", status=403)
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django's `handler404`."""
    return respond_in(language.for_error_page(request), lambda: page_not_found(request, exception))
