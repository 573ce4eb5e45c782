import threading

from rebooking import money_offers
from rebooking.core import work
from rebooking.signals import offer_accepted
from review.rights import automatic, breakages, finding

_sweeping = threading.Lock()


def sweep() -> None:
    """One at a time in a process, so that slow ones cannot pile up and crowd out other writers."""
    if _sweeping.acquire(blocking=False):
        try:
            steps = (finding.read_the_news, breakages.recheck_some, automatic.raise_due)
            work.each(steps, lambda step: step())
        finally:
            _sweeping.release()


def connect() -> None:
    work.register_sweeps(sweep)
    work.register_chores(finding.read_again, finding.queue_the_untold)
    offer_accepted.connect(money_offers.withdraw_rivals)
