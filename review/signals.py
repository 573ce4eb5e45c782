from django.dispatch import Signal

reply_wanted = Signal()
"""With `conversation` and the `message` to answer, inside the transaction that wants it."""

sending = Signal()
"""With a `draft` that is at the door, inside its transaction. A receiver may raise Stale."""

messages_added = Signal()
"""With `messages`, inside the transaction that adds them. There may be thousands."""
