from django.dispatch import Signal

refund_changed = Signal()
"""With `refund` and `actor`, inside the transaction that opened it or changed its state.

Also when Finance settles part of it, or decides on the debt that its rejection left.
"""
