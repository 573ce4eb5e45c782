"""Signals that tell `approvals` and `review` about bookings, since `rebooking` cannot import them.

Each is sent inside the transaction, under the booking's lock. `rebooking.config.receivers` lists
the receivers.
"""

from django.dispatch import Signal

offer_accepted = Signal()
"""An offer was accepted. Sends `offer` and `actor`. New flights may still be `confirming`."""

offers_ended = Signal()
"""Itineraries that passengers could still accept were withdrawn. Sends `reasons`, by offer."""

booking_changed = Signal()
"""A booking was rebooked, or changed by the airline. Sends `booking` and `actor`.

It also sends `is_revised=False` if the change touches nobody for whom money is waiting, and
`is_rebooking=True` if it is the passenger who accepted new flights.
"""

addresses_changed = Signal()
"""The airline changed some bookings' contacts. Sends ids, as `new_emails` and `new_phones`."""

change_settled = Signal()
"""A change was confirmed, refused or withdrawn. Sends `change` and `actor`."""

change_overdue = Signal()
"""The reservation system did not answer in time. Sends `change` and `actor`, once."""

change_disputed = Signal()
"""An answer contradicts a settled change. Sends `change`, `reason` and `actor`, once."""
