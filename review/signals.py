from django.dispatch import Signal

reply_wanted = Signal()
"""With `conversation` and the `message` to answer, inside the transaction that wants it."""
