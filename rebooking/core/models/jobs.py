from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone


def soon() -> datetime:
    """Long enough for the doorbell to be answered before the sweeper rings again."""
    return timezone.now() + timedelta(seconds=2)


class Job(models.Model):
    """Work that one worker at a time leases, and that outlives a worker or a lost message."""

    wake_at = models.DateTimeField(null=True, default=soon, db_index=True)  # None once finished.
    leased_until = models.DateTimeField(null=True)
    leases = models.PositiveIntegerField(default=0)
    # Ringing again moves `wake_at` on. This keeps when the job fell due, until a worker takes it.
    overdue_since = models.DateTimeField(null=True)

    class Meta:
        abstract = True
