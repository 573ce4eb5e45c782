"""Whether work is getting done, and if not, which process to look at."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from rebooking.ops.monitoring import backlogs, pulses
from rebooking.ops.monitoring.backlogs import Backlog
from rebooking.ops.monitoring.pulses import Process

LATE_AFTER = timedelta(seconds=30)
LONGEST_STANDSTILL = timedelta(minutes=2)
_NO_TIME = timedelta(0)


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
    name: str
    title: str
    waiting: int
    age: timedelta
    state: State
    look_at: Process


@dataclass(frozen=True)
class Report:
    processes: list[ProcessHealth]
    work: list[WorkHealth]

    @property
    def state(self) -> State:
        states = {each.state for each in self.processes} | {each.state for each in self.work}
        return next((each for each in (State.STALLED, State.BEHIND) if each in states), State.OK)


@dataclass(frozen=True)
class _Front:
    """The oldest of a late backlog. Many rows may share a moment, so they are counted too."""

    oldest: datetime
    rows: int
    seen_at: datetime


_fronts: dict[str, _Front] = {}
"""Movement takes two looks to see. Each web process remembers its own, and so writes nothing."""


def report() -> Report:
    heard = pulses.last_heard()
    silent, stalled = pulses.silent(heard), pulses.stalled(heard)
    states = dict.fromkeys(silent, State.UNKNOWN) | dict.fromkeys(stalled, State.STALLED)
    kinds = backlogs.every_kind()
    work = [_look_at(backlog) for backlog in kinds]
    # A worker has one queue, so a kind that stands still may only be waiting behind another.
    behind = {each.name for each in work if each.state == State.BEHIND}
    catching_up = {
        kind.process for kind in kinds if kind.takes_up_the_worker and kind.name in behind
    }
    oldest_first = sorted(work, key=lambda each: -each.age if each.age > LATE_AFTER else _NO_TIME)
    return Report(
        [ProcessHealth(each, states.get(each, State.OK), heard.get(each)) for each in Process],
        [_in_the_light_of(stalled, catching_up, each) for each in oldest_first],
    )


def stalled_processes() -> list[Process]:
    """For a banner, in one query. Nobody is called stalled on a desk that has never run."""
    heard = pulses.last_heard()
    return pulses.stalled(heard) if heard else []


def _look_at(backlog: Backlog) -> WorkHealth:
    waiting, oldest = backlog.measure()
    age = timezone.now() - oldest if oldest else _NO_TIME
    if oldest and age > LATE_AFTER:
        state = State.STALLED if _stands_still(backlog, oldest) else State.BEHIND
    else:
        state = State.OK
        _fronts.pop(backlog.name, None)
    return WorkHealth(backlog.name, backlog.title, waiting, age, state, backlog.process)


def _stands_still(backlog: Backlog, oldest: datetime) -> bool:
    now = _Front(oldest, backlog.due_at(oldest), timezone.now())
    before = _fronts.get(backlog.name)
    if before is None or (before.oldest, before.rows) != (now.oldest, now.rows):
        before = _fronts[backlog.name] = now
    return now.seen_at - before.seen_at > LONGEST_STANDSTILL


def _in_the_light_of(
    stalled: list[Process], catching_up: set[Process], work: WorkHealth
) -> WorkHealth:
    if work.state == State.OK:
        return work
    for process in (Process.SCHEDULER, work.look_at):
        if process in stalled:
            return replace(work, state=State.STALLED, look_at=process)
    return replace(work, state=State.BEHIND) if work.look_at in catching_up else work
