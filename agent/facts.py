"""A booking in the form that a model reads. `agent.boundary` has the last word on what it sees."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from rebooking import entitlements, trips
from rebooking.models import Booking, Flight, Offer

Facts = dict[str, Any]


def of_booking(booking: Booking) -> Facts:
    journey = trips.journey_to_change(booking)
    due = entitlements.refund_due(booking)
    passengers = list(booking.passengers.all())
    zone = journey.origin.zone if journey else booking.zone
    return {
        "now": _wall_clock(timezone.now().astimezone(zone)),
        "first_names": [passenger.first_name for passenger in passengers],
        "currency": booking.currency,
        "flights": [
            {
                **of_flight(segment.flight),
                "has_left": segment.flown or segment.flight.has_left,
                "disrupted": trips.is_broken(segment),
                "minutes_late": int(segment.lateness.total_seconds() // 60),
            }
            for segment in booking.current_segments()
        ],
        "journey_to_rebook": _of_journey(journey) if journey and journey.is_broken else None,
        "refund_owed": str(due.amount) if due else None,
        "offers_awaiting_an_answer": [of_offer(offer) for offer in awaiting_an_answer(booking)],
        "refund_requests": [
            {"amount": str(refund.amount), "state": refund.state}
            for refund in booking.refund_requests.all()
        ],
    }


def of_flight(flight: Flight) -> Facts:
    return {
        "flight_id": flight.pk,
        "flight": flight.code,
        "from": flight.origin,
        "to": flight.destination,
        "to_city": flight.destination_airport.city,
        "departs": _wall_clock(flight.local_departs),
        "arrives": _wall_clock(flight.local_arrives),
        "status": flight.status,
    }


def of_offer(offer: Offer) -> Facts:
    if offer.kind != Offer.Kind.ITINERARY:
        return {"kind": offer.kind, "amount": str(offer.amount)}
    flights = [of_flight(leg.flight) for leg in offer.legs.all()]
    return {"kind": offer.kind, "flights": flights, "seats_held": offer.is_held}


def awaiting_an_answer(booking: Booking) -> list[Offer]:
    return list(booking.offers.filter(state__in=Offer.OPEN).exclude(shown_at=None))


def _of_journey(journey: trips.Journey) -> Facts:
    return {
        "from": journey.origin.code,
        "to": journey.destination.code,
        "to_city": journey.destination.city,
        "was_to_depart": _wall_clock(journey.departs.astimezone(journey.origin.zone)),
    }


def _wall_clock(at: datetime) -> str:
    return at.strftime("%Y-%m-%dT%H:%M")
