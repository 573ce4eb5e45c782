"""What upper layers hear about. Each is sent inside the transaction, under the booking's lock."""

from django.dispatch import Signal

offer_accepted = Signal()
"""With `offer` and `actor`. New flights may be only confirming: see the offer's state."""

offers_ended = Signal()
"""With `reasons`, by offer, when flights that passengers could still accept are withdrawn."""

booking_changed = Signal()
"""With `booking` and `actor`, when its revision has risen."""

addresses_changed = Signal()
"""With `booking_ids`, when the airline has changed those bookings' e-mail addresses."""

change_settled = Signal()
"""With `change` and `actor`, when it has been confirmed, refused or withdrawn."""

change_overdue = Signal()
"""With `change` and `actor`, once, when the reservation system has not answered in time."""

change_disputed = Signal()
"""With `change`, `reason` and `actor`, once, when an answer contradicts how it was settled."""
