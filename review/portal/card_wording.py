"""The words on cards that a template cannot translate whole, since they are lists or vary."""

from collections.abc import Iterable

from approvals.models import RefundRequest
from rebooking.core import times
from rebooking.core.phrases import joined, listed, phrase, plural
from rebooking.models import Offer, Passenger, Segment
from review.conversations import party_wording
from review.disruptions import wording

_WITH_TYPE: dict[str, str] = {
    Passenger.Type.CHILD: phrase("{name} (child)"),
    Passenger.Type.INFANT: phrase("{name} (infant on a lap)"),
}
_UNPAID_ENDINGS: dict[str, str] = {
    RefundRequest.State.REJECTED: phrase("Not approved"),
    RefundRequest.State.WITHDRAWN: phrase("Request withdrawn"),
    RefundRequest.State.WRITTEN_OFF: phrase("Closed without payment"),
}
_HEADINGS = {
    "Refund": phrase("Your refund"),
    "Compensation": phrase("Your compensation"),
    "Voucher": phrase("Your voucher"),
    "Meal voucher": phrase("Your meal voucher"),
    "Hotel voucher": phrase("Your hotel voucher"),
    "Goodwill": phrase("Your goodwill"),
    "Expenses": phrase("Your expenses"),
}
"""By `Offer.title`."""


def with_type(passenger: Passenger) -> str:
    """Name a passenger, and say if they are a child or an infant."""
    return _WITH_TYPE.get(passenger.type, "{name}").format(name=passenger)


def with_types(passengers: Iterable[Passenger]) -> str:
    return listed(map(with_type, passengers))


def flights_in_full(segments: Iterable[Segment]) -> str:
    return joined((wording.flight_name(segment.flight) for segment in segments), "; ")


def flights_replaced(offer: Offer) -> str:
    """Name the flights that new ones replace, with each journey's day.

    The same flight number on another day is a common offer.
    """
    first, *others = (
        phrase(
            "{flights} on {day}",
            flights=listed(segment.flight.code for segment in old),
            day=times.day(old[0].flight.date),
        )
        for old, _legs in offer.journeys
    )
    if offer.divides or not others:
        return first
    return phrase("{outbound}, and {back}", outbound=first, back=others[0])


def assistance(offer: Offer) -> str:
    return joined(offer.assistance, ", ")


def seats_held(offer: Offer) -> str:
    """Say how many seats are held, and who needs none."""
    if offer.present_state == Offer.State.CONFIRMING:
        seats = plural(
            "{count} seat held until the reservation system answers",
            "{count} seats held until the reservation system answers",
            offer.seats,
        )
    else:
        seats = plural("{count} seat held", "{count} seats held", offer.seats)
    if infants := party_wording.on_laps(offer):
        return phrase("{seats}, and {infants}", seats=seats, infants=infants)
    return seats


def how_it_ended(offer: Offer) -> str:
    """Say how the request behind an accepted offer ended, if it did with nothing paid."""
    is_money = offer.kind != Offer.Kind.ITINERARY
    request = getattr(offer, "refund_request", None) if is_money else None
    return _UNPAID_ENDINGS.get(request.state, "") if request else ""


def request_heading(request: RefundRequest) -> str:
    return _HEADINGS.get(request.what, request.what)
