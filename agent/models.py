from django.db import models
from django.utils import timezone

from rebooking.core.models import Job
from rebooking.models import Offer
from review.models import Message


class Turn(Job):
    """The assistant's work on a passenger's message, ending in one draft or a hand-over."""

    class Outcome(models.TextChoices):
        DRAFTED = "drafted"
        HANDED_OVER = "handed_over"
        OVERTAKEN = "overtaken"

    message = models.ForeignKey(Message, models.CASCADE, related_name="turns")
    offers = models.ManyToManyField(Offer, related_name="+", help_text="Cards for its reply.")
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)

    def __str__(self) -> str:
        return f"Turn {self.pk}"

    @property
    def booking_id(self) -> int:
        return self.message.booking_id


class Step(models.Model):
    """A model's response or a tool's result, kept so that an interrupted turn can carry on."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="steps")
    content = models.TextField(help_text="A Pydantic AI message, as JSON.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Step of turn {self.turn_id}"


class Outage(models.Model):
    """Why the assistant cannot work. It is a row so that web processes can say what workers saw."""

    part = models.CharField(max_length=32, primary_key=True)
    cause = models.TextField()
    since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.cause
