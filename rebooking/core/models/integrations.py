"""API keys, stored API responses, and webhook endpoints with their deliveries."""

from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models.events import Event
from rebooking.core.models.jobs import Job

TEST_WEBHOOK_TYPE = "endpoint.test"
"""The type of the webhook that an admin sends with "Send a test"."""


class Scope(models.TextChoices):
    """The groups of API routes that a key can be given."""

    RESERVATIONS = "reservations"
    PASSENGERS = "passengers"
    PAYMENTS = "payments"


class ApiKey(models.Model):
    """An API key. Only its hash and its last characters are stored."""

    name = models.CharField(max_length=100)
    secret_hash = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4, blank=True, help_text="The secret's last characters.")
    scopes = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(self.scopes)})"


class RecordedResponse(models.Model):
    """The response to a POST with an Idempotency-Key, kept to answer repeats of it."""

    api_key = models.ForeignKey(ApiKey, models.CASCADE)
    idempotency_key = models.CharField(max_length=255)
    request_hash = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField()
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["api_key", "idempotency_key"], name="one_response_per_key"
            )
        ]

    def __str__(self) -> str:
        return self.idempotency_key


class WebhookEndpoint(Job):
    """A URL that receives webhooks. It is also the job that delivers them.

    Locking its row also covers its lanes and its deliveries.
    """

    class Pause(models.TextChoices):
        ASKED = "asked", "An admin paused it"
        GONE = "gone", "It answered 410 Gone"

    DOWN_AFTER = 5

    name = models.CharField(max_length=60, unique=True)
    url = models.CharField(max_length=500)
    types = models.JSONField(default=list)
    added_at = models.DateTimeField(default=timezone.now)
    position = models.PositiveBigIntegerField(help_text="How far it has read the event log.")
    pause = models.CharField(max_length=8, choices=Pause, blank=True)

    # Secrets are derived from these. See `integrations.webhooks.transport`.
    salt = models.CharField(max_length=32)
    seal = models.CharField(max_length=64)
    old_salt = models.CharField(max_length=32, blank=True)
    old_until = models.DateTimeField(null=True)

    # These describe the time since its last successful delivery.
    failures = models.PositiveIntegerField(default=0)
    failing_since = models.DateTimeField(null=True)
    problem = models.CharField(max_length=200, blank=True)
    rests_until = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.host})"

    def get_absolute_url(self) -> str:
        return reverse("webhook", args=[self.pk])

    @property
    def host(self) -> str:
        """The only part of the URL that is logged, since the rest may hold a receiver's key."""
        return urlsplit(self.url).netloc

    @property
    def is_down(self) -> bool:
        return self.failures >= self.DOWN_AFTER

    @property
    def has_two_secrets(self) -> bool:
        """Whether the secret from before a rotation still signs too."""
        return self.old_until is not None and self.old_until > timezone.now()


class WebhookLane(models.Model):
    """The last sequence number given to a booking's webhooks at one endpoint.

    It is a row of its own because old deliveries are deleted.
    """

    endpoint = models.ForeignKey(
        WebhookEndpoint, models.CASCADE, related_name="lanes", db_index=False
    )
    booking_id = models.BigIntegerField()
    sequence = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["endpoint", "booking_id"], name="one_lane")]

    def __str__(self) -> str:
        return f"Booking {self.booking_id}, up to {self.sequence}"


class WebhookDelivery(models.Model):
    """One webhook for one endpoint. It holds no passenger's name or message."""

    class State(models.TextChoices):
        WAITING = "waiting"
        DELIVERED = "delivered"
        FAILED = "failed"

    endpoint = models.ForeignKey(
        WebhookEndpoint, models.CASCADE, related_name="deliveries", db_index=False
    )
    key = models.CharField(max_length=40, help_text="Its webhook-id.")
    type = models.CharField(max_length=48)
    event = models.ForeignKey(
        Event, models.DO_NOTHING, related_name="+", null=True, db_constraint=False, db_index=False
    )
    happened_at = models.DateTimeField()
    booking_id = models.BigIntegerField(null=True, help_text="None for a test.")
    locator = models.CharField(max_length=16, blank=True)
    sequence = models.PositiveIntegerField(null=True)
    facts = models.JSONField(default=dict, help_text="Empty if they could not be read yet.")

    state = models.CharField(max_length=12, choices=State, default=State.WAITING)
    queued_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, help_text="Only the first of a booking to wait.")
    tries = models.PositiveIntegerField(default=0, help_text="Since it was last queued.")
    failing_since = models.DateTimeField(null=True)
    settled_at = models.DateTimeField(null=True, db_index=True)
    attempts = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["endpoint", "booking_id", "sequence"], name="webhooks_in_order"
            )
        ]
        indexes = [
            models.Index(
                fields=["endpoint", "due_at", "id"],
                condition=Q(due_at__isnull=False),
                name="webhooks_due",
            ),
            models.Index(fields=["endpoint", "state", "queued_at"], name="webhooks_by_state"),
            models.Index(fields=["endpoint", "locator"], name="webhooks_by_locator"),
        ]

    def __str__(self) -> str:
        return f"{self.type} {self.key}"

    def get_absolute_url(self) -> str:
        return reverse("webhook_delivery", args=[self.pk])

    @property
    def is_a_test(self) -> bool:
        return self.type == TEST_WEBHOOK_TYPE

    @property
    def history(self) -> list[dict[str, Any]]:
        """Its attempts, the latest first."""
        return [
            {**attempt, "at": datetime.fromisoformat(attempt["at"])}
            for attempt in self.attempts[::-1]
        ]
