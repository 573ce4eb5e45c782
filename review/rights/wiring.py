from rebooking.core import work
from rebooking.signals import offers_ended
from review.rights import automatic, breakages, ended_offers, finding


def sweep() -> None:
    """Registered as one, so that slow steps cannot run side by side and crowd out other writers."""
    steps = (finding.read_the_news, breakages.recheck_some, automatic.raise_due)
    work.each(steps, lambda step: step())


def connect() -> None:
    offers_ended.connect(ended_offers.tell)
    work.register_sweeps(sweep)
    work.register_chores(
        finding.read_again, finding.queue_the_untold, finding.queue_changed_promises
    )
