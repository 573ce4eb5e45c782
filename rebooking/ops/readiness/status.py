"""Whether the desk is ready now. Quick checks are made afresh, and the rest are stored."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from agent.models.readiness import ReadinessRun
from rebooking.ops.readiness import readiness_checks, runs
from rebooking.ops.readiness.results import Check, Result

GOOD_FOR = timedelta(hours=24)


@dataclass(frozen=True)
class Status:
    last_run: ReadinessRun | None
    results: list[Result]
    """Of the checks whose answer is known."""
    due: list[tuple[Check, str]]
    """The others, each with why it must be run."""

    def __str__(self) -> str:
        holding = len(self.results) - len(self.failures)
        return f"{holding} of {len(self.results) + len(self.due)} checks hold"

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if not result.ok]

    @property
    def is_ready(self) -> bool:
        return not (self.failures or self.due)


def now() -> Status:
    run = runs.latest()
    stored = {result["name"]: result for result in run.results} if run else {}
    status = Status(run, [], [])
    for check in readiness_checks.CHECKS:
        if check.rests_on is None:
            status.results.append(check.run())
        elif why := _why_due(check, run, stored.get(check.name)):
            status.due.append((check, why))
        else:
            status.results.append(Result.from_stored(stored[check.name]))
    return status


def _why_due(check: Check, run: ReadinessRun | None, stored: dict[str, Any] | None) -> str:
    if run is None or stored is None:
        return "It has not been run."
    if stored.get("basis") != runs.basis(check):
        return "What it checks has changed since the last run, or that run had other settings."
    return "Its last run was over a day ago." if run.started_at + GOOD_FOR < timezone.now() else ""
