from typing import Any

from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response

from rebooking import serializers
from rebooking.bookings import flights
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope
from rebooking.door import acceptance
from rebooking.integrations.api import Endpoint, PostEndpoint
from rebooking.models import Acceptance, Booking


class Flights(PostEndpoint):
    """Report a flight.

    Creates or updates the flight with this carrier, number, origin and local date of departure.
    A flight that is retimed across midnight by up to six hours stays the same flight. An optional
    field that an update leaves out keeps its value. A flight that changes withdraws the offers on
    it, and reopens the trips that it breaks.
    """

    scope = Scope.RESERVATIONS
    takes = serializers.FlightIn
    gives = serializers.FlightOut
    statuses = {200: "It was known, and is up to date.", 201: "It is new."}
    refusals = {
        409: "`ambiguous_flight`: it could be another day's flight, retimed. Give `original_date`."
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        flight, created = flights.save_report(flights.FlightReport(**body), actor=self.actor)
        return self.answer(flight, _status(created))


class Bookings(PostEndpoint):
    """Report a booking.

    Updates the booking that has this locator and one of these passengers. With other passengers
    it is a new booking, which takes over the locator. An optional field that an update leaves out
    keeps its value. An update withdraws the booking's open offers, and sends its waiting refunds
    to Finance. One that has all the new flights of a change that is `confirming` confirms it.
    """

    scope = Scope.RESERVATIONS
    takes = serializers.BookingIn
    gives = serializers.BookingOut
    statuses = {200: "It was known, and is up to date.", 201: "It is new."}
    refusals = {
        409: "`stale_version`: the desk has a higher `version`, or this change has none after one "
        "that did. `refused`: the records do not allow this change."
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        booking, created = acceptance.apply_report(
            serializers.booking_report(body), actor=self.actor
        )
        return self.answer(booking, _status(created))


class OneBooking(Endpoint):
    """Read a booking.

    It has its current segments, and may be posted back as it is.
    """

    scope = Scope.RESERVATIONS
    gives = serializers.BookingOut
    statuses = {200: "The booking."}

    def get(self, request: Request, locator: str) -> Response:
        booking = Booking.objects.filter(locator=locator.upper()).first()
        if booking is None:
            raise NotFound(f"There is no booking {locator}.")
        return self.answer(booking)


class Acceptances(PostEndpoint):
    """Accept an offer.

    Post a token only when the passenger deliberately presses something. The same token again gets
    the same answer, with `Idempotent-Replay: true`.
    """

    scope = Scope.PASSENGERS
    takes = serializers.AcceptanceIn
    gives = serializers.AcceptanceOut
    statuses = {
        200: "It is accepted. New flights are not booked while their offer is `confirming`."
    }
    refusals = {
        400: "`invalid_token`: this is no offer's token.",
        409: "`offer_withdrawn`: its terms no longer stand. `no_seats`: its seats have gone.",
        410: "`expired`: renew the offer, and post its new token.",
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        redemption = acceptance.redeem(
            body["token"], channel=Acceptance.Channel.API, actor=self.actor
        )
        response = self.answer(redemption.acceptance)
        response["Idempotent-Replay"] = str(redemption.is_repeat).lower()
        return response


def _status(created: bool) -> int:
    return status.HTTP_201_CREATED if created else status.HTTP_200_OK
