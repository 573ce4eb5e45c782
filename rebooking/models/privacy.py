"""Erasure requests, legal holds and the retention queue. None of them stores a passenger's name."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from rebooking.core.models import Staff
from rebooking.models.bookings import Booking


class LegalHold(models.Model):
    """Prevents any erasure of a booking until it is lifted. Each legal matter has its own."""

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="legal_holds")
    reason = models.TextField()
    placed_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    placed_at = models.DateTimeField(default=timezone.now)
    lifted_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        """Leave out the reason, since all staff can read a booking's history."""
        return f"Legal hold {self.pk}"

    @classmethod
    def standing(cls) -> models.QuerySet["LegalHold"]:
        return cls.objects.filter(lifted_at=None)

    @property
    def last_lifting(self) -> "Lifting | None":
        return max(self.liftings.all(), key=lambda lifting: lifting.pk, default=None)


class Lifting(models.Model):
    """A request to lift a legal hold. If it is vetoed, another may follow."""

    class State(models.TextChoices):
        WAITING = "waiting"
        DONE = "done"
        VETOED = "vetoed"
        REPLACED = "replaced"

    hold = models.ForeignKey(LegalHold, models.PROTECT, related_name="liftings")
    reason = models.TextField()
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    asked_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.hold)

    @property
    def booking_id(self) -> int:
        return self.hold.booking_id


class ErasureRequest(models.Model):
    """A customer's request to erase one booking. It is kept as proof that it was carried out."""

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="erasure_requests")
    entered_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    entered_at = models.DateTimeField(default=timezone.now)
    waits_for = models.TextField(blank=True)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="None once it is finished.")
    words_erased_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["booking"], condition=Q(finished_at=None), name="one_erasure_at_a_time"
            )
        ]

    def __str__(self) -> str:
        return f"Erasure request {self.pk}"

    @property
    def outcome(self) -> str:
        if self.finished_at:
            return "Erased."
        done = "The conversation is erased. The rest waits." if self.words_erased_at else "Waiting."
        return f"{done} {self.waits_for}"


class Lapse(models.Model):
    """An entry in the retention queue: a booking whose conversation may be old enough to erase."""

    booking = models.OneToOneField(Booking, models.CASCADE, related_name="+")
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Lapse of booking {self.booking_id}"


class RetentionRound(models.Model):
    """The retention job's position in the event log, and when it next runs. There is one row.

    It is not a `Job`, since a restart makes those due, and a restore postpones this on purpose.
    """

    position = models.PositiveBigIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Retention at {self.position}"
