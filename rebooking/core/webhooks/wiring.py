from rebooking.core import work
from rebooking.core.webhooks import courier, log, watch


def connect() -> None:
    work.register_sweeps(courier.ring_those_with_work)
    work.register_chores(watch.keep_alarms, log.prune)
