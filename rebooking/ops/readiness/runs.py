"""Running the checks: at once for the command, and on the desk worker for the page."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from agent.evaluation import casebook
from agent.models.readiness import ReadinessRun
from agent.runtime import catalogue
from rebooking.core import events, jobs
from rebooking.core.actors import COMMAND, DESK, Actor
from rebooking.core.locks import Space, lock
from rebooking.ops.readiness import plans, readiness_checks
from rebooking.ops.readiness.results import Check, Result

TASK = "readiness.run"
MOST_LEASES = 3
_LEASE = timedelta(minutes=5)


def latest() -> ReadinessRun | None:
    return ReadinessRun.objects.exclude(ended_at=None).order_by("started_at", "pk").last()


def under_way() -> ReadinessRun | None:
    return ReadinessRun.objects.filter(ended_at=None).first()


def start(*, actor: Actor) -> ReadinessRun:
    """Pressing the button twice starts one run."""
    staff, release = actor.require(*plans.PLANNERS), catalogue.live()
    with transaction.atomic():
        lock(Space.NAME, "readiness")
        if run := under_way():
            return run
        run = ReadinessRun.objects.create(release=release, started_by=staff)
        events.record("readiness.started", run, actor=actor)
        jobs.ring(TASK, run.pk)
    return run


def work_on(run_id: int) -> None:
    """Each result is stored as it comes, so a worker that takes over carries on from there."""
    if (run := jobs.lease(ReadinessRun, run_id, length=_LEASE)) is None:
        return
    while check := next_check(run):
        gave_up, before = run.leases > MOST_LEASES, basis(check)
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
    return next((check for check in readiness_checks.CHECKS if check.name not in done), None)


def run_now(*, announce: Callable[[Check], None]) -> ReadinessRun:
    """Stored only once it is whole, so that no worker takes up an interrupted command."""
    run = ReadinessRun(release=catalogue.live(), wake_at=None)
    for check in readiness_checks.CHECKS:
        announce(check)
        before = basis(check)
        run.results.append(_to_store(check.run(), before))
    with transaction.atomic():
        run.ended_at = timezone.now()
        run.save()
        _log_end(run, COMMAND)
    return run


def basis(check: Check) -> str:
    """Hash what a stored result of this check rests on, the desk's own code included."""
    if check.rests_on is None:
        return ""
    return hashlib.sha256(repr([casebook.code_digest(), check.rests_on()]).encode()).hexdigest()


def ring_forgotten() -> None:
    jobs.ring_forgotten(ReadinessRun, TASK)


def _to_store(result: Result, basis: str) -> dict[str, Any]:
    return {**asdict(result), "basis": basis}


def _log_end(run: ReadinessRun, actor: Actor) -> None:
    failed = [result["name"] for result in run.results if not result["ok"]]
    events.record("readiness.checked", run, actor=actor, release=run.release_id, failed=failed)
