import hashlib
import json
import uuid
from datetime import datetime

from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Countdown, Job, Staff
from rebooking.core.money import USD, Money
from rebooking.models import Booking, Offer

AUTOMATIC_REFUND = "automatic_refund"
"""The name of this app's use of the veto window."""


class ExchangeRate(models.Model):
    currency = models.CharField(max_length=3, db_index=True)
    dollars_per_unit = models.DecimalField(max_digits=14, decimal_places=9)
    entered_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    entered_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"1 {self.currency} = {self.dollars_per_unit.normalize():f} USD"


class Reason(models.TextChoices):
    """Why a request needs Finance."""

    OVER_THE_LINE = "over_the_line", "It takes the booking's total above the line"
    NO_RATE = "no_rate", "There was no fresh exchange rate"
    VETOED = "vetoed", "Its automatic payment was vetoed"
    KILL_SWITCH = "kill_switch", "The kill switch was on"
    BOOKING_CHANGED = "booking_changed", "The booking changed after it was requested"
    MAY_HAVE_FLOWN = "may_have_flown", "One of its flights has left, and may have been flown"
    NO_LONGER_BROKEN = "no_longer_broken", "Its flights are no longer disrupted"


class RefundRequest(models.Model):
    """Money that a passenger has asked for. Its booking, payee and amount never change."""

    class State(models.TextChoices):
        IN_VETO_WINDOW = "in_veto_window", "In veto window"
        AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
        PAYING = "paying"
        PAID = "paid"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"
        FAILED = "failed"

    WAITING = (State.IN_VETO_WINDOW, State.AWAITING_APPROVAL)
    FOR_FINANCE = (State.AWAITING_APPROVAL, State.FAILED)
    UNCOUNTED = (State.REJECTED, State.WITHDRAWN)

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="refund_requests")
    offer = models.OneToOneField(Offer, models.PROTECT, related_name="refund_request")
    payee = models.CharField(max_length=120)
    amount_minor = models.PositiveBigIntegerField()
    currency = models.CharField(max_length=3)
    usd_cents = models.PositiveBigIntegerField(null=True, help_text="None without a fresh rate.")
    rate = models.ForeignKey(ExchangeRate, models.PROTECT, null=True, related_name="+")
    booking_revision = models.PositiveIntegerField()
    requested_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=20, choices=State, db_index=True)
    reasons = models.JSONField(default=list)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=~Q(currency=USD)
                | Q(usd_cents=F("amount_minor"), usd_cents__isnull=False),
                name="dollars_are_worth_their_face",
            )
        ]

    def __str__(self) -> str:
        return f"{self.what} of {self.amount}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:request", args=[self.pk])

    @property
    def what(self) -> str:
        return self.offer.get_kind_display()

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)

    @property
    def dollars(self) -> Money | None:
        return None if self.usd_cents is None else Money(self.usd_cents)

    @property
    def why_finance(self) -> list[str]:
        return [Reason(reason).label for reason in self.reasons]

    @property
    def countdown(self) -> Countdown | None:
        return Countdown.objects.filter(use=AUTOMATIC_REFUND, subject_id=self.pk).first()

    @property
    def pays_at(self) -> datetime | None:
        countdown = self.countdown if self.state == self.State.IN_VETO_WINDOW else None
        return countdown.due_at if countdown else None

    @property
    def is_owed(self) -> bool:
        """Once a payout has failed the flights are gone, so the request can only end in payment."""
        return self.payouts.filter(state=Payout.State.FAILED).exists()

    @property
    def can_be_withdrawn(self) -> bool:
        return self.state in self.WAITING and not self.is_owed

    def digest(self) -> str:
        terms = [self.pk, self.booking_id, self.payee, self.amount_minor, self.currency]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()


class Decision(models.Model):
    """A named approver's final word on a request, with the booking as it then stood."""

    class Verdict(models.TextChoices):
        APPROVED = "approved"
        REJECTED = "rejected"

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="decisions")
    approver = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=16, choices=Verdict)
    reason = models.TextField(blank=True)
    amount_minor = models.PositiveBigIntegerField()
    currency = models.CharField(max_length=3)
    request_digest = models.CharField(max_length=64)
    booking_revision = models.PositiveIntegerField()
    decided_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        amount = Money(self.amount_minor, self.currency)
        return f"{amount} (“{self.reason}”)" if self.reason else str(amount)

    @property
    def booking_id(self) -> int:
        return self.request.booking_id


class Payout(Job):
    """One attempt to pay a request. With no decision, it was within the automatic limits."""

    class State(models.TextChoices):
        CLEARED = "cleared"
        SENT = "sent"
        PAID = "paid"
        FAILED = "failed"
        RECALLED = "recalled"

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="payouts")
    decision = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="payouts")
    key = models.UUIDField(default=uuid.uuid4, unique=True, help_text="The idempotency key.")
    gateway = models.CharField(max_length=16)
    state = models.CharField(max_length=16, choices=State, default=State.CLEARED, db_index=True)
    reference = models.CharField(max_length=100, blank=True)
    failure = models.CharField(max_length=300, blank=True)
    cleared_at = models.DateTimeField(default=timezone.now)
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
        return f"{self.request.amount} by {self.gateway}" + (f" ({outcome})" if outcome else "")

    @property
    def booking_id(self) -> int:
        return self.request.booking_id
