"""The top of the passenger's page: who is on the booking, and on which flights."""

from dataclasses import dataclass

from rebooking.core.phrases import phrase
from rebooking.models import Booking, Flight, Offer, Passenger, Segment
from rebooking.models.groups import passengers_on
from rebooking.models.offers import offers_with_flights
from review.conversations.party_wording import first_names, flight_list

_ENDED = {
    Segment.State.GIVEN_UP.value: phrase("{names}: {flights}. Given up for a refund."),
    Segment.State.REFUNDED_ELSEWHERE.value: phrase("{names}: {flights}. Refunded by the airline."),
}
_FOR_CREDIT = phrase("{names}: {flights}. Given up for credit.")


@dataclass(frozen=True)
class Section:
    """Flights that the same passengers are on, shown under their names."""

    passengers: list[Passenger]
    segments: list[Segment]


def is_divided(booking: Booking) -> bool:
    return len({passenger.group for passenger in booking.party()}) > 1


def sections(booking: Booking) -> list[Section]:
    """Put the current flights under names, in each passenger's order. A shared one comes once."""
    alike: dict[object, list[Segment]] = {}
    for s in booking.current_segments():
        alike.setdefault((s.flight_id, s.state, s.flown, s.no_show, s.lateness), []).append(s)
    found: list[Section] = []
    for segments in alike.values():
        aboard = passengers_on(booking, segments)
        before = [section for section in found if set(section.passengers) & set(aboard)]
        if before and before[-1].passengers == aboard:
            before[-1].segments.append(segments[0])
        else:
            found.append(Section(aboard, segments[:1]))
    return found


def refunded(booking: Booking) -> list[str]:
    """Say who has had money for which flights, which are no longer among the `sections`."""
    vouchers = (o for o in offers_with_flights(booking) if o.kind == Offer.Kind.VOUCHER)
    credited = {s for offer in vouchers if offer.state in Offer.TAKEN_UP for s in offer.replaced}
    party = booking.party()
    alike: dict[tuple[str, tuple[Flight, ...]], list[Passenger]] = {}
    for passenger in party:
        theirs: dict[str, list[Flight]] = {}
        for segment in booking.every_segment():
            if segment.group == passenger.group and segment.state in _ENDED:
                how = _FOR_CREDIT if segment in credited else _ENDED[segment.state]
                theirs.setdefault(how, []).append(segment.flight)
        for ending, flights in theirs.items():
            alike.setdefault((ending, tuple(flights)), []).append(passenger)
    return [
        how.format(names=first_names(whose, party), flights=flight_list(flights))
        for (how, flights), whose in alike.items()
    ]
