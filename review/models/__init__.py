from review.models import oversight, passengers, storms
from review.models.articles import (
    LONGEST_ARTICLE,
    LONGEST_SLUG,
    LONGEST_TITLE,
    Article,
    ArticleVersion,
)
from review.models.conversations import LONGEST_MESSAGE, LONGEST_REPLY, Conversation, Message
from review.models.drafts import Category, Draft, Mode, Overrule, Review
from review.models.handovers import Handover

__all__ = [
    "LONGEST_ARTICLE",
    "LONGEST_MESSAGE",
    "LONGEST_REPLY",
    "LONGEST_SLUG",
    "LONGEST_TITLE",
    "Article",
    "ArticleVersion",
    "Category",
    "Conversation",
    "Draft",
    "Handover",
    "Message",
    "Mode",
    "Overrule",
    "Review",
    "oversight",
    "passengers",
    "storms",
]
