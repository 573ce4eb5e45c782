from django.db import models
from django.utils import timezone


class Scope(models.TextChoices):
    RESERVATIONS = "reservations"
    PASSENGERS = "passengers"
    PAYMENTS = "payments"


class ApiKey(models.Model):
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
    """The answer to a POST that carried an Idempotency-Key, kept for its repeats."""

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


class Attempt(models.Model):
    """A recent guess that was wrong or is still being checked, or a form that must not repeat."""

    bucket = models.CharField(max_length=64, db_index=True)
    counts_until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.bucket
