from typing import Any

from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response

from rebooking import door, flights, serializers
from rebooking.core.api.base import Endpoint, PostEndpoint
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope
from rebooking.models import Acceptance, Booking


class Flights(PostEndpoint):
    scope = Scope.RESERVATIONS
    takes = serializers.FlightIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        flight, created = flights.save_report(serializers.flight_report(body), actor=self.actor)
        return Response(serializers.flight_out(flight), _status(created))


class Bookings(PostEndpoint):
    scope = Scope.RESERVATIONS
    takes = serializers.BookingIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        booking, created = door.apply_report(serializers.booking_report(body), actor=self.actor)
        return Response(serializers.booking_out(booking), _status(created))


class OneBooking(Endpoint):
    scope = Scope.RESERVATIONS

    def get(self, request: Request, locator: str) -> Response:
        booking = Booking.objects.filter(locator=locator.upper()).first()
        if booking is None:
            raise NotFound(f"There is no booking {locator}.")
        return Response(serializers.booking_out(booking))


class Acceptances(PostEndpoint):
    scope = Scope.PASSENGERS
    takes = serializers.AcceptanceIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        """A repeat gets the very same answer, with a header to say that it is one."""
        redemption = door.redeem(body["token"], channel=Acceptance.Channel.API, actor=self.actor)
        offer = redemption.acceptance.offer
        result = {
            "locator": offer.booking.locator,
            "accepted_at": redemption.acceptance.at.isoformat(),
            "offer": serializers.offer_out(offer),
        }
        return Response(result, headers={"Idempotent-Replay": str(redemption.is_repeat).lower()})


def _status(created: bool) -> int:
    return status.HTTP_201_CREATED if created else status.HTTP_200_OK
