from rebooking.models import fares, imports, rights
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
    "fares",
    "imports",
    "rights",
]
