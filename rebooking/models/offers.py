import hashlib
import json
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter

from django.db import models
from django.db.models import Prefetch, prefetch_related_objects
from django.utils import timezone

from rebooking.core.models import ActorKind, Staff
from rebooking.core.money import Money
from rebooking.models.bookings import Booking, Segment
from rebooking.models.fares import Waiver
from rebooking.models.flights import Cabin, Flight
from rebooking.models.marks import Mark, assistance, marks


def _a_while_ago() -> datetime:
    """A change is stamped before it is committed, and a large import takes minutes to commit."""
    return timezone.now() - timedelta(minutes=10)


class Offer(models.Model):
    """Terms that a passenger may accept. They never change: other terms are another offer."""

    class Kind(models.TextChoices):
        ITINERARY = "itinerary"
        REFUND = "refund"
        COMPENSATION = "compensation"
        VOUCHER = "voucher"

    class Ground(models.TextChoices):
        DISRUPTION = "disruption", "Owed for a disrupted trip"
        GOODWILL = "goodwill", "Goodwill"
        EXPENSES = "expenses", "Expenses"
        MEAL = "meal", "Meal"
        HOTEL = "hotel", "Hotel"
        WAIVER = "waiver", "Free under a waiver"
        FARE_RULES = "fare_rules", "Under the fare's rules"

    class State(models.TextChoices):
        UNSENT = "unsent"
        SHOWN = "shown"
        EXPIRED = "expired"
        CONFIRMING = "confirming"
        ACCEPTED = "accepted"
        UNCONFIRMED = "unconfirmed"
        WITHDRAWN = "withdrawn"

    LIVE = (State.UNSENT, State.SHOWN)
    OPEN = (*LIVE, State.EXPIRED)
    TAKEN_UP = (State.CONFIRMING, State.ACCEPTED, State.UNCONFIRMED)
    """The passenger said yes, whatever the reservation system then said."""

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="offers")
    kind = models.CharField(max_length=16, choices=Kind)
    ground = models.CharField(max_length=16, choices=Ground)
    amount_minor = models.PositiveBigIntegerField(default=0)
    currency = models.CharField(max_length=3)
    party_size = models.PositiveSmallIntegerField()
    basis = models.CharField(max_length=200, blank=True, help_text="The rule behind it, as shown.")
    waiver = models.ForeignKey(Waiver, models.PROTECT, null=True, related_name="offers")
    segments = models.ManyToManyField(Segment, related_name="+", help_text="What it replaces.")
    # New flights may move the next journey too, when it leaves too soon for them.
    return_departs = models.DateTimeField(null=True, help_text="When its second journey begins.")
    return_segments = models.PositiveSmallIntegerField(
        default=0, help_text="How many of the replaced segments, the last ones, that replaces."
    )

    state = models.CharField(max_length=16, choices=State, default=State.UNSENT)
    withdrawn_because = models.CharField(max_length=100, blank=True)
    made_by_kind = models.CharField(max_length=16, choices=ActorKind)
    made_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    release = models.CharField(max_length=64, blank=True, help_text="If the assistant made it.")
    note = models.TextField(blank=True, help_text="For Finance. Never shown.")
    shown_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    shown_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    trip_checked_to = models.DateTimeField(
        default=_a_while_ago, help_text="Its flights' changes until then are known not to break it."
    )

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["state", "expires_at"], name="offers_by_deadline"),
            models.Index(fields=["state", "kind", "trip_checked_to"], name="offers_by_check"),
        ]

    def __str__(self) -> str:
        if self.kind == self.Kind.ITINERARY:
            return " then ".join(str(leg.flight) for leg in self.legs.all())
        return f"{self.title} of {self.amount}"

    @property
    def title(self) -> str:
        if self.kind == self.Kind.VOUCHER and self.ground in (self.Ground.MEAL, self.Ground.HOTEL):
            return f"{self.get_ground_display()} voucher"
        is_cash = self.kind == self.Kind.COMPENSATION and self.ground != self.Ground.DISRUPTION
        return self.get_ground_display() if is_cash else self.get_kind_display()

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)

    @property
    def present_state(self) -> str:
        """An offer is expired from its deadline on, even before the sweeper has said so."""
        overdue = self.state in self.LIVE and self.expires_at <= timezone.now()
        return self.State.EXPIRED if overdue else self.state

    @property
    def is_held(self) -> bool:
        if self.state == self.State.CONFIRMING:
            return True
        holds = self.holds.all() if self.kind == self.Kind.ITINERARY else ()
        return any(hold.state == Hold.State.HELD for hold in holds)

    @property
    def is_being_confirmed(self) -> bool:
        return self.confirmations.filter(state="confirming").exists()

    @property
    def marks(self) -> list[Mark]:
        """What a passenger should notice about new flights: another airport, cabin or carrier."""
        by_journey = (
            marks(old, [(leg.flight, leg.cabin) for leg in legs]) for old, legs in self.journeys
        )
        return list(dict.fromkeys(mark for found in by_journey for mark in found))

    @property
    def journeys(self) -> list[tuple[list[Segment], list["Leg"]]]:
        """For each journey that it changes, the segments given up and the new flights."""
        legs = list(self.legs.all()) if self.kind == self.Kind.ITINERARY else []
        if not self.return_segments:
            return [(self.replaced, legs)] if legs else []
        back = [leg for leg in legs if self.is_on_return(leg.departs)]
        return [
            (self.replaced[: -self.return_segments], legs[: -len(back)]),
            (self.replaced[-self.return_segments :], back),
        ]

    def is_on_return(self, departs: datetime) -> bool:
        """Whether its flight that was to leave then belongs to the second of two journeys."""
        return self.return_departs is not None and departs >= self.return_departs

    @cached_property
    def replaced(self) -> list[Segment]:
        return list(self.segments.select_related("flight").order_by("promised_arrival", "id"))

    @staticmethod
    def load_cards(offers: Sequence["Offer"]) -> None:
        """Read, for all at once, what drawing them takes."""
        Offer.load_flights(offers)
        itineraries = [each for each in offers if each.kind == Offer.Kind.ITINERARY]
        prefetch_related_objects(itineraries, "holds")

    @staticmethod
    def load_flights(offers: Sequence["Offer"]) -> None:
        """Read, for all at once, their new flights and those that they replace."""
        itineraries = [each for each in offers if each.kind == Offer.Kind.ITINERARY]
        prefetch_related_objects(
            itineraries, Prefetch("legs", Leg.objects.select_related("flight"))
        )
        segments = Prefetch("segments", Segment.objects.select_related("flight"))
        prefetch_related_objects(offers, segments)
        for offer in offers:
            offer.replaced = sorted(offer.segments.all(), key=attrgetter("promised_arrival", "id"))

    @property
    def assistance(self) -> list[str]:
        """What the party has asked for, which goes with them onto the new flights."""
        return assistance(self.booking.party()) if self.kind == self.Kind.ITINERARY else []

    def digest(self) -> str:
        """A fingerprint of the terms as they are stored now."""
        terms = [
            [self.pk, self.booking_id, self.kind, self.ground],
            [self.amount.digest_term, self.currency, self.party_size],
            sorted(segment.pk for segment in self.segments.all()),
            [
                [leg.flight_id, leg.departs.timestamp(), leg.arrives.timestamp(), leg.cabin]
                for leg in self.legs.all()
            ],
        ]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()


class Leg(models.Model):
    """One flight of an itinerary offer, with the times that were offered."""

    offer = models.ForeignKey(Offer, models.PROTECT, related_name="legs")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="+")
    cabin = models.CharField(max_length=8, choices=Cabin, default=Cabin.ECONOMY)
    departs = models.DateTimeField()
    arrives = models.DateTimeField()

    class Meta:
        ordering = ["departs"]

    def __str__(self) -> str:
        return str(self.flight)

    @property
    def local_departs(self) -> datetime:
        return self.departs.astimezone(self.flight.origin_airport.zone)

    @property
    def local_arrives(self) -> datetime:
        return self.arrives.astimezone(self.flight.destination_airport.zone)


class Hold(models.Model):
    """Seats set aside on one flight. Held and taken ones are the seats that the desk has out."""

    class State(models.TextChoices):
        HELD = "held"
        TAKEN = "taken"
        RELEASED = "released"

    offer = models.ForeignKey(Offer, models.PROTECT, related_name="holds")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="holds")
    cabin = models.CharField(max_length=8, choices=Cabin, default=Cabin.ECONOMY)
    seats = models.PositiveSmallIntegerField()
    state = models.CharField(max_length=16, choices=State, default=State.HELD)

    class Meta:
        indexes = [
            models.Index(fields=["flight", "cabin", "state", "offer", "seats"], name="seats_out")
        ]

    def __str__(self) -> str:
        return f"{self.seats} on {self.flight}"


class AcceptanceToken(models.Model):
    """The public half of a token. The half that redeems it is derived, and never stored."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    offer = models.ForeignKey(Offer, models.PROTECT, related_name="tokens")
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["expires_at"]

    def __str__(self) -> str:
        return f"Token for offer {self.offer_id}"


class Acceptance(models.Model):
    """The passenger's consent: a redeemed token, or their word to a named member of staff."""

    class Channel(models.TextChoices):
        WEB = "web", "On the passenger's page"
        API = "api", "Through the airline's own channel"
        PHONE = "phone", "By phone"
        IN_PERSON = "in_person", "In person"
        CHAT = "chat", "In this conversation"
        LAW = "law", "Automatically, by law"

    offer = models.OneToOneField(Offer, models.PROTECT, related_name="acceptance")
    channel = models.CharField(max_length=16, choices=Channel)
    token = models.OneToOneField(AcceptanceToken, models.PROTECT, null=True, related_name="+")
    recorded_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(channel="law", token=None, recorded_by=None)
                | ~models.Q(channel="law")
                & (models.Q(token__isnull=False) ^ models.Q(recorded_by__isnull=False)),
                name="consent_by_token_named_staff_or_law",
            )
        ]

    def __str__(self) -> str:
        return f"{self.offer}: {self.get_channel_display().lower()}"

    @property
    def booking_id(self) -> int:
        return self.offer.booking_id

    @property
    def how(self) -> str:
        if self.channel == self.Channel.LAW:
            return "by_law"
        return "by_token" if self.token_id else "through_staff"
