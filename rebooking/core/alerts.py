"""Alerts, which people read as a digest: one entry a topic, however many arrived."""

from dataclasses import dataclass
from enum import Enum

from django.db import transaction
from django.db.models import Count, QuerySet

from rebooking.core.models import Alarm, Alert, Role, Staff

STEWARDS = (Role.LEAD, Role.APPROVER, Role.ADMIN)
"""Who may veto and throw the kill switch."""

_FINANCE = (Role.APPROVER,)
_LATEST_SHOWN = 5


class Topic(Enum):
    """In the order that a digest lists them."""

    ALARM = ("Alarms", STEWARDS, "")
    KILL_SWITCH = ("The kill switch", STEWARDS, "countdowns")
    DRILL = ("Drills to answer", (Role.REVIEWER, Role.LEAD, Role.APPROVER), "alerts")
    LOOSENING = ("Policy changes you can veto", STEWARDS, "countdowns")
    LOOSENED_BY_COMMAND = ("Loosened by a server command", (Role.APPROVER, Role.ADMIN), "")
    OVERSIGHT_MOVE = ("Less review, which you can veto", (Role.LEAD, Role.ADMIN), "countdowns")
    OVERSIGHT = ("Oversight", (Role.LEAD, Role.ADMIN), "review:oversight")
    ROLLOUT_STEP = ("Rollout steps you can veto", (Role.LEAD, Role.ADMIN), "countdowns")
    RELEASE = ("Releases", (Role.LEAD, Role.ADMIN), "agent:releases")
    UNANSWERED = ("Passengers left waiting", (Role.LEAD,), "review:inbox")
    UNREACHED = ("Passengers we could not reach", (Role.LEAD,), "review:unreached")
    UNCONFIRMED = (
        "Changes that the reservation system has not confirmed",
        (Role.LEAD,),
        "review:inbox",
    )
    ACCESS = ("Staff, keys and webhooks", (Role.ADMIN, Role.APPROVER), "")
    STORM = ("The storm", STEWARDS, "approvals:caps")
    RIGHTS = ("Rights that need a person", (Role.LEAD,), "review:inbox")
    NEARLY_OVERDUE = ("Requests nearly overdue", _FINANCE, "approvals:owed")
    DISCREPANCY = ("Discrepancies to settle", _FINANCE, "approvals:queue")
    FAILED_PAYOUT = ("Payouts that failed", _FINANCE, "approvals:queue")
    AGEING = ("Requests still waiting", _FINANCE, "approvals:queue")
    NEEDS_FINANCE = ("Requests that need a decision", _FINANCE, "approvals:queue")
    ANSWERED = ("Answers to your questions", _FINANCE, "approvals:queue")
    QUESTION = ("Questions from Finance", (Role.REVIEWER, Role.LEAD), "review:inbox")
    RATE = ("Exchange rates to check", _FINANCE, "approvals:rates")
    DIFFERENCES = ("Reconciliation differences", _FINANCE, "approvals:books")
    CAP_WARNING = ("Caps at 80%", STEWARDS, "approvals:caps")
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
    topics = [each.name for each in Topic if staff.roles & {*each.audience, Role.AUDITOR}]
    return Alert.objects.filter(topic__in=topics, at__gt=staff.alerts_read_at)


def digest(alerts: QuerySet[Alert]) -> list[DigestEntry]:
    counts = dict(alerts.values_list("topic").annotate(Count("id")))
    return [
        DigestEntry(
            topic,
            counts[topic.name],
            list(alerts.filter(topic=topic.name).order_by("-id")[:_LATEST_SHOWN]),
        )
        for topic in Topic
        if topic.name in counts
    ]


@transaction.atomic
def sound_alarm(key: str, text: str) -> None:
    """An alarm is a condition, not news: it stays on every steward's page until it is cleared."""
    _, is_new = Alarm.objects.update_or_create({"text": text}, key=key)
    if is_new:
        raise_alert(Topic.ALARM, text)


def clear_alarm(key: str) -> None:
    if Alarm.objects.filter(key=key).exists():  # Usually not, and a read blocks nobody.
        Alarm.objects.filter(key=key).delete()
