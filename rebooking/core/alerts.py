"""Alerts, which people read as a digest: one entry a topic, however many arrived."""

from dataclasses import dataclass
from enum import Enum

from django.db.models import QuerySet

from rebooking.core.models import Alert, Role, Staff

STEWARDS = (Role.LEAD, Role.APPROVER, Role.ADMIN)
"""Who may veto and throw the kill switch."""

_LATEST_SHOWN = 5


class Topic(Enum):
    KILL_SWITCH = ("The kill switch", STEWARDS, "countdowns")
    LOOSENING = ("Policy changes you can veto", STEWARDS, "countdowns")
    LOOSENED_BY_COMMAND = ("Loosened by a server command", (Role.APPROVER, Role.ADMIN), "")
    FAILED_PAYOUT = ("Payouts that failed", (Role.APPROVER,), "approvals:queue")
    NEEDS_FINANCE = ("Requests that need a decision", (Role.APPROVER,), "approvals:queue")
    AUTOMATIC_REFUND = ("Automatic refunds you can veto", STEWARDS, "countdowns")
    ASSISTANT_DOWN = ("The assistant cannot work", (Role.LEAD, Role.ADMIN), "")

    def __init__(self, headline: str, audience: tuple[Role, ...], page: str) -> None:
        self.headline = headline
        self.audience = audience
        self.page = page


@dataclass(frozen=True)
class DigestEntry:
    topic: Topic
    count: int
    latest: list[Alert]


def raise_alert(topic: Topic, text: str) -> None:
    Alert.objects.create(topic=topic.name, text=text[:300])


def unread(staff: Staff) -> QuerySet[Alert]:
    topics = [topic.name for topic in Topic if staff.roles.intersection(topic.audience)]
    return Alert.objects.filter(topic__in=topics, at__gt=staff.alerts_read_at)


def digest(staff: Staff) -> list[DigestEntry]:
    entries = []
    for topic in Topic:
        alerts = unread(staff).filter(topic=topic.name).order_by("-at")
        if count := alerts.count():
            entries.append(DigestEntry(topic, count, list(alerts[:_LATEST_SHOWN])))
    return entries
