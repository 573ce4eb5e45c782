import datetime as dt
from datetime import datetime

from django.db import models
from django.utils import timezone

from rebooking.core import times
from rebooking.core.airports import Airport, airport


class Cabin(models.TextChoices):
    """From the lowest to the highest."""

    ECONOMY = "economy"
    PREMIUM = "premium", "Premium economy"
    BUSINESS = "business"
    FIRST = "first"


class Flight(models.Model):
    class Status(models.TextChoices):
        SCHEDULED = "scheduled"
        DELAYED = "delayed"
        CANCELLED = "cancelled"

    class Cause(models.TextChoices):
        CARRIER = "carrier"
        SAFETY = "safety"
        EXTRAORDINARY = "extraordinary"

    carrier = models.CharField(max_length=3)
    number = models.PositiveIntegerField()
    origin = models.CharField(max_length=3)
    destination = models.CharField(max_length=3)
    date = models.DateField(help_text="The day at the origin that it was first scheduled for.")
    first_departs = models.DateTimeField(null=True, help_text="Before it was retimed, if it was.")
    departs = models.DateTimeField()
    arrives = models.DateTimeField()
    estimated_departs = models.DateTimeField(help_text="As scheduled, unless told otherwise.")
    estimated_arrives = models.DateTimeField()
    status = models.CharField(max_length=16, choices=Status, default=Status.SCHEDULED)
    cause = models.CharField(max_length=16, choices=Cause, blank=True)
    seats_free = models.PositiveIntegerField(
        help_text="Seats that the desk may give out, counting those that it already has."
    )
    seats_premium = models.PositiveIntegerField(default=0, help_text="Of the free seats.")
    seats_business = models.PositiveIntegerField(default=0, help_text="Of the free seats.")
    seats_first = models.PositiveIntegerField(default=0, help_text="Of the free seats.")
    seats_counted = models.BooleanField(default=True, help_text="Until then, none is given out.")
    counted_at = models.DateTimeField(null=True, help_text="When its seats were last reported.")
    updated_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(
        null=True, db_index=True, help_text="When its status, cause, route or times last changed."
    )
    announced_at = models.DateTimeField(
        null=True, help_text="When passengers were told of its cancellation or new times."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["carrier", "number", "origin", "date", "departs"], name="one_flight_a_time"
            )
        ]
        indexes = [
            models.Index(fields=["origin", "destination", "estimated_departs"], name="by_route"),
            models.Index(fields=["destination", "estimated_arrives"], name="by_arrival"),
            models.Index(fields=["origin", "estimated_departs"], name="by_departure"),
        ]

    def __str__(self) -> str:
        return f"{self.code} {self.origin}–{self.destination}, {times.day(self.date)}"

    @property
    def code(self) -> str:
        return f"{self.carrier} {self.number}"

    @property
    def origin_airport(self) -> Airport:
        return airport(self.origin)

    @property
    def destination_airport(self) -> Airport:
        return airport(self.destination)

    @property
    def departure_day(self) -> dt.date:
        """The local day of `departs`. It differs from `date` once retimed across midnight."""
        return self.departs.astimezone(self.origin_airport.zone).date()

    @property
    def local_departs(self) -> datetime:
        return self.estimated_departs.astimezone(self.origin_airport.zone)

    @property
    def local_arrives(self) -> datetime:
        return self.estimated_arrives.astimezone(self.destination_airport.zone)

    @property
    def is_cancelled(self) -> bool:
        return self.status == self.Status.CANCELLED

    @property
    def has_left(self) -> bool:
        return not self.is_cancelled and self.estimated_departs <= timezone.now()
