from django.db import models
from django.utils import timezone

from rebooking.core.models.jobs import Job
from rebooking.core.models.staff import Staff


class Alert(models.Model):
    at = models.DateTimeField(default=timezone.now)
    topic = models.CharField(max_length=32)
    text = models.CharField(max_length=300)
    digested_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["topic", "at"], name="alerts_by_topic")]

    def __str__(self) -> str:
        return self.text


class Alarm(models.Model):
    """Something that is wrong now. The row exists for as long as it is."""

    key = models.CharField(max_length=48, primary_key=True)
    text = models.TextField()
    since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.text


class Digest(Job):
    """One message on its way to a person's e-mail or, with no recipient, to the chat webhook."""

    recipient = models.ForeignKey(Staff, models.CASCADE, null=True, related_name="+")
    subject = models.CharField(max_length=200)
    body = models.TextField()

    def __str__(self) -> str:
        return self.subject


class Drill(models.Model):
    """A test of the kill switch, and of whether anyone is there to take the work."""

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting for answers"
        PASSED = "passed"
        FAILED = "failed"

    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    problem = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    answer_by = models.DateTimeField()
    contact_centre = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    finance = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Drill {self.pk}. {self.problem}".strip()
