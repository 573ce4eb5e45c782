from agent.readiness import runs
from rebooking.core import work


def connect() -> None:
    work.register_chores(runs.ring_forgotten)
