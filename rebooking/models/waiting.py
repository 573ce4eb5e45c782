"""Reading what waits for the reservation system. Nothing here writes."""

from django.db.models import QuerySet

from rebooking.core.errors import Refusal
from rebooking.models.bookings import Booking
from rebooking.models.confirmations import Confirmation

ONE_AT_A_TIME = (
    "We are still confirming a change to this booking with the airline's reservation system. "
    "Until it answers, these flights cannot be changed again or refunded."
)


class StillConfirming(Refusal):
    code = "confirming"


def changes() -> QuerySet[Confirmation]:
    return Confirmation.objects.filter(state=Confirmation.State.CONFIRMING)


def check_free(booking: Booking) -> None:
    """All of its flights wait, since the new ones were chosen to fit with the rest."""
    if booking.is_confirming:
        raise StillConfirming(ONE_AT_A_TIME)
