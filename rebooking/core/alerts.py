"""Alerts and alarms for staff, and the digests that send them by e-mail and to a chat webhook.

An alert reports something that happened. An alarm reports something that is still wrong. A digest
has one entry for each topic, however many alerts arrived. It only links to pages, so nothing can be
decided from a message.
"""

import html
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum

import requests
from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.db.models import Count, Max, QuerySet
from django.urls import reverse
from django.utils import timezone

from rebooking.core import jobs
from rebooking.core.locks import Space, try_lock
from rebooking.core.models import Alarm, Alert, Digest, Role, Staff
from rebooking.core.policy import DIGEST_INTERVAL

SUPERVISORS = (Role.LEAD, Role.APPROVER, Role.ADMIN)
"""The roles that may veto a countdown and turn on the kill switch."""

_FINANCE = (Role.APPROVER,)
_LATEST_SHOWN = 5

TASK = "core.send_digest"
MAX_TRIES = 120
"""Enough to retry for about five days, which is what RFC 5321 asks of a mail queue."""


class Topic(Enum):
    """What an alert is about: a headline, the roles that see it, and the URL name it links to.

    Digests list topics in this order.
    """

    ALARM = ("Alarms", SUPERVISORS, "")
    KILL_SWITCH = ("The kill switch", SUPERVISORS, "countdowns")
    DRILL = ("Drills to answer", (Role.REVIEWER, Role.LEAD, Role.APPROVER), "alerts")
    LOOSENING = ("Policy changes you can veto", SUPERVISORS, "countdowns")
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


_URGENT = (Topic.ALARM.name, Topic.KILL_SWITCH.name)


def queue_digests() -> None:
    """Queue one digest of the unsent alerts for each recipient.

    Digests are at least `DIGEST_INTERVAL` apart, unless an alert is urgent.
    """
    waiting = Alert.objects.filter(digested_at=None)
    if not waiting.exists():
        return
    with transaction.atomic():
        if not try_lock(Space.NAME, "digests"):
            return
        now, last = timezone.now(), Alert.objects.aggregate(at=Max("digested_at"))["at"]
        too_soon = last and now < last + DIGEST_INTERVAL.get()
        if too_soon and not waiting.filter(topic__in=_URGENT).exists():
            return
        waiting.update(digested_at=now)
        entries = digest(Alert.objects.filter(digested_at=now))
        if settings.DESK_CHAT_WEBHOOK:
            _queue(None, frozenset([Role.APPROVER]), entries)
        if settings.DESK_EMAIL_URL:
            for staff in Staff.objects.filter(is_active=True).exclude(email=""):
                _queue(staff, staff.roles, entries)


def send_digest(digest_id: int) -> None:
    """Send one digest. A failure is retried with backoff, and repeated failures sound an alarm."""
    digest = jobs.lease(Digest, digest_id, length=timedelta(minutes=1))
    if digest is None:
        return
    channel = "e-mail" if digest.recipient else "chat"
    try:
        _deliver(digest)
    except OSError as error:  # smtplib's and requests' errors are all OSErrors.
        if digest.leases >= jobs.TRIES_BEFORE_ALARM:
            # Give only the error's type, since its text can hold the webhook's secret address.
            route = f"{channel} to {digest.recipient}" if digest.recipient else channel
            problem = f"Digests are not getting through by {route} ({type(error).__name__})."
            sound_alarm(f"digests by {channel}", problem)
        if digest.leases < MAX_TRIES:
            jobs.postpone(digest, jobs.backoff(digest))
        else:
            jobs.still_leased(digest).delete()
        return
    digest.delete()
    # Keep the alarm while another digest is failing. Otherwise one bad address would sound it
    # again, and so e-mail everyone, at every retry.
    failing = Digest.objects.filter(leases__gte=jobs.TRIES_BEFORE_ALARM)
    if not failing.filter(recipient__isnull=digest.recipient is None).exists():
        clear_alarm(f"digests by {channel}")


def requeue_overdue() -> None:
    """Enqueue again the digests whose task was lost, or whose retry is due."""
    jobs.requeue_overdue(Digest, TASK)


def _queue(recipient: Staff | None, roles: frozenset[Role], entries: list[DigestEntry]) -> None:
    relevant = [entry for entry in entries if roles.intersection(entry.topic.audience)]
    if relevant:
        headlines = "; ".join(f"{entry.topic.headline}: {entry.count}" for entry in relevant[:2])
        body = "\n\n".join(map(_section, relevant))
        digest = Digest.objects.create(recipient=recipient, subject=headlines, body=body)
        jobs.enqueue(TASK, digest.pk)


def _section(entry: DigestEntry) -> str:
    lines = [f"- {' '.join(alert.text.split())}" for alert in entry.latest]
    if more := entry.count - len(lines):
        lines.append(f"- and {more} more")
    link = settings.DESK_LINKS_TO + reverse(entry.topic.page or "alerts")
    return "\n".join([f"{entry.topic.headline}: {entry.count}", *lines, link])


def _deliver(digest: Digest) -> None:
    if digest.recipient:
        send_mail(f"[Rebooking Desk] {digest.subject}", digest.body, None, [digest.recipient.email])
        return
    # Escaped as Slack asks, so that text such as <!channel> stays text.
    message = {"text": html.escape(digest.body, quote=False)}
    answer = requests.post(
        settings.DESK_CHAT_WEBHOOK, json=message, timeout=10, allow_redirects=False
    )
    if answer.status_code >= 300:
        raise requests.HTTPError(answer.status_code)
