import uuid

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils import timezone

from approvals.models.requests import Decision, RefundRequest
from rebooking.confirming import feed, waiting
from rebooking.core.models import Job, Staff
from rebooking.core.money import Money

EXTERNAL = "external"


class PaymentRun(models.Model):
    """Payouts handed to the airline's own system as one numbered file."""

    number = models.PositiveIntegerField(unique=True)
    made_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Payment run {self.number}"


class ResultsUpload(models.Model):
    """A file of results that has been read, and waits for its uploader to confirm the preview."""

    uploaded_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    uploaded_at = models.DateTimeField(default=timezone.now)
    rows = models.JSONField(help_text="Each payout's id, and its outcome or null.")

    def __str__(self) -> str:
        return f"Results upload {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:preview_results", args=[self.pk])


class Payout(Job):
    """One attempt to pay a request. With no decision, it was within the automatic limits.

    Its payee and amount are those of its decision or, with none, of its request. Neither changes.
    """

    class State(models.TextChoices):
        CLEARED = "cleared"
        SENT = "sent"
        PAID = "paid"
        FAILED = "failed"
        RECALLED = "recalled"
        DUPLICATE = "duplicate", "Paid, though not owed"

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="payouts")
    decision = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="payouts")
    key = models.UUIDField(default=uuid.uuid4, unique=True, help_text="The idempotency key.")
    gateway = models.CharField(max_length=16)
    run = models.ForeignKey(PaymentRun, models.PROTECT, null=True, related_name="payouts")
    state = models.CharField(max_length=16, choices=State, default=State.CLEARED, db_index=True)
    reference = models.CharField(max_length=100, blank=True)
    failure = models.CharField(max_length=300, blank=True)
    cleared_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True, db_index=True)
    settled_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["request"],
                condition=Q(state__in=["cleared", "sent", "paid"]),
                name="a_request_pays_once",
            )
        ]

    def __str__(self) -> str:
        outcome = self.failure or self.reference
        payer = "the airline's system" if self.gateway == EXTERNAL else self.gateway
        return f"{self.amount} by {payer}" + (f" ({outcome})" if outcome else "")

    @classmethod
    def ready_to_collect(cls) -> models.QuerySet["Payout"]:
        return cls.free_to_leave().filter(gateway=EXTERNAL)

    @classmethod
    def free_to_leave(cls) -> models.QuerySet["Payout"]:
        """Cleared, and waiting neither for the reservation system's word nor for its feed.

        A stale feed stops only what would leave by itself: an approver decides with its alarm up.
        """
        unconfirmed = waiting.changes().filter(offer=OuterRef("request__offer"))
        cleared = cls.objects.filter(~Exists(unconfirmed), state=cls.State.CLEARED)
        return cleared.exclude(decision=None) if feed.is_stale() else cleared

    @property
    def booking_id(self) -> int:
        return self.request.booking_id

    @property
    def amount(self) -> Money:
        return (self.decision or self.request).amount

    @property
    def payee(self) -> str:
        return (self.decision and self.decision.payee) or self.request.payee


class GatewayEvent(Job):
    """A webhook saying that a payout has news. The news itself is then fetched afresh."""

    event_id = models.CharField(max_length=255, unique=True)
    payout = models.ForeignKey(Payout, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.event_id


class Voucher(models.Model):
    request = models.OneToOneField(RefundRequest, models.PROTECT, related_name="voucher")
    code = models.CharField(max_length=24, unique=True)
    issued_at = models.DateTimeField(default=timezone.now)
    expires_on = models.DateField()

    def __str__(self) -> str:
        """The code is as good as money, so staff and logs see only its end."""
        return f"voucher ending {self.code[-4:]}"
