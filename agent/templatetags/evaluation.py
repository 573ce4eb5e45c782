"""For the fragments that other apps' pages include."""

from typing import Any

from django import template

from agent.evaluation import from_reviews, gate, runs
from agent.models import BUILTIN, Release

register = template.Library()
register.simple_tag(from_reviews.recurring_misses, name="recurring_misses")

_RUNS_LISTED = 5


@register.simple_tag
def gate_of(release: Release, live: Release) -> dict[str, Any]:
    deciding = gate.deciding_evaluation(release, live)
    latest = release.evaluations.select_related("against").defer("cases").reverse()
    return {
        "why_not": gate.why_not(release, live),
        "can_pass": not gate.permanent_blocker(release, live),
        "card": deciding and gate.scorecard(deciding),
        "failures": deciding and gate.earlier_failures(deciding),
        "runs": list(latest[:_RUNS_LISTED]),
        "uses_a_model": {release.model, live.model} != {BUILTIN},
        "full_trials": gate.FULL_TRIALS,
        "most_trials": runs.MAX_TRIALS,
    }
