"""Offers and what belongs to them: flights, seat holds, tokens, acceptances and confirmations."""

import hashlib
import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from operator import attrgetter

from django.db import models
from django.db.models import Q, QuerySet, prefetch_related_objects
from django.urls import reverse
from django.utils import timezone

from rebooking.core import airlines, languages
from rebooking.core.airports import Airport, airport
from rebooking.core.errors import Refusal
from rebooking.core.models import ActorKind, Staff
from rebooking.core.money import Money
from rebooking.core.phrases import Phrase, capitalised, listed, phrase, phrase_in
from rebooking.core.queries import sorted_by
from rebooking.models import bookings
from rebooking.models.bookings import Booking, Passenger, Segment, once_per_snapshot
from rebooking.models.flights import CABIN_NAMES, Cabin, Flight, cabins_up_to
from rebooking.models.groups import one_per_flight

FLOWN_BY = "Flown by "

# IATA's service codes. Any other is shown as it came.
_ASSISTANCE = {
    "WCHR": phrase("wheelchair to the aircraft"),
    "WCHS": phrase("wheelchair to the aircraft door"),
    "WCHC": phrase("wheelchair to the seat"),
    "BLND": phrase("help for a blind passenger"),
    "DEAF": phrase("help for a deaf passenger"),
    "MAAS": phrase("meet and assist"),
}


MAX_REASON_LENGTH = 500


STILL_CONFIRMING = phrase(
    "We are still confirming a change to this booking with the airline's reservation system. "
    "Until it answers, these flights cannot be changed again or refunded."
)


def _a_while_ago() -> datetime:
    """Return the default for `trip_checked_to`.

    A flight change is timestamped before it commits, and a large import takes minutes to commit. So
    a new offer is rechecked against changes from shortly before it was made.
    """
    return timezone.now() - timedelta(minutes=10)


class Waiver(models.Model):
    """Free changes for trips through some airports on some days. It can be ended, never edited."""

    name = models.CharField(max_length=60, help_text="Passengers see it.")
    airports = models.JSONField()
    first_day = models.DateField()
    last_day = models.DateField()
    rebook_by = models.DateField(help_text="The last day on which the new trip may begin.")
    published_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    published_at = models.DateTimeField(default=timezone.now)
    ended_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("rebooking:waiver", args=[self.pk])

    @property
    def has_run_out(self) -> bool:
        return all(self.leave_by(airport(code)) < timezone.now() for code in self.airports)

    def covers(self, flight: Flight) -> bool:
        """By its scheduled day at the airport that is named."""
        lands_on = flight.arrives.astimezone(flight.destination_airport.zone).date()
        return self._names(flight.origin, flight.date) or self._names(flight.destination, lands_on)

    def leave_by(self, origin: Airport) -> datetime:
        midnight = datetime.combine(self.rebook_by + timedelta(days=1), time.min, origin.zone)
        return midnight - timedelta(seconds=1)

    def _names(self, code: str, day: date) -> bool:
        return code in self.airports and self.first_day <= day <= self.last_day


@dataclass(frozen=True)
class Difference:
    """A way in which new flights differ from the old, shown on the offer.

    The API calls it a mark.
    """

    kind: str
    """`other_origin`, `other_destination`, `lower_cabin` or `other_carrier`."""
    text: str

    @property
    def is_a_compromise(self) -> bool:
        return self.kind != "other_carrier"


class Offer(models.Model):
    """Terms that a passenger may accept. They never change: other terms are another offer."""

    class Kind(models.TextChoices):
        """What the passenger gets."""

        ITINERARY = "itinerary", phrase("Itinerary")
        REFUND = "refund", phrase("Refund")
        COMPENSATION = "compensation", phrase("Compensation")
        VOUCHER = "voucher", phrase("Voucher")

    class Ground(models.TextChoices):
        """Why they get it."""

        DISRUPTION = "disruption", "Owed for a disrupted trip"
        GOODWILL = "goodwill", phrase("Goodwill")
        EXPENSES = "expenses", phrase("Expenses")
        MEAL = "meal", phrase("Meal")
        HOTEL = "hotel", phrase("Hotel")
        WAIVER = "waiver", phrase("Free under a waiver")
        FARE_RULES = "fare_rules", phrase("Under the fare's rules")

    PARTIAL_KINDS = ("partial_itinerary", "partial_refund", "partial_voucher")
    CARE = (Ground.MEAL, Ground.HOTEL)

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
    """The passenger accepted, whether or not the reservation system then confirmed it."""

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="offers")
    kind = models.CharField(max_length=16, choices=Kind)
    ground = models.CharField(max_length=16, choices=Ground)
    amount_minor = models.PositiveBigIntegerField(default=0)
    currency = models.CharField(max_length=3)
    party_size = models.PositiveSmallIntegerField(help_text="How many passengers it is for.")
    lap_infants = models.PositiveSmallIntegerField(default=0, help_text="Among those.")
    passenger_ids = models.JSONField(default=list, help_text="Whom it is for, unless everyone.")
    basis = models.CharField(max_length=200, blank=True, help_text="The rule behind it, as shown.")
    basis_translations = models.JSONField(default=dict, db_default={}, help_text="By language.")
    waiver = models.ForeignKey(Waiver, models.PROTECT, null=True, related_name="offers")
    segments = models.ManyToManyField(Segment, related_name="+", help_text="What it replaces.")
    # New flights may move the next journey too, when the first is broken.
    return_departs = models.DateTimeField(null=True, help_text="When its second journey begins.")
    return_segments = models.PositiveSmallIntegerField(
        default=0, help_text="How many of the replaced flights, the last ones, that replaces."
    )
    return_is_broken = models.BooleanField(
        default=False, help_text="If so, the second journey keeps its own rights."
    )
    may_hold = models.BooleanField(default=True, help_text="If not, it never holds seats.")

    state = models.CharField(max_length=16, choices=State, default=State.UNSENT)
    withdrawn_because = models.TextField(blank=True)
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
            ways = (" then ".join(str(leg.flight) for leg in legs) for legs in self.itineraries)
            return ", and for others ".join(ways)
        return phrase("{what} of {amount}", what=self.title, amount=self.amount)

    @property
    def is_care(self) -> bool:
        """Whether it looks after the passenger while they wait, as a meal or a hotel does."""
        return self.ground in self.CARE

    @property
    def is_own_claim(self) -> bool:
        """Whether it is an expense claim that the passenger filled in. Accepting it sends it."""
        return self.ground == self.Ground.EXPENSES and not self.made_by_id

    @property
    def title(self) -> str:
        if self.kind == self.Kind.VOUCHER and self.is_care:
            is_meal = self.ground == self.Ground.MEAL
            return phrase("Meal voucher") if is_meal else phrase("Hotel voucher")
        is_cash = self.kind == self.Kind.COMPENSATION and self.ground != self.Ground.DISRUPTION
        return self.get_ground_display() if is_cash else self.get_kind_display()

    @property
    def basis_words(self) -> Phrase:
        """`basis`, with the translations that were stored with it, or else the catalogue's."""

        def translate() -> str:
            stored: str = self.basis_translations.get(languages.base(languages.active()), "")
            return stored or phrase(self.basis).local()

        return Phrase(self.basis, translate)

    @property
    def why_withdrawn(self) -> Phrase:
        """`withdrawn_because`, looked up in the catalogue. So a reason must have no placeholder."""
        return phrase(self.withdrawn_because)

    @property
    def amount(self) -> Money:
        return Money(self.amount_minor, self.currency)

    @property
    def seats(self) -> int:
        """How many seats its passengers need."""
        return self.party_size - self.lap_infants

    @property
    def passengers(self) -> list[Passenger]:
        """Those of its passengers who are still on the booking."""
        return list(filter(self.is_for, self.booking.party()))

    @property
    def is_for_a_whole_party(self) -> bool:
        """Whether it is for everyone on a booking of several passengers."""
        return self.party_size > 1 and not self.passenger_ids

    def is_for(self, passenger: Passenger) -> bool:
        return not self.passenger_ids or passenger.pk in self.passenger_ids

    def shares_passengers_with(self, other: "Offer") -> bool:
        is_for_all = not (self.passenger_ids and other.passenger_ids)
        return is_for_all or not set(self.passenger_ids).isdisjoint(other.passenger_ids)

    @property
    def itineraries(self) -> list[list["Leg"]]:
        """Its new flights, in one list for each set of passengers who fly together."""
        together: dict[tuple[int, ...], list[Leg]] = {}
        for leg in self.every_leg:
            together.setdefault(tuple(leg.passenger_ids), []).append(leg)
        return list(together.values())

    @property
    def divides(self) -> bool:
        """Whether it puts its passengers on different flights."""
        return any(leg.passenger_ids for leg in self.every_leg)

    @property
    def is_partial(self) -> bool:
        """Whether it treats some of the booking's passengers differently from the rest."""
        return bool(self.passenger_ids) or self.divides

    @property
    def changes_only_some(self) -> bool:
        """Whether it is partial, and changes flights. Money alone changes no booking."""
        return self.is_partial and bool(self.replaced)

    @property
    def public_kind(self) -> str:
        """Its kind for programs, so that one which knows only whole parties cannot misapply it."""
        return f"partial_{self.kind}" if self.changes_only_some else self.kind

    @property
    def parts(self) -> list[list[Passenger]]:
        """Its passengers, in one list for each set who get the same."""
        if self.divides:
            return [legs[0].passengers for legs in self.itineraries]
        return [self.passengers]

    @property
    def present_state(self) -> str:
        """Its state, reading as expired from the deadline on, even before the periodic job runs."""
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
    def marks(self) -> list[Difference]:
        """How the new flights differ from the old: another airport, cabin or carrier."""
        by_journey = (
            find_differences(old, [(leg.flight, leg.cabin) for leg in legs])
            for old, legs in self.journeys
        )
        return list(dict.fromkeys(mark for found in by_journey for mark in found))

    @property
    def journeys(self) -> list[tuple[list[Segment], list["Leg"]]]:
        """For each journey that it changes, the flights given up and the new ones.

        If it divides its passengers, the journey is listed once for each of their itineraries.
        """
        old, legs = self.old_flights, self.every_leg
        if not self.return_segments:
            return [(old, itinerary) for itinerary in self.itineraries]
        back = [leg for leg in legs if self.is_on_return(leg.departs)]
        return [
            (old[: -self.return_segments], legs[: -len(back)]),
            (old[-self.return_segments :], back),
        ]

    def is_on_return(self, departs: datetime) -> bool:
        """Whether the flight that leaves at this time belongs to the offer's second journey."""
        return self.return_departs is not None and departs >= self.return_departs

    @cached_property
    def replaced(self) -> list[Segment]:
        """The segments that it replaces or refunds, in order, from all of its groups."""
        return self.in_trip_order(self.segments.select_related("flight"))

    @property
    def old_flights(self) -> list[Segment]:
        """Like `replaced`, but with each flight only once."""
        return one_per_flight(self.replaced)

    @cached_property
    def every_leg(self) -> list["Leg"]:
        """Its new flights, in order. An offer of money has none."""
        return list(self.legs.all()) if self.kind == self.Kind.ITINERARY else []

    @staticmethod
    def in_trip_order(segments: Iterable[Segment]) -> list[Segment]:
        return sorted(segments, key=attrgetter("promised_arrival", "id"))

    @staticmethod
    def in_card_order(offers: Iterable["Offer"]) -> list["Offer"]:
        """Sort one message's offers: flights before money, and then as made (best first)."""
        return sorted(offers, key=lambda offer: (offer.kind != Offer.Kind.ITINERARY, offer.pk))

    @staticmethod
    def load_holds(offers: Sequence["Offer"]) -> None:
        """Prefetch the seats that are held for these offers."""
        itineraries = [offer for offer in offers if offer.kind == Offer.Kind.ITINERARY]
        prefetch_related_objects(itineraries, "holds")

    @staticmethod
    def load_legs(offers: Sequence["Offer"]) -> None:
        """Read each offer's `every_leg` afresh, with the flights."""
        ids = [offer.pk for offer in offers if offer.kind == Offer.Kind.ITINERARY]
        legs: list[Leg] = []
        if ids:
            theirs = Leg.objects.filter(offer__in=ids).select_related("flight")
            legs = sorted_by(theirs, "departs", "id")
        for offer in offers:
            offer.every_leg = [leg for leg in legs if leg.offer_id == offer.pk]
            for leg in offer.every_leg:
                leg.offer = offer

    @staticmethod
    def load_replaced(booking: Booking, offers: Sequence["Offer"]) -> None:
        """Fill `replaced` on one booking's offers, from that booking's own segments."""
        if not offers:
            return
        theirs = Offer.segments.through.objects.filter(offer__in=[offer.pk for offer in offers])
        links = set(theirs.values_list("offer", "segment"))
        trip = Offer.in_trip_order(booking.every_segment())
        for offer in offers:
            offer.booking = booking
            offer.replaced = [segment for segment in trip if (offer.pk, segment.pk) in links]

    @property
    def assistance(self) -> list[str]:
        """Its passengers' assistance needs, which carry over to the new flights."""
        return describe_assistance(self.passengers) if self.kind == self.Kind.ITINERARY else []

    def digest(self) -> str:
        """Return a hash of the stored terms. Tokens are bound to it.

        It stays the same when the party is divided, although the offer's segments are then copied.
        """
        return self._hash(self.pk)

    def terms_digest(self) -> str:
        """Like `digest`, but the same for any offer with these terms, stored or not."""
        return self._hash(None)

    def _hash(self, offer_id: int | None) -> str:
        old = self.old_flights
        terms: list[object] = [
            [offer_id, self.booking_id, self.kind, self.ground],
            [self.amount.digest_term, self.currency, self.party_size],
            sorted(segment.flight_id if self.passenger_ids else segment.pk for segment in old),
            [
                [leg.flight_id, leg.departs.timestamp(), leg.arrives.timestamp(), leg.cabin]
                for leg in self.every_leg
            ],
        ]
        if self.is_partial:
            terms += [self.passenger_ids, [leg.passenger_ids for leg in self.every_leg]]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()


class Leg(models.Model):
    """One flight of an itinerary offer, with the times that were offered."""

    offer = models.ForeignKey(Offer, models.PROTECT, related_name="legs")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="+")
    cabin = models.CharField(max_length=8, choices=Cabin, default=Cabin.ECONOMY)
    departs = models.DateTimeField()
    arrives = models.DateTimeField()
    seats = models.PositiveSmallIntegerField()
    passenger_ids = models.JSONField(default=list, help_text="If not all of the offer's fly it.")

    class Meta:
        ordering = ["departs", "id"]

    def __str__(self) -> str:
        return str(self.flight)

    @property
    def passengers(self) -> list[Passenger]:
        ids = self.passenger_ids
        return [passenger for passenger in self.offer.passengers if not ids or passenger.pk in ids]

    @property
    def local_departs(self) -> datetime:
        return self.departs.astimezone(self.flight.origin_airport.zone)

    @property
    def local_arrives(self) -> datetime:
        return self.arrives.astimezone(self.flight.destination_airport.zone)


class Hold(models.Model):
    """Seats set aside on one aircraft. Held and taken seats count against its free seats."""

    class State(models.TextChoices):
        HELD = "held"
        TAKEN = "taken"
        COUNTED = "counted", "Taken, and already missing from the flight's seats"
        RELEASED = "released"

    OUT = (State.HELD, State.TAKEN)
    GIVEN_OUT = (State.TAKEN, State.COUNTED)

    offer = models.ForeignKey(Offer, models.PROTECT, related_name="holds")
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="holds")
    cabin = models.CharField(max_length=8, choices=Cabin, default=Cabin.ECONOMY)
    seats = models.PositiveSmallIntegerField()
    group = models.PositiveSmallIntegerField(default=0, help_text="Whose they are, once booked.")
    state = models.CharField(max_length=16, choices=State, default=State.HELD)
    booked_at = models.DateTimeField(
        null=True, help_text="When the reservation system first showed that it has booked them."
    )

    class Meta:
        indexes = [
            models.Index(fields=["flight", "cabin", "state", "offer", "seats"], name="seats_out")
        ]

    def __str__(self) -> str:
        return f"{self.seats} on {self.flight}"


class AcceptanceToken(models.Model):
    """The public half of a token. The secret half is derived when needed, and never stored."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    offer = models.ForeignKey(Offer, models.PROTECT, related_name="tokens")
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["expires_at"]

    def __str__(self) -> str:
        return f"Token for offer {self.offer_id}"


class Acceptance(models.Model):
    """The record of consent: a redeemed token, consent given to named staff, or the law."""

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


class Confirmation(models.Model):
    """A change that the reservation system was asked to confirm: a rebooking or a refund.

    Only `rebooking.door` writes one. Once it is settled, its state never changes.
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
    reason = models.CharField(max_length=MAX_REASON_LENGTH, blank=True, help_text="For staff only.")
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


class StillConfirming(Refusal):
    code = "confirming"


def find_differences(old: Sequence[Segment], new: Sequence[tuple[Flight, str]]) -> list[Difference]:
    """List how the new flights differ from the old.

    Both are in order, and `new` has their cabins.
    """
    found, booked = [], bookings.cabin_of(old)
    origin, was_from = new[0][0].origin_airport, old[0].flight.origin_airport
    destination, was_to = new[-1][0].destination_airport, old[-1].flight.destination_airport
    if old[0].flight.is_diverted and old[0].flight.diverted_to == origin.code:
        was_from = origin  # They are already there.
    if origin != was_from:
        text = phrase("Leaves from {new}, not {old}", new=origin.label, old=was_from.code)
        found.append(Difference("other_origin", text))
    if destination != was_to:
        text = phrase("Arrives at {new}, not {old}", new=destination.label, old=was_to.code)
        found.append(Difference("other_destination", text))
    for flight, cabin in new:
        if cabin in cabins_up_to(booked)[1:]:
            text = phrase_in("cabin", "{new} on {flight}, not {old}").format(
                new=capitalised(CABIN_NAMES[cabin]), flight=flight.code, old=CABIN_NAMES[booked]
            )
            found.append(Difference("lower_cabin", text))
    others = {flight.operator for flight, _ in new} - {segment.flight.operator for segment in old}
    others -= {segment.flight.carrier for segment in old}
    if others:
        names = sorted(map(airlines.name, others))
        text = phrase("Flown by {airlines}", airlines=listed(names))
        found.append(
            Difference("other_carrier", Phrase(FLOWN_BY + " and ".join(names), text.local))
        )
    return found


def describe_assistance(passengers: Iterable[Passenger]) -> list[str]:
    """List the party's assistance codes once each, in words where the code is known."""
    codes = (code for person in passengers for code in person.assistance.replace(",", " ").split())
    return [
        Phrase("{} ({})").format(_ASSISTANCE[code], code) if code in _ASSISTANCE else code
        for code in dict.fromkeys(codes)
    ]


@once_per_snapshot
def offers_with_flights(booking: Booking) -> list[Offer]:
    """Return the booking's offers in every state, with their flights and segments loaded."""
    offers = sorted_by(Offer.objects.filter(booking=booking.pk), "id")
    Offer.load_legs(offers)
    Offer.load_replaced(booking, offers)
    return offers


def has_accepted_an_offer(booking: Booking) -> bool:
    """Whether any offer was taken up. Until then there is no request or confirmation to load."""
    return any(offer.state in Offer.TAKEN_UP for offer in offers_with_flights(booking))


def pending_changes() -> QuerySet[Confirmation]:
    """Return the changes that wait for the reservation system."""
    return Confirmation.objects.filter(state=Confirmation.State.CONFIRMING)


def pending_rebooking(booking: Booking) -> Confirmation | None:
    """Return the booking's unconfirmed change of flights. Makes no query if it has none."""
    if not booking.is_confirming:
        return None
    pending = booking.confirmations.filter(
        state=Confirmation.State.CONFIRMING, offer__kind=Offer.Kind.ITINERARY
    )
    return pending.select_related("offer").first()


def check_not_confirming(booking: Booking) -> None:
    """Refuse if the booking has new flights that are not confirmed yet.

    That blocks changes to all of its flights, since the new ones were chosen to fit the rest.
    """
    if booking.is_confirming:
        raise StillConfirming(STILL_CONFIRMING)
