"""Bookings, passengers and segments: the desk's copy of the reservation system's data."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from datetime import timedelta, tzinfo
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from rebooking.core.locks import Reads, Space, lock
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.core.queries import sorted_by
from rebooking.models.flights import Cabin, Flight

T = TypeVar("T")


class Price(NamedTuple):
    """What was paid for a flight, in minor units of the booking's currency."""

    fare: int
    taxes: int
    extras: int
    refunded: int = 0
    """How much of that the airline has paid back itself."""

    @property
    def gross(self) -> int:
        return self.fare + self.taxes + self.extras

    @property
    def total(self) -> int:
        """What can still be refunded."""
        return self.gross - self.refunded

    def split(self, count: int) -> list["Price"]:
        """Divide it into nearly equal shares, smallest first, that add up exactly."""
        shares = [Price(*((part + at) // count for part in self[:3])) for at in range(count)]
        refunds = in_proportion(self.refunded, [share.gross for share in shares])
        return [it._replace(refunded=minor) for it, minor in zip(shares, refunds, strict=True)]


def in_proportion(minor: int, weights: Sequence[int]) -> list[int]:
    """Divide a sum by weights. The shares add up, and none exceeds its weight if the sum fits."""
    shares, left = [], sum(weights)
    for weight in weights:
        shares.append(share := minor * weight // left if weight else 0)
        minor, left = minor - share, left - weight
    return shares


def sum_prices(prices: Iterable[Price]) -> Price:
    return Price(*map(sum, zip(Price(0, 0, 0), *prices, strict=True)))


def once_per_snapshot(read: Callable[["Booking"], T]) -> Callable[["Booking"], T]:
    """Decorate a function that reads about a booking, so that a snapshot keeps its result."""

    @wraps(read)
    def kept(booking: "Booking") -> T:
        return booking.reads.once(read, booking) if booking.reads else read(booking)

    return kept


class Booking(models.Model):
    """A party's reservation. Only `rebooking.door` writes to it, its passengers or its segments."""

    class PaymentMethod(models.TextChoices):
        CREDIT_CARD = "credit_card"
        DEBIT_CARD = "debit_card"
        OTHER = "other"

    locator = models.CharField(
        max_length=16,
        unique=True,
        help_text="The airline's reference. It gains a number, as in K7QX2M-1, when the airline "
        "gives that reference to another booking.",
    )
    recycled_reference = models.CharField(
        max_length=12, blank=True, db_index=True, help_text="The reference that it then had."
    )
    email = models.EmailField(blank=True, db_index=True)
    phone = models.CharField(max_length=16, blank=True, help_text="In E.164.")
    language = models.CharField(max_length=20, blank=True, help_text="A tag, such as fr-CA.")
    currency = models.CharField(max_length=3)
    payment_reference = models.CharField(max_length=100, blank=True)
    payment_method = models.CharField(max_length=16, choices=PaymentMethod, blank=True)
    paid_minor = models.PositiveBigIntegerField(default=0, help_text="Refunds never total more.")
    fare_family = models.CharField(max_length=40, blank=True, help_text="Picks its fare rule.")
    paid_through_agency = models.BooleanField(default=False)
    charged_back = models.BooleanField(default=False)
    version = models.PositiveBigIntegerField(null=True, help_text="The reservation system's own.")
    revision = models.PositiveIntegerField(
        default=1, help_text="Rises when the passenger is rebooked or the airline changes it."
    )
    access_version = models.PositiveIntegerField(
        default=0, help_text="Rises to end every link and sign-in that passengers have."
    )
    is_confirming = models.BooleanField(
        default=False, help_text="New flights wait for the reservation system, and these for them."
    )
    changed_at = models.DateTimeField(
        default=timezone.now, db_index=True, help_text="When the airline last sent news of it."
    )

    reads: Reads | None = None
    """Only a snapshot has these."""

    class Meta:
        indexes = [models.Index(Lower("email"), name="bookings_by_email")]

    def __str__(self) -> str:
        return self.locator

    def get_absolute_url(self) -> str:
        return reverse("rebooking:booking", args=[self.locator])

    @classmethod
    def lock(cls, booking_id: int) -> "Booking":
        """Lock the booking and reread it.

        The lock also covers its offers, refunds and conversation.
        """
        cls.take_lock(booking_id)
        return cls.objects.get(pk=booking_id)

    @staticmethod
    def take_lock(booking_id: int) -> None:
        """Take the lock that covers the booking and all that hangs on it. Read only afterwards."""
        lock(Space.BOOKING, booking_id)

    def snapshot(self) -> "Booking":
        """Return a copy that reads its passengers, segments and rights once, until the next lock.

        Pass it to code that does not change them, and never keep it across a wait.
        """
        if self.reads:
            return self
        snapshot = copy(self)
        snapshot.reads = Reads()
        return snapshot

    @classmethod
    def with_reference(cls, reference: str) -> models.QuerySet["Booking"]:
        """Return the booking that has this reference, and any that had it before."""
        if not reference:
            return cls.objects.none()  # Most bookings have an empty `recycled_reference`.
        return cls.objects.filter(Q(locator=reference) | Q(recycled_reference=reference))

    @property
    def reference(self) -> str:
        """The reference that its passengers know, without any `-1` suffix."""
        return self.recycled_reference or self.locator

    @property
    def booking_id(self) -> int:
        """Its own id, so that the event log can read `booking_id` from any subject."""
        return self.pk

    @property
    def contact(self) -> str:
        """Its e-mail address and phone number, for staff. Only an erased booking has neither."""
        return " · ".join(filter(None, [self.email, self.phone]))

    @property
    def paid(self) -> Money:
        return Money(self.paid_minor, self.currency)

    @property
    def names(self) -> str:
        return ", ".join(str(passenger) for passenger in self.party())

    @cached_property
    def zone(self) -> tzinfo:
        """The time zone of the airport where the trip began."""
        return _zone_of(self.every_segment())

    @staticmethod
    def load_zones(bookings: Collection["Booking"]) -> None:
        """Read the `zone` of a list of bookings in one query."""
        theirs = Segment.objects.filter(booking__in=bookings).select_related("flight")
        trips = defaultdict(list)
        for segment in sorted_by(theirs, "flight.departs", "id"):
            trips[segment.booking_id].append(segment)
        for booking in bookings:
            booking.zone = _zone_of(trips[booking.pk])

    @once_per_snapshot
    def party(self) -> list["Passenger"]:
        if not self.reads:
            return list(self.passengers.all())  # A page that lists bookings has prefetched them.
        party = sorted_by(Passenger.objects.filter(booking=self.pk), "id")
        for passenger in party:
            passenger.booking = self
        return party

    @once_per_snapshot
    def every_segment(self) -> list["Segment"]:
        """Return its segments in every state, with their flights, by scheduled departure."""
        theirs = Segment.objects.filter(booking=self.pk).select_related("flight")
        segments = sorted_by(theirs, "flight.departs", "id")
        for segment in segments:
            segment.booking = self
        return segments

    def current_segments(self) -> list["Segment"]:
        return [segment for segment in self.every_segment() if segment.state in Segment.CURRENT]


def _zone_of(trip: list["Segment"]) -> tzinfo:
    return trip[0].flight.origin_airport.zone if trip else timezone.get_default_timezone()


class Passenger(models.Model):
    """One traveller on a booking, and their ticket."""

    class Type(models.TextChoices):
        ADULT = "adult"
        CHILD = "child"
        INFANT = "infant", "Infant on a lap"

    ERASED_KEY = "-"  # No name has this key.

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="passengers")
    first_name = models.CharField(max_length=100)
    last_name = models.CharField(max_length=100)
    last_name_key = models.TextField(db_index=True)
    type = models.CharField(max_length=8, choices=Type, default=Type.ADULT)
    group = models.PositiveSmallIntegerField(default=0, help_text="They are on its segments.")
    ticket = models.CharField(max_length=20, blank=True, help_text="The ticket number.")
    tier = models.PositiveSmallIntegerField(default=0, help_text="The airline's own priority.")
    assistance = models.CharField(max_length=60, blank=True, help_text="Codes, such as WCHR BLND.")
    unaccompanied = models.BooleanField(default=False, help_text="A minor who travels alone.")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["ticket"], condition=Q(ticket__gt=""), name="by_ticket")]

    def __str__(self) -> str:
        return f"{self.first_name} {self.last_name}"

    @property
    def needs_a_seat(self) -> bool:
        return self.type != self.Type.INFANT

    @property
    def is_adult(self) -> bool:
        return self.type == self.Type.ADULT and not self.unaccompanied


class FormerTicket(models.Model):
    """A ticket number that left a booking after money had been requested on that booking.

    The same ticket may turn up on another booking, as when the airline divides a reference.
    """

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="former_tickets")
    ticket = models.CharField(max_length=20, db_index=True)

    def __str__(self) -> str:
        return f"A former ticket of {self.booking}"


class Segment(models.Model):
    """One group's seats on one flight. The group is the whole party, unless that was divided."""

    class State(models.TextChoices):
        ACTIVE = "active"
        FROZEN = "frozen", phrase("Refund waiting")
        REPLACED = "replaced"
        GIVEN_UP = "given_up", "Given up for a refund"
        REMOVED = "removed", "Removed by the airline"
        MOVED = "moved", "Moved by the airline"
        REFUNDED_ELSEWHERE = "refunded_elsewhere"

    CURRENT = (State.ACTIVE, State.FROZEN)
    PRICE_PARTS = ("fare_minor", "taxes_minor", "extras_minor")

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="segments")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="segments")
    group = models.PositiveSmallIntegerField(default=0, help_text="It is for this group.")
    state = models.CharField(max_length=20, choices=State, default=State.ACTIVE)
    cabin = models.CharField(max_length=8, choices=Cabin, default=Cabin.ECONOMY)
    fare_minor = models.PositiveBigIntegerField(help_text="For each passenger.")
    taxes_minor = models.PositiveBigIntegerField(default=0, help_text="On top of the fare.")
    extras_minor = models.PositiveBigIntegerField(default=0, help_text="On top of the fare.")
    own_prices = models.JSONField(
        default=list,
        help_text="Each passenger's fare, taxes and extras, in the group's order, if they differ. "
        "The three columns above then hold the averages, rounded down.",
    )
    flown = models.BooleanField(default=False)
    denied_boarding = models.BooleanField(default=False, help_text="Against their will.")
    no_show = models.BooleanField(default=False, help_text="The flight left without them.")
    unflown_at = models.DateTimeField(
        null=True, help_text="When a report said `flown: false` of a changed flight that had left."
    )
    downgraded_from = models.CharField(
        max_length=8, choices=Cabin, blank=True, help_text="If a report lowered its cabin."
    )
    removed_at = models.DateTimeField(null=True, help_text="When a report last left it out.")
    promised_departure = models.DateTimeField()
    promised_arrival = models.DateTimeField()
    replaces = models.ManyToManyField(
        "self", symmetrical=False, related_name="replaced_by", help_text="What it came in place of."
    )
    from_offer = models.ForeignKey(
        "rebooking.Offer", models.PROTECT, null=True, related_name="resulting_segments"
    )

    def __str__(self) -> str:
        return str(self.flight)

    @property
    def fare(self) -> Money:
        return Money(self.fare_minor, self.booking.currency)

    @property
    def price_minor(self) -> int:
        """The average fare with taxes and extras. For a sum to pay, use `groups.paid_for`."""
        return self.fare_minor + self.taxes_minor + self.extras_minor

    @property
    def price(self) -> Money:
        return Money(self.price_minor, self.booking.currency)

    @property
    def is_free(self) -> bool:
        return not (self.price_minor or self.own_prices)

    @property
    def passengers(self) -> list[Passenger]:
        """The passengers whom it is for."""
        return [passenger for passenger in self.booking.party() if passenger.group == self.group]

    @property
    def party_price(self) -> Money:
        return Money(sum_prices(self.prices(len(self.passengers))).gross, self.booking.currency)

    @property
    def refunded_minor(self) -> int:
        """What the airline has itself paid back, in all. Such a segment always has `own_prices`."""
        return sum(Price(*price).refunded for price in self.own_prices)

    @property
    def already_refunded(self) -> Money:
        return Money(self.refunded_minor, self.booking.currency)

    def prices(self, group_size: int) -> list[Price]:
        """Return what each of its passengers paid for this flight, in the party's order."""
        if self.own_prices:
            return [Price(*price) for price in self.own_prices]
        return [Price(self.fare_minor, self.taxes_minor, self.extras_minor)] * group_size

    @classmethod
    def price_fields(cls, prices: Sequence[Price]) -> dict[str, Any]:
        """Return the field values that store these prices, given one per passenger."""
        is_even = len(set(prices)) == 1 and not prices[0].refunded
        average = prices[0] if is_even else [part // len(prices) for part in sum_prices(prices)]
        fields: dict[str, Any] = dict(zip(cls.PRICE_PARTS, average, strict=False))
        fields["own_prices"] = (
            [] if is_even else [[*(it if it.refunded else it[:3])] for it in prices]
        )
        return fields

    @classmethod
    def price_shares(cls, old: Sequence["Segment"], count: int) -> list[dict[str, Any]]:
        """Split the price of one group's `old` segments among `count` new ones.

        Returns their field values.
        """
        size = max(len(segment.own_prices) for segment in old) or 1
        paid = list(map(sum_prices, zip(*(segment.prices(size) for segment in old), strict=True)))
        shares = zip(*(price.split(count) for price in paid), strict=True)
        return [cls.price_fields(prices) for prices in shares]

    @property
    def may_have_flown(self) -> bool:
        """Whether its flight has left, with no report that it left without them."""
        return self.flight.has_left and not (self.no_show or self.denied_boarding)

    @property
    def is_reported_unflown(self) -> bool:
        """Whether it left and is reported as `no_show` or, less reliably, as `flown: false`."""
        if self.flown or not (self.no_show or self.unflown_at):
            return False
        in_time = self.unflown_at is not None and self.unflown_at >= self.flight.left_by
        return self.flight.has_left and (self.no_show or in_time)

    @property
    def lateness(self) -> timedelta:
        return max(self.flight.estimated_arrives - self.promised_arrival, timedelta(0))


def cabin_of(segments: Sequence[Segment]) -> str:
    """Return the cabin on the longest flight, since a short flight often has only one."""
    return max(segments, key=lambda segment: segment.flight.arrives - segment.flight.departs).cabin
