from rebooking.confirming import feed, unanswered, webhooks
from rebooking.core import triggers, work
from rebooking.core.webhooks import catalogue
from rebooking.door import confirmations

_SETTLED_ONCE = triggers.Trigger(
    name="rebooking_confirmation_settled_once",
    table="rebooking_confirmation",
    before="UPDATE",
    refuse_when="OLD.state <> 'confirming' AND NEW.state <> OLD.state",
    message="a change is settled once",
)


def connect() -> None:
    triggers.register(_SETTLED_ONCE)
    catalogue.register(*webhooks.TYPES)
    work.register_sweeps(confirmations.follow_up)
    work.register_chores(feed.watch, unanswered.watch)
