from rebooking.core import work
from review.storm import profile, worker


def connect() -> None:
    work.register_sweeps(worker.ring_forgotten, profile.end_if_due)
