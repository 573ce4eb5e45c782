"""Flights and their cabins: the desk's copy of the airline's timetable."""

import datetime as dt
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.db import models
from django.db.models import Q
from django.utils import timezone

from rebooking.core import airlines, times
from rebooking.core.airports import Airport, airport
from rebooking.core.phrases import Phrase, phrase, phrase_in
from rebooking.models import causes


class Cabin(models.TextChoices):
    """Cabins, from the lowest to the highest."""

    ECONOMY = "economy"
    PREMIUM = "premium", "Premium economy"
    BUSINESS = "business"
    FIRST = "first"


CABIN_NAMES: dict[str, str] = {
    Cabin.ECONOMY: phrase_in("cabin", "economy"),
    Cabin.PREMIUM: phrase_in("cabin", "premium economy"),
    Cabin.BUSINESS: phrase_in("cabin", "business"),
    Cabin.FIRST: phrase_in("cabin", "first"),
}
"""As they are written inside a sentence for a passenger."""

_LOWEST_FIRST: list[str] = Cabin.values


def cabins_up_to(cabin: str) -> list[str]:
    """Return that cabin and then each one below it."""
    return _LOWEST_FIRST[_LOWEST_FIRST.index(cabin) :: -1]


class Code(NamedTuple):
    """A flight number with its carrier."""

    carrier: str
    number: int

    def __str__(self) -> str:
        return f"{self.carrier} {self.number}"


@lru_cache(maxsize=4096)
def parse_codes(text: str) -> tuple[Code, ...]:
    """Parse a flight's `shared_codes`."""
    pairs = (code.split() for code in text.split(",") if code)
    return tuple(Code(carrier, int(number)) for carrier, number in pairs)


class Flight(models.Model):
    """One departure of a flight number, with its status and free seats."""

    class Status(models.TextChoices):
        SCHEDULED = "scheduled"
        DELAYED = "delayed"
        CANCELLED = "cancelled"
        DEPARTED = "departed"
        DIVERTED = "diverted"
        LANDED = "landed"

    LEFT = (Status.DEPARTED, Status.DIVERTED, Status.LANDED)
    """A flight with one of these has left, whatever its times say."""
    CLOSED = (Status.CANCELLED, *LEFT)
    """Nobody can board a flight with one of these."""

    Cause = causes.Cause

    carrier = models.CharField(max_length=3)
    number = models.PositiveIntegerField()
    operator_flight = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        db_index=False,
        related_name="numbers",
        help_text="If its aircraft has several numbers, the operator's flight. That may be itself.",
    )
    shared_codes = models.TextField(
        blank=True, help_text="All of those numbers, the operator's first, as in LH 402, UA 8840."
    )
    origin = models.CharField(max_length=3)
    destination = models.CharField(max_length=3)
    date = models.DateField(help_text="The day at the origin that it was first scheduled for.")
    first_departs = models.DateTimeField(null=True, help_text="Before it was retimed, if it was.")
    departs = models.DateTimeField()
    arrives = models.DateTimeField()
    estimated_departs = models.DateTimeField(help_text="As scheduled, unless told otherwise.")
    estimated_arrives = models.DateTimeField()
    status = models.CharField(max_length=16, choices=Status, default=Status.SCHEDULED)
    cause = models.CharField(max_length=24, choices=Cause, blank=True)
    diverted_to = models.CharField(
        max_length=3, blank=True, help_text="It stays once the flight has gone on and landed."
    )
    seats_free = models.PositiveIntegerField(
        help_text="Seats that the desk may give out, counting those that it holds or has taken."
    )
    seats_premium = models.PositiveIntegerField(default=0, help_text="Of the free seats.")
    seats_business = models.PositiveIntegerField(default=0, help_text="Of the free seats.")
    seats_first = models.PositiveIntegerField(default=0, help_text="Of the free seats.")
    seats_counted = models.BooleanField(default=True, help_text="Until then, none is given out.")
    counted_at = models.DateTimeField(null=True, help_text="When its seats were last reported.")
    available_at = models.DateTimeField(
        null=True, help_text="If they were reported as `seats_available`, when that was counted."
    )
    seats_expected = models.JSONField(
        null=True, help_text="By cabin, the seats if that count already lacks those that are taken."
    )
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
            models.Index(
                fields=["operator_flight"],
                condition=Q(operator_flight__isnull=False),
                name="by_aircraft",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.code} {self.origin}–{self.destination}, " + times.day(self.date)

    @property
    def code(self) -> str:
        return f"{self.carrier} {self.number}"

    @property
    def airline(self) -> str:
        """The name of the airline whose number this is, or its code if the name is not known."""
        return airlines.name(self.carrier)

    @property
    def name(self) -> str:
        """Its number for a passenger, as in "United UA 8840". An unknown airline adds nothing."""
        return airlines.with_name(self.code)

    @property
    def full_name(self) -> str:
        """Its name for a sentence, as in "United UA 8840 (operated by Lufthansa)"."""
        operated_by = self.operated_by
        return Phrase("{} ({})").format(self.name, operated_by) if operated_by else self.name

    @property
    def aircraft_id(self) -> int:
        """The id of the flight that its seats are held on: the operator's."""
        return self.operator_flight_id or self.pk

    @property
    def codes(self) -> tuple[Code, ...]:
        """Every number that its aircraft is sold under, the operator's first."""
        return parse_codes(self.shared_codes) or (Code(self.carrier, self.number),)

    @property
    def operator(self) -> str:
        """The carrier that flies it, which is the carrier in law."""
        return self.codes[0].carrier

    @property
    def operating_code(self) -> Code | None:
        """The operator's own number, if the aircraft has several."""
        return self.codes[0] if self.shared_codes else None

    @property
    def operated_by(self) -> str:
        """The words to show beside its number if another carrier flies it, or else ""."""
        if self.operator == self.carrier:
            return ""
        return phrase("operated by {airline}", airline=airlines.name(self.operator))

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
    def cause_in_words(self) -> str:
        """Why it is disrupted, as a sentence for the passenger, or "" if that is not known."""
        if not self.cause:
            return ""
        return phrase("The cause is {cause}.", cause=causes.IN_WORDS[self.cause])

    @property
    def is_cancelled(self) -> bool:
        return self.status == self.Status.CANCELLED

    @property
    def is_diverted(self) -> bool:
        """Whether it went to another airport, and is not known to have gone on from there."""
        return self.status == self.Status.DIVERTED

    @property
    def has_left(self) -> bool:
        if self.status in self.LEFT:
            return True
        return not self.is_cancelled and self.estimated_departs <= timezone.now()

    @property
    def left_by(self) -> datetime:
        """When it leaves or left: as estimated, unless it was reported as having left sooner."""
        is_reported = self.status in self.LEFT
        reported_at = self.changed_at if is_reported else None
        return min(self.estimated_departs, reported_at or self.estimated_departs)

    @property
    def has_landed(self) -> bool:
        """Whether it has reached its destination, by its status or else by its times."""
        if self.is_cancelled or self.is_diverted:
            return False
        return self.status == self.Status.LANDED or self.estimated_arrives <= timezone.now()


def same_aircraft(flights: Iterable[Any]) -> Q:
    """Filter for rows whose `flight` is one of these, under any of its aircraft's numbers."""
    numbers = Flight.objects.filter(operator_flight__numbers__in=flights)
    return Q(flight__in=flights) | Q(flight__in=numbers)
