"""Staff, their roles and invitations, and the attempts that rate limits count."""

from functools import cached_property
from typing import Self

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
    """A member of staff. Permissions come only from appointments, never from `is_superuser`."""

    alerts_read_at = models.DateTimeField(default=timezone.now)
    session_epoch = models.PositiveIntegerField(default=0)
    credentials_issued_at = models.DateTimeField(
        null=True, blank=True, help_text="By an invitation that they took up, or on the server."
    )

    # For single sign-on.
    refresh_token = models.TextField(blank=True, default="", help_text="Encrypted.")
    provider_asked_at = models.DateTimeField(null=True, blank=True)
    provider_confirmed_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.get_full_name() or self.username

    @classmethod
    def called(cls, username: str) -> list[Self]:
        """Return whoever has exactly this user name, or else all who have it in another case.

        Stored names may differ only by case. They are compared here, because SQLite ignores case
        only in ASCII.
        """
        username = cls.normalize_username(username)
        names = cls.objects.values_list("username", flat=True)
        alike = [name for name in names if name.casefold() == username.casefold()]
        found = cls.objects.filter(username__in=[username] if username in alike else alike)
        return list(found.order_by("pk"))

    def get_session_auth_hash(self) -> str:
        """Include `session_epoch`, since Django ends any session whose hash has changed."""
        return f"{super().get_session_auth_hash()}.{self.session_epoch}"

    def end_sessions(self) -> None:
        """Sign this person out everywhere."""
        Staff.objects.filter(pk=self.pk).update(session_epoch=models.F("session_epoch") + 1)
        self.refresh_from_db(fields=["session_epoch"])

    def note_new_credentials(self) -> None:
        self.credentials_issued_at = timezone.now()
        self.save(update_fields=["credentials_issued_at"])

    @cached_property
    def roles(self) -> frozenset[Role]:
        return frozenset(Role(role) for role in self.appointments.values_list("role", flat=True))


class Appointment(models.Model):
    """One role that one member of staff holds."""

    staff = models.ForeignKey(Staff, models.PROTECT, related_name="appointments")
    role = models.CharField(max_length=16, choices=Role)
    limit_cents = models.PositiveBigIntegerField(default=0)
    since = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["staff", "role"], name="one_row_per_role")]

    def __str__(self) -> str:
        limit = f", up to {self.limit}" if self.role == Role.APPROVER else ""
        return f"{self.staff} as {self.get_role_display()}{limit}"

    @property
    def limit(self) -> Money:
        """The largest booking total that this approver may decide."""
        return Money(self.limit_cents)


class Invitation(models.Model):
    """A single-use link with which someone sets their password. Only its hash is stored."""

    staff = models.OneToOneField(Staff, models.CASCADE, related_name="invitation")
    secret_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation for {self.staff}"

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()


class Attempt(models.Model):
    """A guess that counts towards a limit (see `throttle`), or a form that must not be resent."""

    bucket = models.CharField(max_length=64, db_index=True)
    counts_until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.bucket
