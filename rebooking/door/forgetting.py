"""The door, as it opens for erasure. The caller holds the bookings' locks and logs the change.

No flight or sum changes, so a booking's revision stays as it is.
"""

from django.db.models import QuerySet

from rebooking.models import Booking, Passenger


def forget_who(bookings: QuerySet[Booking]) -> None:
    Passenger.objects.filter(booking__in=bookings).update(
        first_name="Name", last_name="erased", last_name_key=Passenger.ERASED_KEY
    )
    bookings.update(email="", payment_reference="")


def forget_needs(passengers: QuerySet[Passenger]) -> None:
    passengers.update(assistance="", unaccompanied=False, tier=0)
