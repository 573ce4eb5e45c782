"""The veto window: an action is scheduled, people are alerted, and any of them can stop it.

Each kind of action subclasses `VetoableAction`. Each scheduled action is a `Countdown` row,
which the periodic job `finish_due` carries out when its time has passed.
"""

from abc import ABC, abstractmethod
from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.models import Countdown
from rebooking.core.policy_kinds import Duration, read_once


class VetoableAction(ABC):
    """A kind of action that waits out a veto window.

    Its methods run in the countdown's transaction.
    """

    name: str
    window: Duration
    topic: Topic
    veto_means: str

    @abstractmethod
    def lock(self, countdown: Countdown) -> None:
        """Take the lock that every other change to the subject takes."""

    @abstractmethod
    def go_ahead(self, countdown: Countdown) -> None:
        """Carry out the action, because the window ended with no veto."""

    @abstractmethod
    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        """Handle a veto."""


uses: dict[str, VetoableAction] = {}


def register(use: VetoableAction) -> None:
    uses[use.name] = use


def running() -> QuerySet[Countdown]:
    return Countdown.objects.filter(state=Countdown.State.RUNNING)


def start(
    use_name: str, subject_id: int, *, summary: str, actor: Actor, booking_id: int | None = None
) -> Countdown:
    """Start a countdown, and alert the people who may veto it."""
    use = uses[use_name]
    now = timezone.now()
    countdown = Countdown.objects.create(
        use=use.name,
        subject_id=subject_id,
        booking_id=booking_id,
        summary=summary,
        started_at=now,
        due_at=now + use.window.get(),
    )
    events.record("countdown.started", countdown, actor=actor, due_at=countdown.due_at.isoformat())
    raise_alert(use.topic, summary)
    return countdown


@transaction.atomic
def veto(countdown: Countdown, *, reason: str, actor: Actor) -> None:
    """Stop a countdown, or raise Stale if it has already ended."""
    use = uses[countdown.use]
    staff = actor.require(*use.topic.audience)
    if not reason.strip():
        raise Invalid("Give a reason for the veto.")
    use.lock(countdown)
    won = _end(countdown, Countdown.State.VETOED, vetoed_by=staff, reason=reason.strip())
    countdown.refresh_from_db()
    if not won:
        raise Stale(_TOO_LATE[countdown.state].format(by=countdown.vetoed_by))
    events.record("countdown.vetoed", countdown, actor=actor)
    raise_alert(Topic.VETOED, f"{staff} vetoed: {countdown.summary}. {use.veto_means}")
    use.stop(countdown, actor=actor)


_TOO_LATE: dict[str, str] = {
    Countdown.State.ELAPSED: "Too late: the window had already ended.",
    Countdown.State.VETOED: "{by} has already vetoed this.",
    Countdown.State.CANCELLED: "This is no longer scheduled, so there is nothing to veto.",
}


@transaction.atomic
@read_once()
def finish(countdown: Countdown) -> None:
    """Carry out the action, if its window has passed and nobody vetoed it first."""
    use = uses[countdown.use]
    use.lock(countdown)
    # `lengthen` misses a countdown that had not yet been committed.
    _extend(running().filter(pk=countdown.pk), use.window.get())
    countdown.refresh_from_db(fields=["due_at"])
    if countdown.due_at <= timezone.now() and _end(countdown, Countdown.State.ELAPSED):
        events.record("countdown.elapsed", countdown, actor=DESK)
        use.go_ahead(countdown)


def cancel(use_names: str | tuple[str, ...], subject_id: int, *, actor: Actor) -> None:
    """End a countdown whose subject was settled another way.

    The caller holds the subject's lock.
    """
    names = (use_names,) if isinstance(use_names, str) else use_names
    for countdown in running().filter(use__in=names, subject_id=subject_id):
        if _end(countdown, Countdown.State.CANCELLED):
            events.record("countdown.cancelled", countdown, actor=actor)


def lengthen(window: Duration) -> None:
    """Extend the running countdowns after their window was made longer."""
    names = [use.name for use in uses.values() if use.window is window]
    _extend(running().filter(use__in=names), window.get())


@transaction.atomic
def start_again(countdown: Countdown, *, actor: Actor) -> None:
    """Restart a countdown with a whole window from now, and alert people again."""
    use, now = uses[countdown.use], timezone.now()
    use.lock(countdown)
    due_at = now + use.window.get()
    if running().filter(pk=countdown.pk).update(started_at=now, due_at=due_at):
        events.record("countdown.started_again", countdown, actor=actor, due_at=due_at.isoformat())
        raise_alert(use.topic, countdown.summary)


def finish_due() -> None:
    """Finish the countdowns whose time has passed."""
    due = running().filter(due_at__lte=timezone.now()).order_by("due_at")
    jobs.run_each(due[: jobs.BATCH], finish)


def _extend(countdowns: QuerySet[Countdown], length: timedelta) -> None:
    countdowns.filter(due_at__lt=F("started_at") + length).update(due_at=F("started_at") + length)


def _end(countdown: Countdown, state: Countdown.State, **fields: object) -> bool:
    """End a countdown if it is still running, so that a veto and the deadline cannot both win."""
    return bool(running().filter(pk=countdown.pk).update(state=state, **fields))
