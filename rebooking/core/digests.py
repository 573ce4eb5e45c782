"""Sending digests of alerts by e-mail and to a chat webhook.

A digest only links to pages, so nothing can be decided from a message. This is separate from
`alerts` because the agent raises alerts, and must not be able to send e-mail.
"""

import html
from datetime import timedelta

import requests
from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.db.models import Max
from django.urls import reverse
from django.utils import timezone

from rebooking.core import alerts, jobs
from rebooking.core.alerts import DigestEntry, Topic
from rebooking.core.locks import Space, try_lock
from rebooking.core.models import Alert, Digest, Role, Staff
from rebooking.core.policy import DIGEST_INTERVAL

TASK = "core.send_digest"
MAX_TRIES = 120
"""Enough to retry for about five days, which is what RFC 5321 asks of a mail queue."""


_URGENT = (Topic.DANGER.name, Topic.ALARM.name, Topic.KILL_SWITCH.name, Topic.BUDGET_ASKED.name)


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
        entries = alerts.digest(Alert.objects.filter(digested_at=now))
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
            alerts.sound_alarm(f"digests by {channel}", problem)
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
        alerts.clear_alarm(f"digests by {channel}")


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
