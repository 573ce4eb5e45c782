import hashlib
import json
from datetime import datetime, timedelta

from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from approvals.models.rates import ExchangeRate
from rebooking.core.models import Countdown, Staff
from rebooking.core.money import USD, Money
from rebooking.models import Booking, Confirmation, Offer

AUTOMATIC_REFUND = "automatic_refund"
"""The name of this app's use of the veto window."""

NEARLY_OVERDUE = timedelta(hours=48)


class Reason(models.TextChoices):
    """Why a request needs Finance."""

    OVER_THE_LINE = "over_the_line", "Over the line for this booking"
    NO_RATE = "no_rate", "No fresh exchange rate"
    CUSTOMER_CAP = "customer_cap", "Over this customer's 24-hour cap"
    CUSTOMER_REQUESTS = "customer_requests", "Too many requests from this customer"
    DAILY_CAP = "daily_cap", "Over the desk's daily cap"
    RELEASE_CAP = "release_cap", "Over the assistant release's daily cap"
    SECOND_APPROVER = "second_approver", "Needs a second approver"
    KILL_SWITCH = "kill_switch", "The kill switch was on"
    VETOED = "vetoed", "Its automatic payment was vetoed"
    STOPPED_BEFORE = "stopped_before", "The same request was earlier vetoed or rejected"
    BOOKING_CHANGED = "booking_changed", "The booking changed after it was requested"
    MAY_HAVE_FLOWN = "may_have_flown", "A flight has left, and may have been flown"
    NO_LONGER_BROKEN = "no_longer_broken", "Its flights are no longer disrupted"
    NO_LONGER_OWED = "no_longer_owed", "The records no longer show this much as owed"
    UNREAD_RECEIPT = (
        "unread_receipt",
        "The passenger named the sum, and nobody has read the receipt",
    )
    NOT_CONFIRMED = "not_confirmed", "The reservation system refused to take its flights back"
    UNPAYABLE = "unpayable", "The records rule out paying it"
    RESTORED = "restored", "It may have been paid since the backup that the desk was restored from"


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

    class Reminder(models.IntegerChoices):
        NONE = 0
        AGEING = 1
        NEARLY_OVERDUE = 2
        OVERDUE = 3

    WAITING = (State.IN_VETO_WINDOW, State.AWAITING_APPROVAL)
    FOR_FINANCE = (State.AWAITING_APPROVAL, State.FAILED)
    UNPAID = (*WAITING, State.PAYING, State.FAILED)
    UNCOUNTED = (State.REJECTED, State.WITHDRAWN)

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="refund_requests")
    offer = models.OneToOneField(Offer, models.PROTECT, related_name="refund_request")
    kind = models.CharField(max_length=16, choices=Offer.Kind)
    payee = models.CharField(max_length=120)
    customer = models.CharField(max_length=64, db_index=True, help_text="A hash of the e-mail.")
    release = models.CharField(max_length=64, blank=True)
    amount_minor = models.PositiveBigIntegerField()
    taxes_minor = models.PositiveBigIntegerField(default=0, help_text="Part of the amount.")
    extras_minor = models.PositiveBigIntegerField(default=0, help_text="Part of the amount.")
    currency = models.CharField(max_length=3)
    usd_cents = models.PositiveBigIntegerField(null=True, help_text="None without a fresh rate.")
    rate = models.ForeignKey(ExchangeRate, models.PROTECT, null=True, related_name="+")
    booking_revision = models.PositiveIntegerField()
    requested_at = models.DateTimeField(default=timezone.now, db_index=True)
    due_at = models.DateTimeField()
    due_rule = models.CharField(max_length=100)

    state = models.CharField(max_length=20, choices=State)
    reasons = models.JSONField(default=list)
    reminded = models.PositiveSmallIntegerField(choices=Reminder, default=Reminder.NONE)
    is_reserved = models.BooleanField(default=False, help_text="Against the caps, until it leaves.")
    left_by_itself_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=~Q(currency=USD)
                | Q(usd_cents=F("amount_minor"), usd_cents__isnull=False),
                name="dollars_are_worth_their_face",
            )
        ]
        indexes = [
            models.Index(fields=["state", "due_at"], name="requests_by_deadline"),
            models.Index(
                fields=["due_at", "id"],
                condition=Q(state__in=["awaiting_approval", "failed"]),
                name="finance_queue",
            ),
            models.Index(
                fields=[
                    *("state", "currency", "due_at"),
                    *("requested_at", "amount_minor", "kind", "reasons"),
                ],
                name="totals_of_requests",
            ),
            models.Index(fields=["id"], condition=Q(is_reserved=True), name="reserved_requests"),
        ]

    def __str__(self) -> str:
        return f"{self.what} of {self.amount}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:request", args=[self.pk])

    @property
    def what(self) -> str:
        return self.offer.title

    @property
    def summary(self) -> str:
        return f"{self} on {self.booking.locator}"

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
    def requester(self) -> Staff | None:
        """Who offered it or, if the assistant did, who sent that reply."""
        return self.offer.made_by or self.offer.shown_by

    @property
    def countdown(self) -> Countdown | None:
        return Countdown.objects.filter(use=AUTOMATIC_REFUND, subject_id=self.pk).first()

    @property
    def pays_at(self) -> datetime | None:
        countdown = self.countdown if self.state == self.State.IN_VETO_WINDOW else None
        return countdown.due_at if countdown else None

    @property
    def is_overdue(self) -> bool:
        return self.state in self.UNPAID and self.due_at <= timezone.now()

    @property
    def is_nearly_overdue(self) -> bool:
        return self.state in self.UNPAID and self.due_at <= timezone.now() + NEARLY_OVERDUE

    @property
    def is_owed(self) -> bool:
        """The flights are gone, so the request can only end in payment.

        That is so once a payout has failed, or the reservation system may have taken them back.
        """
        is_asked = Q(request__offer__confirmations__state__in=Confirmation.STANDING)
        return self.payouts.filter(Q(state="failed") | is_asked).exists()

    @property
    def can_be_withdrawn(self) -> bool:
        return self.state in self.WAITING and not self.is_owed

    @property
    def can_be_held_back(self) -> bool:
        """It is waiting, or has a payout that has not left."""
        return self.state in self.WAITING or self.payouts.filter(state="cleared").exists()

    def digest(self) -> str:
        terms = [self.pk, self.booking_id, self.payee, self.amount_minor, self.currency]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()


class Decision(models.Model):
    """A named approver's final word on a request, with the facts as they then stood."""

    class Verdict(models.TextChoices):
        APPROVED = "approved"
        REJECTED = "rejected"

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="decisions")
    approver = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=16, choices=Verdict)
    reason = models.TextField(blank=True)
    lower_offer = models.OneToOneField(Offer, models.PROTECT, null=True, related_name="lowered_by")
    amount_minor = models.PositiveBigIntegerField()
    currency = models.CharField(max_length=3)
    request_digest = models.CharField(max_length=64)
    booking_revision = models.PositiveIntegerField()
    booking_total_cents = models.PositiveBigIntegerField(default=0)
    decided_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        amount = Money(self.amount_minor, self.currency)
        return f"{amount} (“{self.reason}”)" if self.reason else str(amount)

    @property
    def booking_id(self) -> int:
        return self.request.booking_id


class Question(models.Model):
    """From an approver to whoever asked for the money. The request waits where it is."""

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="questions")
    text = models.TextField()
    asked_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    answer = models.TextField(blank=True)
    answered_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    answered_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"“{self.text}”" + (f" Answer: “{self.answer}”" if self.answer else "")

    @property
    def booking_id(self) -> int:
        return self.request.booking_id


class Receipt(models.Model):
    """Kept in the database, so that every process has it and a backup is whole."""

    offer = models.OneToOneField(Offer, models.PROTECT, related_name="receipt")
    content = models.BinaryField()
    content_type = models.CharField(max_length=32)
    sha256 = models.CharField(max_length=64, db_index=True)

    def __str__(self) -> str:
        return f"Receipt for {self.offer.amount}"

    @property
    def is_picture(self) -> bool:
        return self.content_type.startswith("image/")

    @property
    def booking_id(self) -> int:
        return self.offer.booking_id
