from rebooking.models.bookings import Booking, Passenger, Segment
from rebooking.models.flights import Flight
from rebooking.models.offers import Acceptance, AcceptanceToken, Hold, Leg, Offer

__all__ = [
    "Acceptance",
    "AcceptanceToken",
    "Booking",
    "Flight",
    "Hold",
    "Leg",
    "Offer",
    "Passenger",
    "Segment",
]
