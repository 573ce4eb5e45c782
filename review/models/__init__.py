from review.models.articles import (
    LONGEST_ARTICLE,
    LONGEST_SLUG,
    LONGEST_TITLE,
    Article,
    ArticleVersion,
)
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
    "LONGEST_ARTICLE",
    "LONGEST_MESSAGE",
    "LONGEST_REPLY",
    "LONGEST_SLUG",
    "LONGEST_TITLE",
    "Article",
    "ArticleVersion",
    "Conversation",
    "Draft",
    "Handover",
    "Message",
    "Mode",
]
