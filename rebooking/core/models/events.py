from django.db import models
from django.utils import timezone


class ActorKind(models.TextChoices):
    PASSENGER = "passenger", "Passenger"
    ASSISTANT = "assistant", "Assistant"
    STAFF = "staff", "Staff"
    API = "api", "API key"
    COMMAND = "command", "Server command"
    DESK = "desk", "Desk"


class Event(models.Model):
    """One thing that happened. It points at records and holds no passenger's data or free text."""

    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=48)
    actor_kind = models.CharField(max_length=16, choices=ActorKind)
    actor_name = models.CharField(max_length=150, blank=True)
    booking_id = models.BigIntegerField(null=True)
    subject_type = models.CharField(max_length=48)
    subject_id = models.CharField(max_length=36)
    data = models.JSONField(default=dict)

    class Meta:
        indexes = [models.Index(fields=["booking_id", "id"], name="events_of_a_booking")]

    def __str__(self) -> str:
        words = self.kind.replace(".", " ").replace("_", " ").capitalize()
        return words.replace("finance", "Finance").replace("Api", "API")

    @property
    def actor(self) -> str:
        if self.actor_kind == ActorKind.STAFF:
            return self.actor_name
        return f"{self.get_actor_kind_display()} {self.actor_name}".strip()


class Alert(models.Model):
    at = models.DateTimeField(default=timezone.now)
    topic = models.CharField(max_length=32)
    text = models.CharField(max_length=300)

    class Meta:
        indexes = [models.Index(fields=["topic", "at"], name="alerts_by_topic")]

    def __str__(self) -> str:
        return self.text
