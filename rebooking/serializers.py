from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.utils.dateparse import parse_datetime
from rest_framework import serializers

from rebooking import holds
from rebooking.core.money import Money, clean_currency
from rebooking.flights import MOST_SEATS, SEATS, FlightReport
from rebooking.models import Booking, Cabin, Flight, Offer, Passenger, Segment
from rebooking.reservations import (
    MOST_PASSENGERS,
    MOST_SEGMENTS,
    MOST_TIER,
    REPORTED_STATES,
    BookingReport,
    ReportedPassenger,
    ReportedSegment,
)
from rebooking.verification import name_key


class Instant(serializers.Field[datetime, str, str, Any]):
    """A time with its UTC offset. Without one it could be any of several instants."""

    def to_internal_value(self, data: Any) -> datetime:
        try:
            at = parse_datetime(data)
        except (TypeError, ValueError):
            at = None
        if at is None or at.tzinfo is None or not 1980 <= at.year <= 2200:
            raise serializers.ValidationError(
                "Give a date and time with its UTC offset, like 2027-02-08T07:00:00-05:00."
            )
        return at.astimezone(UTC)


class Word(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        # The error repeats the value, and JSON can carry half a character, which cannot be sent.
        word = str(data).encode(errors="replace").decode()
        return super().to_internal_value(word.strip().lower())


class Amount(serializers.DecimalField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_digits=13, decimal_places=3, min_value=Decimal(0), **options)


class Count(serializers.IntegerField):
    def __init__(self, most: int) -> None:
        super().__init__(min_value=0, max_value=most, required=False, allow_null=True)


class Flag(serializers.BooleanField):
    def __init__(self) -> None:
        super().__init__(required=False, allow_null=True)


class FlightIn(serializers.Serializer[Any]):
    carrier = serializers.RegexField(r"^[A-Za-z0-9]{2,3}$")
    number = serializers.IntegerField(min_value=0, max_value=999_999)
    origin = serializers.CharField(max_length=3)
    destination = serializers.CharField(max_length=3)
    departs = Instant()
    arrives = Instant()
    estimated_departs = Instant(required=False, allow_null=True)
    estimated_arrives = Instant(required=False, allow_null=True)
    announced_at = Instant(required=False, allow_null=True)
    status = Word(Flight.Status.values, required=False)
    cause = Word(Flight.Cause.values, required=False, allow_blank=True, allow_null=True)
    seats_free = Count(MOST_SEATS)
    seats_premium = Count(MOST_SEATS)
    seats_business = Count(MOST_SEATS)
    seats_first = Count(MOST_SEATS)

    def validate_cause(self, cause: str | None) -> str:
        return cause or ""


def flight_report(body: dict[str, Any]) -> FlightReport:
    return FlightReport(**body)


def flight_out(flight: Flight) -> dict[str, Any]:
    origin, destination = flight.origin_airport.zone, flight.destination_airport.zone
    left = Flight.objects.annotate(left=holds.seats_left()).get(pk=flight.pk).left
    return {
        "id": flight.pk,
        "carrier": flight.carrier,
        "number": flight.number,
        "origin": flight.origin,
        "destination": flight.destination,
        "departs": flight.departs.astimezone(origin).isoformat(),
        "arrives": flight.arrives.astimezone(destination).isoformat(),
        "estimated_departs": flight.local_departs.isoformat(),
        "estimated_arrives": flight.local_arrives.isoformat(),
        "status": flight.status,
        "cause": flight.cause,
        "announced_at": flight.announced_at and flight.announced_at.astimezone(origin).isoformat(),
        **{name: getattr(flight, name) for name in SEATS},
        "seats_left": max(left, 0),
    }


class PassengerIn(serializers.Serializer[Any]):
    first_name = serializers.CharField(max_length=100)
    last_name = serializers.CharField(max_length=100)
    tier = Count(MOST_TIER)
    assistance = serializers.CharField(max_length=60, required=False, allow_blank=True)
    unaccompanied = Flag()

    def validate_last_name(self, name: str) -> str:
        if not name_key(name):
            raise serializers.ValidationError("It needs at least one letter.")
        return name


class SegmentIn(serializers.Serializer[Any]):
    flight = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    fare = Amount()
    taxes = Amount(required=False)
    extras = Amount(required=False)
    cabin = Word(Cabin.values, required=False)
    flown = Flag()
    denied_boarding = Flag()
    # A booking that was read may be posted back as it is, with a segment that is "frozen".
    state = Word([each.value for each in (*REPORTED_STATES, Segment.State.FROZEN)], required=False)

    def validate_flight(self, flight_id: int) -> Flight:
        if (flight := Flight.objects.filter(pk=flight_id).first()) is None:
            raise serializers.ValidationError(f"There is no flight with the id {flight_id}.")
        return flight


class BookingIn(serializers.Serializer[Any]):
    locator = serializers.RegexField(
        r"^[A-Za-z0-9]{3,12}$", error_messages={"invalid": "Use 3 to 12 letters and digits."}
    )
    email = serializers.EmailField(max_length=254)
    currency = serializers.CharField(max_length=3)
    payment_reference = serializers.CharField(max_length=100, required=False, allow_blank=True)
    payment_method = Word(Booking.PaymentMethod.values, required=False, allow_blank=True)
    paid = Amount(required=False, allow_null=True)
    version = Count(2**63 - 1)
    fare_family = serializers.CharField(max_length=40, required=False, allow_blank=True)
    paid_through_agency = Flag()
    charged_back = Flag()
    passengers = serializers.ListField(
        child=PassengerIn(), min_length=1, max_length=MOST_PASSENGERS
    )
    segments = serializers.ListField(child=SegmentIn(), max_length=MOST_SEGMENTS)

    def validate_segments(self, segments: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if len({segment["flight"] for segment in segments}) < len(segments):
            raise serializers.ValidationError("The same flight is listed twice.")
        return segments


def booking_report(body: dict[str, Any]) -> BookingReport:
    currency = clean_currency(body["currency"])

    def priced(fields: dict[str, Any]) -> dict[str, Any]:
        return {
            name: Money.from_decimal(value, currency) if isinstance(value, Decimal) else value
            for name, value in fields.items()
        }

    cleaned = {
        "locator": body["locator"].upper(),
        "currency": currency,
        "passengers": [ReportedPassenger(**each) for each in body["passengers"]],
        "segments": [ReportedSegment(**priced(each)) for each in body["segments"]],
    }
    return BookingReport(**priced(body) | cleaned)


def booking_out(booking: Booking) -> dict[str, Any]:
    return {
        "locator": booking.locator,
        "email": booking.email,
        "currency": booking.currency,
        "payment_reference": booking.payment_reference,
        "payment_method": booking.payment_method,
        "paid": str(booking.paid.decimal),
        "version": booking.version,
        "fare_family": booking.fare_family,
        "paid_through_agency": booking.paid_through_agency,
        "charged_back": booking.charged_back,
        "passengers": [_passenger_out(passenger) for passenger in booking.passengers.all()],
        "segments": [
            {
                "flight": segment.flight_id,
                "fare": str(segment.fare.decimal),
                "taxes": str(Money(segment.taxes_minor, booking.currency).decimal),
                "extras": str(Money(segment.extras_minor, booking.currency).decimal),
                "cabin": segment.cabin,
                "flown": segment.flown,
                "denied_boarding": segment.denied_boarding,
                "state": segment.state,
            }
            for segment in booking.current_segments()
        ],
    }


def _passenger_out(passenger: Passenger) -> dict[str, Any]:
    """Their names, and whatever else is out of the ordinary."""
    facts = {name: getattr(passenger, name) for name in ReportedPassenger._fields}
    return {name: fact for name, fact in facts.items() if fact}


def offer_out(offer: Offer) -> dict[str, Any]:
    """An offer's terms and state. Its token is added only where the passenger is reading."""
    return {
        "id": offer.pk,
        "kind": offer.kind,
        "state": offer.present_state,
        "amount": str(offer.amount.decimal),
        "currency": offer.currency,
        "expires_at": offer.expires_at.isoformat(),
        "seats_held": offer.is_held,
        "basis": offer.basis,
        "marks": [{"kind": mark.kind, "text": mark.text} for mark in offer.marks],
        "assistance": offer.assistance,
        "flights": [
            {
                "id": leg.flight_id,
                "carrier": leg.flight.carrier,
                "number": leg.flight.number,
                "origin": leg.flight.origin,
                "destination": leg.flight.destination,
                "departs": leg.local_departs.isoformat(),
                "arrives": leg.local_arrives.isoformat(),
                "cabin": leg.cabin,
            }
            for leg in offer.legs.all()
        ],
    }


class AcceptanceIn(serializers.Serializer[Any]):
    token = serializers.CharField(max_length=200)
