"""Alerts and alarms for staff.

An alert reports something that happened. An alarm reports something that is still wrong. People
read alerts as a digest, which has one entry for each topic, however many alerts arrived.
"""

from dataclasses import dataclass
from enum import Enum

from django.db import transaction
from django.db.models import Count, QuerySet

from rebooking.core.models import Alarm, Alert, Role, Staff

SUPERVISORS = (Role.LEAD, Role.APPROVER, Role.ADMIN)
"""The roles that may veto a countdown and turn on the kill switch."""

_FINANCE = (Role.APPROVER,)
_LATEST_SHOWN = 5


class Topic(Enum):
    """What an alert is about: a headline, the roles that see it, and the URL name it links to.

    Digests list topics in this order.
    """

    DANGER = ("Passengers who may be in danger", (Role.REVIEWER, Role.LEAD), "review:inbox")
    ALARM = ("Alarms", SUPERVISORS, "")
    KILL_SWITCH = ("The kill switch", SUPERVISORS, "countdowns")
    DRILL = ("Drills to answer", (Role.REVIEWER, Role.LEAD, Role.APPROVER), "alerts")
    LOOSENING = ("Policy changes you can veto", SUPERVISORS, "countdowns")
    VETOED = ("Vetoes", SUPERVISORS, "countdowns")
    REFUND_VETOED = ("Offers whose payment was vetoed", (Role.REVIEWER,), "")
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
    STORM = ("The storm", SUPERVISORS, "approvals:caps")
    RIGHTS = ("Rights that need a person", (Role.LEAD,), "review:inbox")
    NEARLY_OVERDUE = ("Requests nearly overdue", _FINANCE, "approvals:owed")
    BUDGET_ASKED = ("Meals and hotels to approve in advance", _FINANCE, "approvals:queue")
    BUDGET_DECIDED = ("Finance's answers on meals and hotels", (Role.LEAD,), "review:storm")
    DISCREPANCY = ("Discrepancies to settle", _FINANCE, "approvals:queue")
    FAILED_PAYOUT = ("Payouts that failed", _FINANCE, "approvals:queue")
    AGEING = ("Requests still waiting", _FINANCE, "approvals:queue")
    NEEDS_FINANCE = ("Requests that need a decision", _FINANCE, "approvals:queue")
    ANSWERED = ("Answers to your questions", _FINANCE, "approvals:queue")
    QUESTION = ("Questions from Finance", (Role.REVIEWER, Role.LEAD), "review:inbox")
    RATE = ("Exchange rates to check", _FINANCE, "approvals:rates")
    DIFFERENCES = ("Reconciliation differences", _FINANCE, "approvals:books")
    CAP_WARNING = ("Caps at 80%", SUPERVISORS, "approvals:caps")
    AUTOMATIC_REFUND = ("Automatic refunds you can veto", SUPERVISORS, "countdowns")
    ASSISTANT_DOWN = ("The assistant cannot work", (Role.LEAD, Role.ADMIN), "")

    def __init__(self, headline: str, audience: tuple[Role, ...], page: str) -> None:
        self.headline = headline
        self.audience = audience
        self.page = page


@dataclass(frozen=True)
class DigestEntry:
    """A topic's number of alerts, and the latest few of them."""

    topic: Topic
    count: int
    latest: list[Alert]


def raise_alert(topic: Topic, text: str) -> None:
    Alert.objects.create(topic=topic.name, text=text[:300])


def unread(staff: Staff) -> QuerySet[Alert]:
    """Return the alerts for this person's roles that arrived since they last marked them read."""
    topics = [topic.name for topic in Topic if staff.roles & {*topic.audience, Role.AUDITOR}]
    return Alert.objects.filter(topic__in=topics, at__gt=staff.alerts_read_at)


def digest(alerts: QuerySet[Alert]) -> list[DigestEntry]:
    """Group alerts by topic."""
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
    """Show an alarm on every supervisor's page until it is cleared. A new one also alerts them."""
    _, is_new = Alarm.objects.update_or_create({"text": text}, key=key)
    if is_new:
        raise_alert(Topic.ALARM, text)


def clear_alarm(key: str) -> None:
    if Alarm.objects.filter(key=key).exists():  # There is usually none, and a read takes no lock.
        Alarm.objects.filter(key=key).delete()
