"""Offers as the API shows them, and the route that accepts one."""

from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from rebooking import door
from rebooking.api.flights import AT_THE_AIRPORT
from rebooking.bookings import parties
from rebooking.bookings.webhooks import WithOperator
from rebooking.core.models import Scope
from rebooking.integrations.api import PostEndpoint
from rebooking.integrations.fields import (
    MoneyField,
    OffsetDateTimeField,
)
from rebooking.models import Acceptance, Cabin, Offer, Passenger


class Positions(serializers.ListField):
    """Passengers, as their positions from 1. With no names, an answer that is stored has none."""

    child = serializers.IntegerField()

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"help_text": "Whom it is for, as positions from 1.", **options})

    def to_representation(self, data: list[Passenger]) -> list[int]:
        return parties.positions_of(data[0].booking, data) if data else []


class LegOut(WithOperator):
    id = serializers.IntegerField(source="flight_id", help_text="The flight's.")
    carrier = serializers.CharField(source="flight.carrier")
    number = serializers.IntegerField(source="flight.number")
    origin = serializers.CharField(source="flight.origin")
    destination = serializers.CharField(source="flight.destination")
    departs = OffsetDateTimeField(source="local_departs", help_text=AT_THE_AIRPORT)
    arrives = OffsetDateTimeField(source="local_arrives", help_text=AT_THE_AIRPORT)
    cabin = serializers.ChoiceField(Cabin.values)
    passengers = Positions()
    example = {
        "id": 2,
        "carrier": "B6",
        "number": 509,
        "operating_carrier": None,
        "operating_number": None,
        "origin": "EWR",
        "destination": "FLL",
        "departs": "2027-02-08T13:00:00-05:00",
        "arrives": "2027-02-08T16:05:00-05:00",
        "cabin": "economy",
        "passengers": [1],
    }


class MarkOut(serializers.Serializer[Any]):
    kind = serializers.ChoiceField(
        ["other_origin", "other_destination", "lower_cabin", "other_carrier"]
    )
    text = serializers.CharField()


class OfferOut(serializers.Serializer[Any]):
    """Terms that a passenger may accept. They never change: other terms are another offer."""

    id = serializers.IntegerField()
    kind = serializers.ChoiceField(
        [*Offer.Kind.values, *Offer.PARTIAL_KINDS],
        source="public_kind",
        help_text="With `partial_`, it is for only some of the party, or puts them on different "
        "flights. Never show it without saying whom it, and each of its flights, is for.",
    )
    passengers = Positions()
    seats = serializers.IntegerField(help_text="How many they need. A lap infant needs none.")
    state = serializers.ChoiceField(
        Offer.State.values,
        source="present_state",
        help_text="`confirming` is accepted but not booked. It ends `accepted` or `unconfirmed`.",
    )
    amount = MoneyField()
    currency = serializers.CharField()
    expires_at = OffsetDateTimeField()
    seats_held = serializers.BooleanField(
        source="is_held", help_text="If not, its flights are offered subject to availability."
    )
    basis = serializers.CharField(source="basis_words", help_text="The rule behind it. Show it.")
    marks = MarkOut(many=True, help_text="Such as another airport or a lower cabin. Show them.")
    assistance = serializers.ListField(
        child=serializers.CharField(), help_text="What goes with the party to the new flights."
    )
    flights = LegOut(many=True, source="every_leg")
    example: dict[str, Any] = {
        "id": 1,
        "kind": "itinerary",
        "passengers": [1],
        "seats": 1,
        "state": "shown",
        "amount": "0.00",
        "currency": "USD",
        "expires_at": "2027-02-07T17:30:00+00:00",
        "seats_held": True,
        "basis": "",
        "marks": [],
        "assistance": [],
        "flights": [LegOut.example],
    }


class AcceptanceIn(serializers.Serializer[Any]):
    token = serializers.CharField(max_length=200, help_text="From an offer in the conversation.")
    example = {"token": "the-token-of-an-offer"}


class AcceptanceOut(serializers.Serializer[Any]):
    booking = serializers.CharField(source="offer.booking.locator", help_text="Its locator.")
    accepted_at = OffsetDateTimeField(source="at")
    offer = OfferOut()
    example = {
        "booking": "K7QX2M",
        "accepted_at": "2027-02-07T17:04:00+00:00",
        "offer": {**OfferOut.example, "state": "accepted", "seats_held": False},
    }


class Acceptances(PostEndpoint):
    """Accept an offer.

    Post a token only when the passenger deliberately presses something. The same token again gets
    the same answer, with `Idempotent-Replay: true`.
    """

    scope = Scope.PASSENGERS
    request_serializer = AcceptanceIn
    response_serializer = AcceptanceOut
    statuses = {
        200: "It is accepted. New flights are not booked while their offer is `confirming`."
    }
    refusals = {
        400: "`invalid_token`: this is no offer's token.",
        409: "`offer_withdrawn`: its terms no longer stand. `no_seats`: its seats have gone.",
        410: "`expired`: renew the offer, and post its new token.",
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        redemption = door.redeem(body["token"], channel=Acceptance.Channel.API, actor=self.actor)
        response = self.answer(redemption.acceptance)
        response["Idempotent-Replay"] = str(redemption.is_repeat).lower()
        return response
