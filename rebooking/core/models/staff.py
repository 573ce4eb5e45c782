from functools import cached_property

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from rebooking.core.money import Money


class Role(models.TextChoices):
    REVIEWER = "reviewer", "reviewer"
    LEAD = "lead", "lead"
    APPROVER = "approver", "Finance approver"
    ADMIN = "admin", "admin"
    AUDITOR = "auditor", "auditor"


class Staff(AbstractUser):
    """A named person. Their powers come from appointments alone, never from `is_superuser`."""

    alerts_read_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.get_full_name() or self.username

    @cached_property
    def roles(self) -> frozenset[Role]:
        return frozenset(Role(role) for role in self.appointments.values_list("role", flat=True))


class Appointment(models.Model):
    staff = models.ForeignKey(Staff, models.PROTECT, related_name="appointments")
    role = models.CharField(max_length=16, choices=Role)
    limit_cents = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["staff", "role"], name="one_row_per_role")]

    def __str__(self) -> str:
        limit = f", up to {self.limit}" if self.role == Role.APPROVER else ""
        return f"{self.staff} as {self.get_role_display()}{limit}"

    @property
    def limit(self) -> Money:
        """The largest booking total that this approver may decide."""
        return Money(self.limit_cents)
