from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Staff
from rebooking.models.bookings import Booking
from rebooking.models.offers import Offer

LONGEST_REASON = 500


class Confirmation(models.Model):
    """A change that was put to the reservation system: new flights, or flights given up for money.

    Only `rebooking.door` writes one. It is settled once, and never changes its state again.
    """

    class State(models.TextChoices):
        CONFIRMING = "confirming"
        CONFIRMED = "confirmed"
        REFUSED = "refused"
        WITHDRAWN = "withdrawn"

    class Source(models.TextChoices):
        ANSWER = "answer", "The reservation system answered"
        BOOKING_UPDATE = "booking_update", "The reservation system updated the booking"
        STAFF = "staff", "Staff recorded what the reservation system shows"
        FLIGHT_CANCELLED = "flight_cancelled", "A new flight was cancelled"
        REFUND_REJECTED = "refund_rejected", "Finance rejected the refund"

    STANDING = (State.CONFIRMING, State.CONFIRMED)

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="confirmations")
    offer = models.ForeignKey(Offer, models.PROTECT, related_name="confirmations")
    requested_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField()

    state = models.CharField(max_length=16, choices=State, default=State.CONFIRMING)
    is_overdue = models.BooleanField(default=False, help_text="It has gone to staff unanswered.")
    settled_at = models.DateTimeField(null=True)
    source = models.CharField(max_length=20, choices=Source, blank=True)
    recorded_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    reason = models.CharField(max_length=LONGEST_REASON, blank=True, help_text="For staff only.")
    disputed_at = models.DateTimeField(null=True, help_text="When an answer first contradicted it.")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["offer"],
                condition=Q(state__in=["confirming", "confirmed"]),
                name="a_change_is_confirmed_once",
            )
        ]
        indexes = [models.Index(fields=["state", "id"], name="changes_by_state")]

    def __str__(self) -> str:
        return f"Change to {self.offer}" if self.is_rebooking else str(self.offer)

    def get_absolute_url(self) -> str:
        return reverse("rebooking:change", args=[self.pk])

    @property
    def is_rebooking(self) -> bool:
        return self.offer.kind == Offer.Kind.ITINERARY

    @property
    def is_waiting(self) -> bool:
        return self.state == self.State.CONFIRMING
