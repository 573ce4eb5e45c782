from django.dispatch import Signal

refund_changed = Signal()
"""With `refund` and `actor`, inside the transaction that opened it or changed its state."""
