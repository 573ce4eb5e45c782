"""What surrounds every page: the menu, and banners about the state of the desk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from agent.models import Outage
from approvals.models import RefundRequest
from rebooking.core import alerts, veto
from rebooking.core.models import Role, Staff
from rebooking.core.policy import KILL_SWITCH
from review import intake
from review.handover import CONTACT_CENTRE
from review.models import Conversation


@dataclass(frozen=True)
class Section:
    label: str
    page: str
    roles: tuple[Role, ...]
    waiting: Callable[[Staff], QuerySet[Any]] | None = None


def _unanswered(_: Staff) -> QuerySet[Conversation]:
    return Conversation.objects.filter(state=Conversation.State.WITH_STAFF).exclude(
        waiting_since=None
    )


def _for_finance(_: Staff) -> QuerySet[RefundRequest]:
    return RefundRequest.objects.filter(state__in=RefundRequest.FOR_FINANCE)


SECTIONS = (
    Section("Review", "review:queue", CONTACT_CENTRE, lambda _: intake.queue()),
    Section("Inbox", "review:inbox", CONTACT_CENTRE, _unanswered),
    Section("Finance queue", "approvals:queue", (Role.APPROVER,), _for_finance),
    Section("Exchange rates", "approvals:rates", (Role.APPROVER,)),
    Section("Controls", "controls", (Role.ADMIN,)),
    Section("Countdowns", "countdowns", alerts.STEWARDS, lambda _: veto.running()),
    Section("Alerts", "alerts", alerts.STEWARDS, alerts.unread),
    Section("Bookings", "rebooking:find", tuple(Role)),
    Section("Event log", "log", (Role.ADMIN,)),
)


class Frame:
    """Each part costs its queries only on a page that shows it."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.sandbox = settings.DESK_PAYMENTS == "sandbox"

    @cached_property
    def killed(self) -> bool:
        return KILL_SWITCH.get()

    @cached_property
    def outage(self) -> Outage | None:
        return Outage.objects.first()

    @cached_property
    def may(self) -> dict[str, bool]:
        """For hiding buttons that would be refused. The doors do the refusing."""
        roles: frozenset[Role] = getattr(self.request.user, "roles", frozenset())
        return {
            "reply": not roles.isdisjoint(CONTACT_CENTRE),
            "decide": Role.APPROVER in roles,
            "veto": not roles.isdisjoint(alerts.STEWARDS),
            "administer": Role.ADMIN in roles,
            "audit": Role.AUDITOR in roles,
        }

    @cached_property
    def menu(self) -> list[dict[str, Any]]:
        staff = self.request.user
        if not isinstance(staff, Staff):
            return []
        items: list[dict[str, Any]] = [
            {
                "label": section.label,
                "url": reverse(section.page),
                "waiting": section.waiting(staff).count() if section.waiting else 0,
            }
            for section in SECTIONS
            if not staff.roles.isdisjoint({*section.roles, Role.AUDITOR})
        ]
        if above := [item for item in items if self.request.path.startswith(item["url"])]:
            max(above, key=lambda item: len(item["url"]))["current"] = True
        return items


def frame(request: HttpRequest) -> dict[str, Frame]:
    return {"frame": Frame(request)}
