"""How long the desk keeps trying to deliver something to the outside world."""

from rebooking.core import work
from rebooking.core.models import Job

MOST_TRIES = 12
TRIES_BEFORE_ALARM = 3


def try_again(job: Job) -> bool:
    """Put a leased job off for longer each time. False if it has been given up, and deleted."""
    if job.leases >= MOST_TRIES:
        work.still_leased(job).delete()
        return False
    work.postpone(job, work.backoff(job))
    return True
