"""What upper layers hear about. Each is sent inside the transaction, under the booking's lock."""

from django.dispatch import Signal

offer_accepted = Signal()
"""With `offer` and `actor`."""

booking_changed = Signal()
"""With `booking` and `actor`, when its revision has risen."""
