from agent.models import evaluations, readiness, releases
from agent.models.turns import Breaker, Spending, Step, TraceExport, Turn

__all__ = [
    "Breaker",
    "Spending",
    "Step",
    "TraceExport",
    "Turn",
    "evaluations",
    "readiness",
    "releases",
]
