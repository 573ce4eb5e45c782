"""What a launch says: fixed sentences, filled from records. The right to a refund comes first."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from functools import lru_cache

from rebooking import entitlements
from rebooking.bookings.trips import Journey, Trouble
from rebooking.core import times
from rebooking.entitlements import refunds
from rebooking.entitlements.wording import REFUND_RIGHT
from rebooking.models import Booking
from rebooking.models.recovery import Reason
from rebooking.recovery.offering import Standing
from rebooking.recovery.stranded import Case
from review.disruptions.terms import Terms

_WHAT_HAPPENED: dict[str | None, str] = {
    Trouble.CANCELLED: "We are sorry that your flight {flight} is cancelled.",
    Trouble.DENIED_BOARDING: "We are sorry that you could not board your flight {flight}.",
    Trouble.MISSED_CONNECTION: "We are sorry that your flights to {city} no longer connect.",
    Trouble.DELAYED: "We are sorry that your trip to {city} is delayed.",
}
_OTHERWISE = "We are sorry that your trip to {city} has changed."
_HELD = (
    "If you still want to travel, we are holding {seats} for you at no charge on {flights}, "
    "leaving {origin} on {departs}. Nothing changes unless you accept by {deadline}. "
    "If you let this offer expire, you lose none of your rights."
)
_NO_SEATS = (
    "We have not yet found {seats} for you on another flight. "
    "You can look for flights on this page, or write to us here. "
    "The page also shows anything else that you are owed."
)
_AFTER_RETURN = (
    "The flights that have seats arrive too late for the next flight on this booking. Press Find "
    "flights on this page to see whether both journeys can move, at no cost, or write to us here. "
    "The page also shows anything else that you are owed."
)
_FOR_A_CHILD = (
    "Because a child is travelling alone, a member of staff will arrange any new flights with you "
    "here. If the child is at the airport, tell our staff there now."
)


def notices(moves: Sequence[Standing], terms: Terms) -> dict[int, str]:
    """The notice for each booking."""
    rights = entitlements.refund_rights(
        [move.case.booking for move in moves if not _is_plainly_owed(move.case)]
    )
    texts = {}
    for move in moves:
        booking_id, journey = move.case.booking.pk, move.case.journey
        opening = f"{_what_happened(journey)} {rights.get(booking_id, REFUND_RIGHT)}".strip()
        texts[booking_id] = f"{opening}\n\n{_what_we_have(move, terms)}"
    return texts


def for_children(bookings: Sequence[Booking]) -> dict[int, str]:
    """The notice for each booking that goes to staff in place of an offer."""
    return {
        pk: f"We are sorry that this trip is disrupted. {right}".strip() + f"\n\n{_FOR_A_CHILD}"
        for pk, right in entitlements.refund_rights(bookings).items()
    }


def _is_plainly_owed(case: Case) -> bool:
    """Nearly everyone in a storm, for whom weighing each law would double a launch's time."""
    return (
        case.journey.trouble == Trouble.CANCELLED
        and any(segment.price_minor for segment in case.journey.segments)
        and not refunds.why_not_refundable(case.booking)
    )


def _what_happened(journey: Journey) -> str:
    lost = (each for each in journey.segments if each.flight.is_cancelled or each.denied_boarding)
    flight = next(lost, journey.segments[0]).flight
    return _WHAT_HAPPENED.get(journey.trouble, _OTHERWISE).format(
        flight=f"{flight.code} from {flight.origin} on {times.day(flight.date)}",
        city=journey.destination.city,
    )


def _what_we_have(move: Standing, terms: Terms) -> str:
    seats = "a seat" if move.case.size == 1 else f"{move.case.size} seats"
    if not move.steps and move.reason == Reason.AFTER_RETURN:
        return _AFTER_RETURN
    if not move.steps:
        return _NO_SEATS.format(seats=seats)
    flights = [step.flight for step in move.new]
    first = flights[0]
    return _HELD.format(
        seats=seats,
        flights=" and ".join(flight.code for flight in flights),
        origin=first.origin,
        departs=_moment(first.estimated_departs, first.origin_airport.zone),
        deadline=_moment(move.expires_at(terms.ends), move.case.journey.origin.zone),
    )


@lru_cache(maxsize=4096)
def _moment(at: datetime, zone: tzinfo) -> str:
    return times.moment(at.astimezone(zone))
