from rebooking.core import work
from rebooking.imports import uploads


def connect() -> None:
    work.register_sweeps(uploads.ring_forgotten)
    work.register_chores(uploads.discard_abandoned)
