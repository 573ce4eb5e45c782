"""What passengers are told of their rights, wherever they are told it."""

REFUND_RIGHT = (
    "You do not have to accept other flights or a voucher. If you choose not to travel, you can "
    "have a refund of what you paid for the flights that you have not flown."
)
THROUGH_AGENCY = (
    "You paid through a travel agency, so a refund of the fare comes from them. "
    "Write to us about any extras that you bought from the airline."
)
CHARGED_BACK = "Your bank has already taken this payment back, so there is nothing to refund."
TRIP_CHANGED = "Your trip has changed since this was offered."
NO_LONGER_OWED = "This is no longer owed, or you have already asked for it."
OWED_IF_FLOWN = "If you accept and arrive as shown, you are owed {} in compensation."
OWED_IF_ACCEPTED = "If you accept, you are also owed {} in compensation."
NONE_IF_ACCEPTED = "If you accept, no compensation is owed. {}."
NO_MORE_IF_ACCEPTED = "If you accept, no further compensation is owed."
STAFF_DECIDE_IF_ACCEPTED = "If you accept, our staff decide whether compensation is owed."
