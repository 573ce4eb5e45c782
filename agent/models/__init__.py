from agent.models import evaluations, readiness, releases
from agent.models.releases import Release, Rollout, Sighting
from agent.models.turns import Breaker, Spending, Step, TraceExport, Turn

__all__ = [
    "Breaker",
    "Release",
    "Rollout",
    "Sighting",
    "Spending",
    "Step",
    "TraceExport",
    "Turn",
    "evaluations",
    "readiness",
    "releases",
]
