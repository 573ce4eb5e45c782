from django.db import models
from django.utils import timezone

from agent.models.releases import Rollout
from rebooking.core.models import Job
from rebooking.models import Offer
from review.models import Message, Mode


class Turn(Job):
    """The assistant's work on a passenger's message, ending in one draft or a hand-over."""

    class Outcome(models.TextChoices):
        DRAFTED = "drafted"
        HANDED_OVER = "handed_over"
        OVERTAKEN = "overtaken"

    message = models.ForeignKey(Message, models.CASCADE, related_name="turns")
    model = models.CharField(max_length=200, blank=True, help_text="Chosen at its first round.")
    # No constraint: checking one would lock the live rollout's row from every turn at once.
    rollout = models.ForeignKey(Rollout, models.PROTECT, null=True, db_constraint=False)
    release = models.CharField(max_length=64, blank=True, help_text="Chosen when it starts.")
    offers = models.ManyToManyField(Offer, related_name="+", help_text="Cards for its reply.")
    sources = models.JSONField(default=list, help_text="The passages that it retrieved.")
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    mode = models.CharField(max_length=16, choices=Mode, blank=True, help_text="By what it did.")
    marked_mode = models.CharField(max_length=16, blank=True, help_text="By what the model said.")

    def __str__(self) -> str:
        return f"{self.get_outcome_display() or 'Working'}, as {self.mode}" if self.mode else "Turn"

    @property
    def booking_id(self) -> int:
        return self.message.booking_id


class Step(models.Model):
    """One thing that a turn did. It lets an interrupted turn carry on, and it is the trace."""

    class Kind(models.TextChoices):
        TRIAGE = "triage"
        ROUND = "round"
        TOOL = "tool"
        FAULT = "fault"

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="steps")
    kind = models.CharField(max_length=8, choices=Kind)
    name = models.CharField(max_length=200, help_text="Of the intent, the model or the tool.")
    content = models.TextField(blank=True, help_text="A Pydantic AI message, as JSON.")
    details = models.JSONField(default=dict, help_text="Figures and codes, never anyone's words.")
    started_at = models.DateTimeField()
    milliseconds = models.PositiveIntegerField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()}: {self.name}"


class Breaker(models.Model):
    """A model or tool that has been failing. A row, so that every process sees the same."""

    name = models.CharField(max_length=220, primary_key=True)
    failures = models.PositiveIntegerField(default=0, help_text="In a row.")
    cause = models.TextField(blank=True)
    opened_at = models.DateTimeField(null=True)
    retry_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.cause


class Spending(models.Model):
    """What language models used on one calendar day."""

    day = models.DateField(primary_key=True, default=timezone.localdate)
    tokens = models.PositiveBigIntegerField(default=0)
    microdollars = models.PositiveBigIntegerField(default=0)
    unpriced_tokens = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.day)


class TraceExport(Job):
    """How far along the event log the collector has been sent. There is one row."""

    position = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"Traces sent up to {self.position}"
