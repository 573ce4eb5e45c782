from rebooking.core import veto, work
from rebooking.privacy import erasing, inventory, legal_holds, requests, retention


def connect() -> None:
    inventory.register(*erasing.INVENTORY)
    veto.register(legal_holds.LiftHold())
    work.register_chores(requests.finish_due, retention.erase_lapsed)
