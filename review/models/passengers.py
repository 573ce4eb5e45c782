from django.db import models
from django.utils import timezone

from rebooking.core.models import Job
from rebooking.models import Booking
from review.models.conversations import Conversation


class Letter(Job):
    """News that a passenger has not seen. The row goes when they see it or are told of it."""

    class Topic(models.IntegerChoices):
        """Most pressing first."""

        DECISION = 1
        REPLY = 2
        UPDATE = 3

    class Problem(models.TextChoices):
        """Why the last try failed. Only a bad address ends the tries."""

        BAD_ADDRESS = "bad_address"
        DEFERRED = "deferred"
        SERVER = "server"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="letters")
    topic = models.PositiveSmallIntegerField(choices=Topic)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    problem = models.CharField(max_length=16, choices=Problem, blank=True)

    def __str__(self) -> str:
        return f"{self.get_topic_display()} for {self.conversation_id}"


class Briefing(models.Model):
    """What a passenger was last told of a disrupted trip, so that any change to it is told too."""

    booking = models.OneToOneField(Booking, models.CASCADE, related_name="+")
    facts = models.JSONField(default=dict, help_text="See `review.disruptions.briefings.Facts`.")
    refund_is_timed = models.BooleanField(default=False, db_index=True)
    told_at = models.DateTimeField(null=True, help_text="Of the automatic refund.")
    reached_at = models.DateTimeField(null=True, help_text="When that notice got to them.")

    def __str__(self) -> str:
        return f"Briefing of booking {self.booking_id}"


class MailRound(Job):
    """One row, leased by whoever is sending letters, so that mail takes up one worker at most."""

    failures = models.PositiveIntegerField(default=0, help_text="Since a mail last got through.")

    def __str__(self) -> str:
        return "The mail round"
