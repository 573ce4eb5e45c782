from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from django.utils.dateparse import parse_datetime
from rest_framework import serializers

from rebooking import holds
from rebooking.core.money import Money, clean_currency
from rebooking.flights import FlightReport
from rebooking.models import Booking, Flight, Offer
from rebooking.reservations import BookingReport, ReportedSegment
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


class FlightIn(serializers.Serializer[Any]):
    carrier = serializers.RegexField(r"^[A-Za-z0-9]{2,3}$")
    number = serializers.IntegerField(min_value=0, max_value=999_999)
    origin = serializers.CharField(max_length=3)
    destination = serializers.CharField(max_length=3)
    departs = Instant()
    arrives = Instant()
    estimated_departs = Instant(required=False, allow_null=True)
    estimated_arrives = Instant(required=False, allow_null=True)
    status = Word(Flight.Status.values, default=Flight.Status.SCHEDULED)
    cause = Word(Flight.Cause.values, default="", allow_blank=True, allow_null=True)
    seats_free = serializers.IntegerField(min_value=0, max_value=100_000, default=0)


def flight_report(body: dict[str, Any]) -> FlightReport:
    return FlightReport(**{**body, "cause": body["cause"] or ""})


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
        "seats_free": flight.seats_free,
        "seats_left": max(left, 0),
    }


class PassengerIn(serializers.Serializer[Any]):
    first_name = serializers.CharField(max_length=100)
    last_name = serializers.CharField(max_length=100)

    def validate_last_name(self, name: str) -> str:
        if not name_key(name):
            raise serializers.ValidationError("It needs at least one letter.")
        return name


class SegmentIn(serializers.Serializer[Any]):
    flight = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    fare = Amount()
    taxes = Amount(default=Decimal(0))
    extras = Amount(default=Decimal(0))
    flown = serializers.BooleanField(default=False)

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
    payment_reference = serializers.CharField(max_length=100, default="", allow_blank=True)
    payment_method = Word(Booking.PaymentMethod.values, default="", allow_blank=True)
    paid = Amount(default=None, allow_null=True)
    passengers = serializers.ListField(child=PassengerIn(), min_length=1, max_length=99)
    segments = serializers.ListField(child=SegmentIn(), max_length=16)

    def validate_segments(self, segments: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if len({segment["flight"] for segment in segments}) < len(segments):
            raise serializers.ValidationError("The same flight is listed twice.")
        return segments


def booking_report(body: dict[str, Any]) -> BookingReport:
    currency = clean_currency(body["currency"])
    money = partial(Money.from_decimal, currency=currency)
    return BookingReport(
        locator=body["locator"].upper(),
        email=body["email"],
        currency=currency,
        payment_reference=body["payment_reference"],
        payment_method=body["payment_method"],
        paid=None if body["paid"] is None else money(body["paid"]),
        passengers=[(each["first_name"], each["last_name"]) for each in body["passengers"]],
        segments=[
            ReportedSegment(
                each["flight"],
                money(each["fare"]),
                each["flown"],
                money(each["taxes"]),
                money(each["extras"]),
            )
            for each in body["segments"]
        ],
    )


def booking_out(booking: Booking) -> dict[str, Any]:
    return {
        "locator": booking.locator,
        "email": booking.email,
        "currency": booking.currency,
        "payment_reference": booking.payment_reference,
        "payment_method": booking.payment_method,
        "paid": str(booking.paid.decimal),
        "passengers": list(booking.passengers.values("first_name", "last_name")),
        "segments": [
            {
                "flight": segment.flight_id,
                "fare": str(segment.fare.decimal),
                "taxes": str(Money(segment.taxes_minor, booking.currency).decimal),
                "extras": str(Money(segment.extras_minor, booking.currency).decimal),
                "flown": segment.flown,
                "state": segment.state,
            }
            for segment in booking.current_segments()
        ],
    }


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
        "flights": [
            {
                "id": leg.flight_id,
                "carrier": leg.flight.carrier,
                "number": leg.flight.number,
                "origin": leg.flight.origin,
                "destination": leg.flight.destination,
                "departs": leg.local_departs.isoformat(),
                "arrives": leg.local_arrives.isoformat(),
            }
            for leg in offer.legs.all()
        ],
    }


class AcceptanceIn(serializers.Serializer[Any]):
    token = serializers.CharField(max_length=200)
