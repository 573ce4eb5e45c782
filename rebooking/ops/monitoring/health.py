"""Reports whether work is getting done and, if it is not, which process to look at.

A backlog is one kind of work that is due and waiting for a process. It is `behind` when its oldest
item is late, and `stalled` when that item has stopped moving or its process is silent.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.text import capfirst

from agent.models import TraceExport, Turn
from rebooking.core import veto
from rebooking.core.models import Event, Job
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.models import Offer, offers
from rebooking.models.privacy import ErasureRequest
from rebooking.ops.monitoring import heartbeats
from rebooking.ops.monitoring.heartbeats import Process
from review.models import Channel, Draft, Letter, MailRound, Review
from review.oversight import tallies

LATE_AFTER = timedelta(seconds=30)
MAX_STANDSTILL = timedelta(minutes=2)
_NO_TIME = timedelta(0)

MAX_EVENTS = 50_000
"""Events are counted only this far, since the log is the one backlog with no natural limit."""

_REQUEUED_WITHIN = timedelta(minutes=1)
"""The furthest ahead that a due job's `wake_at` can be. Without it, SQLite scans the table."""

_CURSORS = (MailRound, TraceExport)  # Their rows are never finished, and so never late.
_TITLES = {
    "agent.evaluation": "Evaluations",
    "agent.readinessrun": "Readiness checks",
    "agent.turn": "Messages for the assistant",
    "approvals.gatewayevent": "News from the payment gateway",
    "core.digest": "Alert digests",
    "core.webhookendpoint": "Webhook endpoints to serve",
    "rebooking.upload": "Imports",
    "review.groupmessage": "Replies to groups, and announcements",
    "review.letter": "E-mail and texts to passengers",
    "review.recovery": "Storm plans",
}


class State(models.TextChoices):
    OK = "ok", "Keeping up"
    BEHIND = "behind"
    STALLED = "stalled"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class ProcessHealth:
    process: Process
    state: State
    heard_at: datetime | None


@dataclass(frozen=True)
class WorkHealth:
    """The size, age and state of one backlog."""

    name: str
    title: str
    waiting: int
    age: timedelta
    state: State
    look_at: Process
    """The process to look at if it is late."""


@dataclass(frozen=True)
class Report:
    processes: list[ProcessHealth]
    work: list[WorkHealth]

    @property
    def state(self) -> State:
        states = {process.state for process in self.processes} | {
            backlog.state for backlog in self.work
        }
        return next((state for state in (State.STALLED, State.BEHIND) if state in states), State.OK)


@dataclass(frozen=True)
class Backlog:
    """One kind of work that waits for a process."""

    name: str
    title: str
    process: Process
    rows: QuerySet[Any]
    """The rows that are due, each annotated with the time it fell due as `since`."""
    shares_the_worker: bool = True
    """Whether other kinds of work can be queued behind it."""

    def measure(self) -> tuple[int, datetime | None]:
        found = self.rows.aggregate(waiting=Count("*"), oldest=Min("since"))
        return found["waiting"], found["oldest"]

    def due_at(self, moment: datetime) -> int:
        return self.rows.filter(since=moment).count()


@dataclass(frozen=True)
class _Head:
    """The oldest item of a late backlog. Many rows may share its time, so they are counted too."""

    oldest: datetime
    rows: int
    seen_at: datetime


_heads: dict[str, _Head] = {}
"""Each backlog's head at the last look.

Every web process keeps its own, so looking writes nothing.
"""


def report() -> Report:
    """Measure every process and backlog. Late backlogs come first, oldest at the top."""
    heard = heartbeats.last_heard()
    silent, stalled = heartbeats.silent(heard), heartbeats.stalled(heard)
    states = dict.fromkeys(silent, State.UNKNOWN) | dict.fromkeys(stalled, State.STALLED)
    kinds = backlogs()
    work = [_assess(backlog) for backlog in kinds]
    # A worker has one queue, so a kind that stands still may only be waiting behind another.
    behind = {item.name for item in work if item.state == State.BEHIND}
    catching_up = {kind.process for kind in kinds if kind.shares_the_worker and kind.name in behind}
    oldest_first = sorted(work, key=lambda item: -item.age if item.age > LATE_AFTER else _NO_TIME)
    return Report(
        [
            ProcessHealth(process, states.get(process, State.OK), heard.get(process))
            for process in Process
        ],
        [_attribute_delay(stalled, catching_up, item) for item in oldest_first],
    )


def stalled_processes() -> list[Process]:
    """List the stalled processes for a banner, in one query. A desk that has never run has none."""
    heard = heartbeats.last_heard()
    return heartbeats.stalled(heard) if heard else []


def _assess(backlog: Backlog) -> WorkHealth:
    waiting, oldest = backlog.measure()
    age = timezone.now() - oldest if oldest else _NO_TIME
    if oldest and age > LATE_AFTER:
        state = State.STALLED if _is_stuck(backlog, oldest) else State.BEHIND
    else:
        state = State.OK
        _heads.pop(backlog.name, None)
    return WorkHealth(backlog.name, backlog.title, waiting, age, state, backlog.process)


def _is_stuck(backlog: Backlog, oldest: datetime) -> bool:
    """Whether a backlog's head has not changed for `MAX_STANDSTILL`.

    That takes two looks to see.
    """
    now = _Head(oldest, backlog.due_at(oldest), timezone.now())
    before = _heads.get(backlog.name)
    if before is None or (before.oldest, before.rows) != (now.oldest, now.rows):
        before = _heads[backlog.name] = now
    return now.seen_at - before.seen_at > MAX_STANDSTILL


def _attribute_delay(
    stalled: list[Process], catching_up: set[Process], work: WorkHealth
) -> WorkHealth:
    """Blame late work on a stalled process, or excuse it if its worker is otherwise busy."""
    if work.state == State.OK:
        return work
    for process in (Process.SCHEDULER, work.look_at):
        if process in stalled:
            return replace(work, state=State.STALLED, look_at=process)
    return replace(work, state=State.BEHIND) if work.look_at in catching_up else work


# Each kind of work, and how to find it


def backlogs() -> list[Backlog]:
    """List every kind of work: each `Job` model, what periodic jobs pick up, and webhooks."""
    now = timezone.now()
    jobs = [
        model for model in apps.get_models() if issubclass(model, Job) and model not in _CURSORS
    ]
    return [
        *(_job_backlog(model, now) for model in jobs),
        *_periodic_backlogs(now),
        _webhook_backlog(now),
    ]


def _job_backlog(model: type[Job], now: datetime) -> Backlog:
    """Find a model's due jobs.

    One that is backing off has `wake_at` ahead and no `overdue_since`.
    """
    unfinished = model._default_manager.filter(wake_at__lte=now + _REQUEUED_WITHIN)
    free = unfinished.exclude(leased_until__gt=now)
    due = free.filter(
        Q(wake_at__lte=now) | Q(overdue_since__isnull=False), ~_blocked_elsewhere(model, now)
    )
    name = model._meta.label_lower
    return Backlog(
        name,
        _TITLES.get(name, str(capfirst(model._meta.verbose_name_plural))),
        Process.AGENT if model is Turn else Process.DESK,
        due.annotate(since=Coalesce("overdue_since", "wake_at")),
    )


def _blocked_elsewhere(model: type[Job], now: datetime) -> Q:
    """Match jobs that are due, but wait for something other than a worker."""
    if model is Turn:
        ahead = Turn.objects.filter(
            message__conversation=OuterRef("message__conversation"),
            pk__lt=OuterRef("pk"),
            leased_until__gt=now,
        )
        return Q(Exists(ahead))
    if model is Letter:  # A provider that fails has an alarm of its own, and texts keep to a rate.
        is_held = Q(failures__gt=0) | Q(busy_until__gt=now)
        held = MailRound.objects.filter(is_held, pk=OuterRef("channel"))
        off = [channel for channel in Channel if not channel.is_on]
        return Q(Exists(held)) | Q(channel__in=off)
    return Q()


def _periodic_backlogs(now: datetime) -> list[Backlog]:
    unsealed = Event.objects.filter(position=None).order_by("id").values("pk")[:MAX_EVENTS]
    tallied = tallies.READER.position()
    untallied = Event.objects.filter(position__gt=tallied, position__lte=tallied + MAX_EVENTS)
    new_drafts = Draft.objects.filter(state=Draft.State.NEW)
    live_offers = Offer.objects.filter(state__in=Offer.LIVE)
    unanswered = offers.pending_changes().filter(is_overdue=False)
    kinds: list[tuple[str, str, QuerySet[Any], str]] = [
        ("drafts", "Drafts to check", new_drafts, "written_at"),
        ("reviews", "Replies past their time to undo", Review.objects.all(), "due_at"),
        ("countdowns", "Countdowns that have run out", veto.running(), "due_at"),
        ("offers", "Offers to expire", live_offers, "expires_at"),
        ("confirmations", "Unanswered changes to hand to staff", unanswered, "due_at"),
        ("erasures", "Erasure requests to try again", ErasureRequest.objects.all(), "due_at"),
        ("unsealed_events", "Events to seal", Event.objects.filter(pk__in=unsealed), "at"),
        ("untallied_events", "Events to tally", untallied, "at"),
    ]
    return [
        Backlog(name, title, Process.DESK, rows.annotate(since=F(column)).filter(since__lte=now))
        for name, title, rows, column in kinds
    ]


def _webhook_backlog(now: datetime) -> Backlog:
    """Find due webhooks, except for paused or failing endpoints, which have their own alarm."""
    listening = WebhookEndpoint.objects.filter(pause="", failures=0, rests_until__lte=now)
    due = WebhookDelivery.objects.filter(endpoint__in=listening, due_at__lte=now)
    rows = due.annotate(since=F("due_at"))
    return Backlog("webhooks", "Webhooks to deliver", Process.DESK, rows, shares_the_worker=False)
