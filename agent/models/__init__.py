from agent.models import evaluations, readiness, releases
from agent.models.releases import Proposal, Release, Rollout, Sighting
from agent.models.turns import Breaker, Spending, Step, TraceExport, Turn

__all__ = [
    "Breaker",
    "Proposal",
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
