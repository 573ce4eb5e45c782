from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Staff
from review.models.drafts import Category, Review


class Phase(models.Model):
    """A stretch of time under one kind of oversight. The latest is the one in force."""

    class Kind(models.TextChoices):
        OUTPUT_GATE = "output_gate", "Output Gate"
        SCHEDULED = "scheduled", "Periodic scheduled"
        PERIODIC = "periodic", "Periodic"

    class Cause(models.TextChoices):
        EARNED = "earned", "The release earned it"
        NOT_VETOED = "not_vetoed", "Nobody vetoed, and the figure held"
        VETOED = "vetoed", "The move was vetoed"
        ORDERED = "ordered", "A person ordered it"
        NEW_RELEASE = "new_release", "A new release started"
        TRIAL = "trial", "A second release began to roll out"
        TRIAL_ENDED = "trial_ended", "The second release was rolled back"
        FIGURE_FELL = "figure_fell", "First-pass validation fell below the threshold"
        SLUMP = "slump", "The latest reviews were far below the threshold"
        TOO_FEW = "too_few", "Too few replies were reviewed to judge by"
        TOO_EARLY = "too_early", "The first day for Periodic was put back"
        UNREAD = "unread", "A sampled reply went unread for too long"

    kind = models.CharField(max_length=16, choices=Kind, default=Kind.OUTPUT_GATE)
    cause = models.CharField(max_length=16, choices=Cause)
    release = models.CharField(max_length=64, blank=True)
    beside = models.CharField(max_length=64, blank=True, help_text="A release that is on trial.")
    since = models.DateTimeField(default=timezone.now)
    by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    reason = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()}. {self.explanation}"

    @classmethod
    def current(cls) -> Self:
        """A desk that has never moved has no row, and is at Output Gate."""
        return cls.objects.last() or cls()

    @property
    def explanation(self) -> str:
        words = f" ({self.by}: “{self.reason}”)" if self.by_id else ""
        return f"{self.get_cause_display()}{words}."


class SecondLook(models.Model):
    """A review that was picked for a lead to check, and then what the lead made of it."""

    review = models.OneToOneField(Review, models.CASCADE, related_name="second_look")
    lead = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    agrees = models.BooleanField(null=True)
    category = models.PositiveSmallIntegerField(choices=Category, null=True)
    note = models.TextField(blank=True)
    at = models.DateTimeField(null=True, db_index=True, help_text="None while it waits.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        if self.at is None:
            return "Waiting for a lead"
        return "Agreed" if self.agrees else f"Disagreed ({self.get_category_display()})"

    def get_absolute_url(self) -> str:
        return reverse("review:second_look", args=[self.pk])

    @property
    def booking_id(self) -> int:
        return self.review.booking_id


class Tally(models.Model):
    """One sum over the event log. Every row can be thrown away and worked out again."""

    class Grain(models.TextChoices):
        HOUR = "hour", "A release's hour"
        DAY = "day", "A release's day"
        PERSON = "person", "A person's day"

    grain = models.CharField(max_length=8, choices=Grain)
    starts = models.DateTimeField()
    of = models.CharField(max_length=150, blank=True, help_text="The release or the user name.")
    name = models.CharField(max_length=64)
    total = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["grain", "starts", "of", "name"], name="one_tally_each")
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.total}"


class Meter(models.Model):
    """A sum over the whole event log, which only grows, for a counter of Prometheus's."""

    name = models.CharField(max_length=32)
    label = models.CharField(max_length=64, blank=True)
    total = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "label"], name="one_meter_each")]

    def __str__(self) -> str:
        return f"{self.name} {self.label}: {self.total}"


class Trail(models.Model):
    """What tallying must remember about a conversation from one event to the next."""

    booking_id = models.BigIntegerField(primary_key=True)
    releases = models.JSONField(default=list, help_text="That worked on it, the latest last.")
    is_queued = models.BooleanField(default=False)
    resolved_at = models.DateTimeField(null=True)
    resolved_by = models.CharField(max_length=64, blank=True, help_text="A release.")

    class Meta:
        indexes = [
            models.Index(fields=["booking_id"], condition=Q(is_queued=True), name="queued_trails")
        ]

    def __str__(self) -> str:
        return f"Trail of booking {self.booking_id}"

    @property
    def release(self) -> str:
        return str(self.releases[-1]) if self.releases else ""
