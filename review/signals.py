"""The signals by which this app tells higher layers what has happened.

Each is sent inside the sender's transaction. `rebooking/config/receivers.py` connects them.
"""

from django.dispatch import Signal

reply_wanted = Signal()
"""Sent with `conversation` and the `message` to answer. The agent starts a turn."""

topic_wanted = Signal()
"""Sent with the `texts` that staff must answer, and the language that is `expected`.

The agent returns a `topics.Question`, or None if it cannot read them.
"""

left_to_staff = Signal()
"""Sent with `conversation` and the `texts` of messages that the assistant may never read.

The agent looks for danger in them.
"""

sending = Signal()
"""Sent with a `draft` just before the door sends it.

A receiver may stop it by raising `Stale`, as the agent does if the draft's release has been rolled
back.
"""

messages_added = Signal()
"""Sent with new `messages`, of which there may be thousands.

The portal schedules e-mails about those that the passenger should hear of.
"""
