"""The abstract model for background jobs. Migrations import this module by name."""

from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone


def soon() -> datetime:
    """Return a new job's `wake_at`: late enough for its task to start before it is requeued."""
    return timezone.now() + timedelta(seconds=2)


class Job(models.Model):
    """A unit of background work, which one worker at a time leases. See `core.jobs`."""

    wake_at = models.DateTimeField(null=True, default=soon, db_index=True)  # None once finished.
    leased_until = models.DateTimeField(null=True)
    leases = models.PositiveIntegerField(default=0)
    # When the job first fell due, until a worker takes it. Requeueing moves `wake_at` on.
    overdue_since = models.DateTimeField(null=True)

    class Meta:
        abstract = True
