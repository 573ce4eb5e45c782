"""Runs the readiness checks, stores their results, and works out whether the desk is ready now.

The command runs them in its own process, and the page on the desk worker.
"""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from agent.evaluation import suite
from agent.models import ReadinessRun
from agent.runtime import catalogue
from rebooking.core import events, jobs
from rebooking.core.actors import COMMAND, DESK, Actor
from rebooking.core.locks import Space, lock
from rebooking.ops.readiness import checks, sign_off
from rebooking.ops.readiness.checks import Check, Result

TASK = "readiness.run"
MAX_LEASES = 3
_LEASE = timedelta(minutes=5)

GOOD_FOR = timedelta(hours=24)


def latest() -> ReadinessRun | None:
    """Return the latest run that has ended."""
    return ReadinessRun.objects.exclude(ended_at=None).order_by("started_at", "pk").last()


def in_progress() -> ReadinessRun | None:
    return ReadinessRun.objects.filter(ended_at=None).first()


def start(*, actor: Actor) -> ReadinessRun:
    """Enqueue a run, or return the one in progress, so that a double click starts only one."""
    staff, release = actor.require(*sign_off.PLANNERS), catalogue.live()
    with transaction.atomic():
        lock(Space.NAME, "readiness")
        if run := in_progress():
            return run
        run = ReadinessRun.objects.create(release=release, started_by=staff)
        events.record("readiness.started", run, actor=actor)
        jobs.enqueue(TASK, run.pk)
    return run


def run_on_worker(run_id: int) -> None:
    """Run a run's remaining checks.

    Each result is stored at once, so another worker can carry on.
    """
    if (run := jobs.lease(ReadinessRun, run_id, length=_LEASE)) is None:
        return
    while check := next_check(run):
        gave_up, before = run.leases > MAX_LEASES, fingerprint(check)
        result = check.broke("Its worker kept stopping.") if gave_up else check.run()
        run.results.append(_to_store(result, before))
        if not jobs.renew(run, _LEASE, results=run.results):
            return
    with transaction.atomic():
        run.ended_at = timezone.now()
        if jobs.still_leased(run).update(ended_at=run.ended_at, wake_at=None):
            _log_end(run, DESK)


def next_check(run: ReadinessRun) -> Check | None:
    done = {result["name"] for result in run.results}
    return next((check for check in checks.CHECKS if check.name not in done), None)


def run_now(*, announce: Callable[[Check], None]) -> ReadinessRun:
    """Run every check here.

    The run is stored only at the end, so no worker resumes an interrupted one.
    """
    run = ReadinessRun(release=catalogue.live(), wake_at=None)
    for check in checks.CHECKS:
        announce(check)
        before = fingerprint(check)
        run.results.append(_to_store(check.run(), before))
    with transaction.atomic():
        run.ended_at = timezone.now()
        run.save()
        _log_end(run, COMMAND)
    return run


def fingerprint(check: Check) -> str:
    """Hash what a check's stored result depends on, including the desk's own code."""
    if check.depends_on is None:
        return ""
    return hashlib.sha256(repr([suite.code_digest(), check.depends_on()]).encode()).hexdigest()


def requeue_overdue() -> None:
    """Enqueue again any run whose task or worker was lost."""
    jobs.requeue_overdue(ReadinessRun, TASK)


def _to_store(result: Result, basis: str) -> dict[str, Any]:
    return {**asdict(result), "basis": basis}


def _log_end(run: ReadinessRun, actor: Actor) -> None:
    failed = [result["name"] for result in run.results if not result["ok"]]
    events.record("readiness.checked", run, actor=actor, release=run.release_id, failed=failed)


@dataclass(frozen=True)
class Status:
    """Whether the desk is ready at this moment."""

    last_run: ReadinessRun | None
    results: list[Result]
    """The results that are known: fresh, or stored and still valid."""
    due: list[tuple[Check, str]]
    """The other checks, each with the reason why it must be run again."""

    def __str__(self) -> str:
        holding = len(self.results) - len(self.failures)
        return f"{holding} of {len(self.results) + len(self.due)} checks hold"

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if not result.ok]

    @property
    def is_ready(self) -> bool:
        return not (self.failures or self.due)


def current_status() -> Status:
    """Run the quick checks, and take the others from the last run while its results are valid."""
    run = latest()
    stored = {result["name"]: result for result in run.results} if run else {}
    status = Status(run, [], [])
    for check in checks.CHECKS:
        if check.depends_on is None:
            status.results.append(check.run())
        elif why := _why_due(check, run, stored.get(check.name)):
            status.due.append((check, why))
        else:
            status.results.append(Result.from_stored(stored[check.name]))
    return status


def _why_due(check: Check, run: ReadinessRun | None, stored: dict[str, Any] | None) -> str:
    if run is None or stored is None:
        return "It has not been run."
    if stored.get("basis") != fingerprint(check):
        return "What it checks has changed since the last run, or that run had other settings."
    return "Its last run was over a day ago." if run.started_at + GOOD_FOR < timezone.now() else ""
