from review.models.conversations import (
    LONGEST_MESSAGE,
    LONGEST_REPLY,
    Conversation,
    Draft,
    Handover,
    Message,
    Mode,
)

__all__ = [
    "LONGEST_MESSAGE",
    "LONGEST_REPLY",
    "Conversation",
    "Draft",
    "Handover",
    "Message",
    "Mode",
]
