"""Proof of life, for readiness and the health page alike.

A worker proves it by finishing any task, so one with a long queue is not taken for dead, and one
that runs but no longer consumes is. The scheduler sees to it that both always have a task.
"""

from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from agent.models.readiness import Pulse

TASK = "agent.pulse"
LONGEST_SILENCE = timedelta(minutes=1)


class Process(models.TextChoices):
    """A worker goes by the name of its queue."""

    SCHEDULER = "scheduler", "The scheduler"
    DESK = "desk", "The desk worker"
    AGENT = "agent", "The agent worker"

    @property
    def command(self) -> str:
        return "scheduler" if self is Process.SCHEDULER else f"worker {self}"


def note(process: Process) -> None:
    Pulse.objects.bulk_create(
        [Pulse(queue=process, at=timezone.now())],
        update_conflicts=True,
        unique_fields=["queue"],
        update_fields=["at"],
    )


def last_heard() -> dict[str, datetime]:
    return dict(Pulse.objects.values_list("queue", "at"))


def silent(heard: dict[str, datetime]) -> list[Process]:
    lately = timezone.now() - LONGEST_SILENCE
    return [each for each in Process if each not in heard or heard[each] < lately]


def stalled(heard: dict[str, datetime]) -> list[Process]:
    """Without the scheduler a sound worker has nothing to finish, so its silence says nothing."""
    found = silent(heard)
    return [Process.SCHEDULER] if Process.SCHEDULER in found else found
