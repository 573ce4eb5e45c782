from rebooking.core.locks import Space, lock
from rebooking.core.policy import KILL_SWITCH, PAYOUTS_PAUSED


def is_thrown() -> bool:
    """Read the switch and keep it as it is until this transaction ends.

    So once throwing it has returned, nothing that found it off is still to commit.
    """
    lock(Space.KILL_SWITCH, 0, shared=True)
    return KILL_SWITCH.get()


def payouts_are_paused() -> bool:
    """Holds as `is_thrown` does."""
    lock(Space.KILL_SWITCH, 0, shared=True)
    return PAYOUTS_PAUSED.get()
