"""Stored policy settings, changes to them, and the veto window's countdowns."""

from django.db import models
from django.utils import timezone

from rebooking.core.models.staff import Staff


class PolicyValue(models.Model):
    """The stored value of a setting, in the setting's own unit. With no row, it has its default."""

    name = models.CharField(max_length=48, primary_key=True)
    value = models.BigIntegerField()

    def __str__(self) -> str:
        return self.name


class PolicyText(models.Model):
    """The text of a text setting, keyed by its hash so that every setting's value is an integer."""

    id = models.BigIntegerField(primary_key=True)
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class PolicyChange(models.Model):
    """A change to one setting, whether it was applied or is waiting out the veto window."""

    class State(models.TextChoices):
        WAITING = "waiting"
        APPLIED = "applied"
        VETOED = "vetoed"
        REPLACED = "replaced"

    name = models.CharField(max_length=48)
    old = models.BigIntegerField()
    new = models.BigIntegerField()
    summary = models.CharField(max_length=200)
    reason = models.TextField(blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    made_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.summary} (“{self.reason}”)" if self.reason else self.summary


class Countdown(models.Model):
    """Something that will happen by itself at `due_at`, unless a person vetoes it first."""

    class State(models.TextChoices):
        RUNNING = "running"
        ELAPSED = "elapsed"
        VETOED = "vetoed"
        CANCELLED = "cancelled"

    use = models.CharField(max_length=32)
    subject_id = models.BigIntegerField()
    booking_id = models.BigIntegerField(null=True)
    summary = models.CharField(max_length=200)
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING)
    started_at = models.DateTimeField()
    due_at = models.DateTimeField()
    vetoed_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["use", "subject_id"], name="one_countdown_each")
        ]
        indexes = [models.Index(fields=["state", "due_at"], name="countdowns_by_deadline")]

    def __str__(self) -> str:
        return f"{self.summary} (“{self.reason}”)" if self.reason else self.summary
