from django.db import models

from rebooking.core.models import Job
from review.models.conversations import Conversation


class Letter(Job):
    """News that a passenger has not seen. The row goes when they see it, or are mailed about it."""

    class Topic(models.IntegerChoices):
        """Most pressing first."""

        DECISION = 1
        REPLY = 2
        UPDATE = 3

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="letters")
    topic = models.PositiveSmallIntegerField(choices=Topic)

    def __str__(self) -> str:
        return f"{self.get_topic_display()} for {self.conversation_id}"


class MailRound(Job):
    """One row, leased by whoever is sending letters, so that mail takes up one worker at most."""

    failures = models.PositiveIntegerField(default=0, help_text="Since a mail last got through.")

    def __str__(self) -> str:
        return "The mail round"
