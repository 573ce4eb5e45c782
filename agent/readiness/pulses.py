"""Proof of life. The scheduler rings the desk worker, which passes it on to an agent worker."""

from datetime import datetime, timedelta

from django.utils import timezone

from agent.models.readiness import Pulse
from rebooking.core import work

TASK = "agent.pulse"
DESK, AGENT = "desk", "agent"
_EVERY = timedelta(seconds=25)


def beat() -> None:
    if not Pulse.objects.filter(queue=DESK, at__gt=timezone.now() - _EVERY).exists():
        note(DESK)
        work.ring(TASK)


def note(queue: str) -> None:
    Pulse.objects.update_or_create({"at": timezone.now()}, queue=queue)


def last_heard() -> dict[str, datetime]:
    return dict(Pulse.objects.values_list("queue", "at"))
