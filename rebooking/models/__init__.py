"""The models of the `rebooking` app. The most used are re-exported here."""

from rebooking.models import care, imports, privacy, rights
from rebooking.models.bookings import Booking, Passenger, Segment
from rebooking.models.flights import Cabin, Flight
from rebooking.models.offers import Acceptance, AcceptanceToken, Confirmation, Hold, Leg, Offer

__all__ = [
    "Acceptance",
    "AcceptanceToken",
    "Booking",
    "Cabin",
    "Confirmation",
    "Flight",
    "Hold",
    "Leg",
    "Offer",
    "Passenger",
    "Segment",
    "care",
    "imports",
    "privacy",
    "rights",
]
