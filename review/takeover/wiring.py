from rebooking.core import work
from review.takeover import callbacks, inbox, ownership, unsent


def connect() -> None:
    work.register_sweeps(
        ownership.release_abandoned, ownership.escalate_long_waits, callbacks.escalate_overdue
    )
    work.register_chores(
        ownership.escalate_the_review_queue, inbox.follow_departures, unsent.discard_old
    )
