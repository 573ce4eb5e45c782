from approvals.signals import refund_changed
from rebooking.core import work
from rebooking.signals import addresses_changed
from review.passenger import letters, mail
from review.signals import messages_added


def connect() -> None:
    messages_added.connect(letters.note_messages)
    refund_changed.connect(letters.note_decision)
    addresses_changed.connect(letters.note_new_addresses)
    work.register_sweeps(mail.ring_if_due)
    work.register_chores(letters.give_up_old)
