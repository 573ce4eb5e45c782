"""Telling passengers that flights which they were offered can no longer be had."""

from typing import Any

from rebooking.entitlements.wording import TRIP_CHANGED
from rebooking.models import Booking, Offer
from rebooking.offers.rechecks import NO_LONGER_DISRUPTED
from review.conversations import notices
from review.models.passengers import Briefing

_ENDED = (
    "An offer of new flights has ended. {why} You have lost no rights, and this page shows what "
    "you can do."
)


def tell(*, reasons: dict[Offer, str], **_: Any) -> None:
    """One notice for each booking, unless a notice about the trip itself will say as much."""
    bookings = Booking.objects.in_bulk({offer.booking_id for offer in reasons})
    briefed = set(Briefing.objects.filter(booking__in=bookings).values_list("booking", flat=True))
    texts = {
        bookings[offer.booking_id]: _ENDED.format(why=why)
        for offer, why in reasons.items()
        if why != TRIP_CHANGED and not (why == NO_LONGER_DISRUPTED and offer.booking_id in briefed)
    }
    if texts:
        notices.post_to_all(texts, kind="")
