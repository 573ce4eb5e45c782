from agent.readiness import runs
from rebooking.core import work


def connect() -> None:
    """Called once, when the app is ready."""
    work.register_chores(runs.ring_forgotten)
