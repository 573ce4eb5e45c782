import uuid

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils import timezone

from approvals.models.requests import Decision, RefundRequest
from rebooking.bookings import feed
from rebooking.core.models import Job, Staff
from rebooking.core.money import Money
from rebooking.models import waiting

EXTERNAL, STRIPE = "external", "stripe"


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

    UNDER_WAY = (State.CLEARED, State.SENT)
    AMOUNT_MINOR = Coalesce("decision__amount_minor", "request__amount_minor")
    """`amount`, for a query."""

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
    def in_full(cls) -> models.QuerySet["Payout"]:
        """With all that its payee, amount and hold are read from."""
        payouts = cls.objects.select_related("request__booking", "decision", "run")
        others = "request__booking__refund_requests"
        return payouts.prefetch_related(
            *("request__discrepancies", "request__offer"),
            *(f"{others}__discrepancies", f"{others}__offer"),
        )

    @classmethod
    def ready_to_collect(cls) -> models.QuerySet["Payout"]:
        """One that Stripe refused before waits until a worker has looked at that payment again."""
        by_stripe = cls.objects.filter(request=OuterRef("request"), gateway=STRIPE)
        is_checked = Q(wake_at=None) | ~Exists(by_stripe)
        return cls.free_to_leave().filter(is_checked, gateway=EXTERNAL)

    @classmethod
    def free_to_leave(cls) -> models.QuerySet["Payout"]:
        """Cleared, and waiting for no discrepancy, nor the reservation system's word or feed.

        A stale feed stops only what would leave by itself: an approver decides with its alarm up.
        """
        unconfirmed = waiting.changes().filter(offer=OuterRef("request__offer"))
        by_kind = RefundRequest.objects.annotate(owed_as=RefundRequest.DEBT_KIND)
        in_doubt = by_kind.filter(
            booking=OuterRef("booking"), owed_as=OuterRef("owed_as"), discrepancies__finding=""
        )
        held = by_kind.filter(Exists(in_doubt), pk=OuterRef("request"))
        cleared = cls.objects.filter(~Exists(unconfirmed), ~Exists(held), state=cls.State.CLEARED)
        return cleared.exclude(decision=None) if feed.holds_payouts() else cleared

    @property
    def booking_id(self) -> int:
        return self.request.booking_id

    @property
    def amount(self) -> Money:
        return (self.decision or self.request).amount

    @property
    def is_on_hold(self) -> bool:
        """It must not be paid, even by whoever has been handed it."""
        refund = self.request
        if self.state not in self.UNDER_WAY:
            return refund.has_open_discrepancy
        is_paid_already = bool(refund.overpaid_minor)  # By an earlier attempt.
        return is_paid_already or refund.is_on_hold or self.payee != refund.current_payee

    @property
    def is_with_a_worker(self) -> bool:
        return bool(self.wake_at and self.leased_until and self.leased_until > timezone.now())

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
