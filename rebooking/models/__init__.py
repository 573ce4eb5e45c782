from rebooking.models import confirmations, fares, imports, privacy, rights
from rebooking.models.bookings import Booking, Passenger, Segment
from rebooking.models.flights import Cabin, Flight
from rebooking.models.offers import Acceptance, AcceptanceToken, Hold, Leg, Offer

__all__ = [
    "Acceptance",
    "AcceptanceToken",
    "Booking",
    "Cabin",
    "Flight",
    "Hold",
    "Leg",
    "Offer",
    "Passenger",
    "Segment",
    "confirmations",
    "fares",
    "imports",
    "privacy",
    "rights",
]
