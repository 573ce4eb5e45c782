from agent.readiness import pulses, runs
from rebooking.core import work


def connect() -> None:
    """Called once, when the app is ready."""
    work.register_chores(pulses.beat, runs.ring_forgotten)
