from rebooking.models import fares, imports, privacy, rights
from rebooking.models.bookings import Booking, Passenger, Segment
from rebooking.models.confirmations import Confirmation
from rebooking.models.flights import Cabin, Flight
from rebooking.models.offers import Acceptance, AcceptanceToken, Hold, Leg, Offer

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
    "fares",
    "imports",
    "privacy",
    "rights",
]
