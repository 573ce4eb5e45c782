"""Working out which passengers, and which journey, the press of a button is about."""

from collections.abc import Collection, Sequence

from rebooking.bookings import parties, trips
from rebooking.bookings.trips import Journey
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.phrases import phrase
from rebooking.models import Booking, Passenger
from review.conversations.party_wording import first_names


def passengers_at(
    booking: Booking, positions: Collection[int], travelling: Collection[Passenger]
) -> list[Passenger]:
    """Return the passengers at these positions, who must all be among those still `travelling`."""
    chosen = parties.at_positions(booking, positions)
    if gone := [passenger for passenger in chosen if passenger not in travelling]:
        names = first_names(gone, booking.party())
        raise Invalid(phrase("This booking has no flights left for {names}.", names=names))
    return chosen


def journey_for(
    booking: Booking,
    journeys: Sequence[Journey],
    journey_id: int | None,
    passengers: Collection[Passenger],
) -> Journey:
    """Return one of `journeys`, narrowed to `passengers` if there are any.

    `journey_id` is the id of its first segment. With None, it is the first that they are on.
    """
    if journey_id is not None and journeys:
        journeys = [journey for journey in journeys if journey.segments[0].pk == journey_id]
        if not journeys:
            raise Invalid(
                phrase("That part of your trip has changed. Look at your flights, and try again.")
            )
    elif passengers:
        journeys = [journey for journey in journeys if set(journey.passengers) & set(passengers)]
    if not journeys:
        raise Refusal(phrase("This booking has no flight left that can be changed."))
    journey = journeys[0]
    if not passengers:
        return journey
    if others := [passenger for passenger in passengers if passenger not in journey.passengers]:
        raise Invalid(
            phrase(
                "Those flights are not booked for {names}. "
                "Choose passengers who are on the same flights.",
                names=first_names(others, booking.party()),
            )
        )
    theirs = trips.journeys_of(booking, passengers)
    return next(found for found in theirs if found.segments[0] in journey.every_segment)


def for_whom(booking: Booking, passengers: Collection[Passenger]) -> str:
    """Return words such as " for Bo only", for a note to staff. Empty if it is for everyone."""
    is_some = passengers and len(passengers) < len(booking.party())
    return f" for {first_names(passengers, booking.party())} only" if is_some else ""
