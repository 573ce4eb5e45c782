"""Records of disruptions, of what has been claimed for them, and of staff's rulings."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from rebooking.core.models import Staff
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.models.bookings import Booking
from rebooking.models.flights import Flight
from rebooking.models.offers import Offer


class Head(models.TextChoices):
    """A head of claim: the kind of thing that is owed."""

    REFUND = "refund", phrase("Refund")
    COMPENSATION = "compensation", phrase("Compensation")
    DOWNGRADE = "downgrade", phrase("Repayment for a lower cabin")
    MEAL = "meal", phrase("Meal voucher")
    HOTEL = "hotel", phrase("Hotel voucher")


CARE_HEADS = [Head(ground.value) for ground in Offer.CARE]
"""Each kind of care is both a head of claim and a ground for an offer, with the same value."""


class Claim(models.Model):
    """Links an offer to the compensation or care that it pays, so that none is paid twice."""

    offer = models.OneToOneField(Offer, models.PROTECT, related_name="claim")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="+", help_text="Its journey's.")
    head = models.CharField(max_length=16, choices=Head)
    day = models.DateField(null=True, help_text="Care is owed afresh each day.")
    is_released = models.BooleanField(default=False, help_text="Rejected or withdrawn.")

    def __str__(self) -> str:
        return f"{self.get_head_display()} for {self.flight}"


class CauseRuling(models.Model):
    """A lead's decision on why a flight was disrupted. A new cause from the airline ends it."""

    flight = models.ForeignKey(Flight, models.PROTECT, related_name="+")
    cause = models.CharField(max_length=24, choices=Flight.Cause)
    reported = models.CharField(max_length=24, blank=True, help_text="The flight's cause, then.")
    note = models.TextField()
    made_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Cause of {self.flight}: {self.cause} (“{self.note}”)"


class Ruling(models.Model):
    """Staff's answer to a question that the rules leave open.

    It applies while that question does.
    """

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="rulings")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="+", help_text="Its journey's.")
    head = models.CharField(max_length=16, choices=Head)
    question = models.CharField(max_length=200)
    amount_minor = models.PositiveBigIntegerField(help_text="For each passenger.")
    currency = models.CharField(max_length=3)
    note = models.TextField()
    made_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_head_display()} of {self.amount} each (“{self.note}”)"

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)


class Breakage(models.Model):
    """One disruption of one booking, recorded once. It drives notices and automatic refunds."""

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="breakages")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="+")
    trouble = models.CharField(max_length=24)
    began_at = models.DateTimeField(help_text="When the airline made it known.")
    day = models.DateField(help_text="That day or the flight's, whichever came first.")
    stands = models.BooleanField(default=True)
    told_at = models.DateTimeField(null=True)
    refund_at = models.DateTimeField(null=True, help_text="When to try an automatic refund.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["booking", "flight", "trouble"], name="broken_once")
        ]
        indexes = [
            models.Index(
                fields=["day"], condition=Q(stands=True, told_at=None), name="untold_breakages"
            ),
            models.Index(fields=["refund_at"], name="automatic_refunds_due"),
        ]

    def __str__(self) -> str:
        return f"{self.flight}: {self.trouble.replace('_', ' ')}"


class Recheck(models.Model):
    """A queue entry: a booking for the periodic job to check for disruptions."""

    booking = models.OneToOneField(Booking, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"Recheck of booking {self.booking_id}"


class Watermark(models.Model):
    """A periodic job's position in a table that it reads in order of `changed_at` and id."""

    name = models.CharField(max_length=40, primary_key=True)
    changed_at = models.DateTimeField()
    last_id = models.PositiveBigIntegerField(null=True, help_text="None once that moment is read.")

    def __str__(self) -> str:
        return self.name
