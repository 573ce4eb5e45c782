"""Choosing some of a booking's passengers, and the rules on who may travel apart from whom."""

from collections.abc import Collection, Iterable, Sequence

from rebooking.core.errors import Invalid, Refusal
from rebooking.core.phrases import phrase
from rebooking.core.policy import DIVIDE_PARTIES
from rebooking.models import Booking, Passenger, Segment

NOT_DIVIDED_HERE = phrase("Only our staff can change a booking for some of its passengers.")
CHILD_ALONE = phrase("A child must stay with an adult from this booking.")
INFANT_WITHOUT_A_LAP = phrase("Each infant must stay with an adult of their own.")


class CannotDivide(Refusal):
    """The party may not be divided in this way."""

    code = "cannot_divide"


def at_positions(booking: Booking, positions: Iterable[int]) -> list[Passenger]:
    """Return the passengers at these positions, counted from 1, in the booking's order."""
    party, wanted = booking.party(), set(positions)
    if unknown := wanted - set(range(1, len(party) + 1)):
        problem = phrase("There is no passenger {position}: this booking has {count}.")
        raise Invalid(problem.format(position=min(unknown), count=len(party)))
    return [passenger for at, passenger in enumerate(party, 1) if at in wanted]


def positions_of(booking: Booking, passengers: Collection[Passenger]) -> list[int]:
    """Return these passengers' positions in the booking, counted from 1."""
    return [at for at, passenger in enumerate(booking.party(), 1) if passenger in passengers]


def can_be_divided(passengers: Iterable[Passenger]) -> bool:
    """Whether there is an adult for each of two parts."""
    return sum(passenger.is_adult for passenger in passengers) > 1


def why_not_together(passengers: Collection[Passenger]) -> str:
    """Return why these passengers cannot travel with no one else, or an empty string."""
    adults = sum(passenger.is_adult for passenger in passengers)
    if passengers and not adults:
        return CHILD_ALONE
    infants = sum(not passenger.needs_a_seat for passenger in passengers)
    return INFANT_WITHOUT_A_LAP if infants > adults else ""


def why_not_apart(
    booking: Booking, parts: Sequence[Collection[Passenger]], segments: Iterable[Segment]
) -> str:
    """Return why these parts of the party may not each leave these flights, or an empty string.

    It goes by who is on each flight now, so that two changes cannot do what one may not.
    """
    if len(parts) == 1 and len(parts[0]) == len(booking.party()):
        return ""
    if not DIVIDE_PARTIES.get():
        return NOT_DIVIDED_HERE
    return who_is_left_alone(booking.party(), booking.every_segment(), parts, segments)


def who_is_left_alone(
    party: Sequence[Passenger],
    every_segment: Iterable[Segment],
    parts: Sequence[Collection[Passenger]],
    segments: Iterable[Segment],
) -> str:
    """Like `why_not_apart`, whatever the setting, for a booking that has already been read."""
    active = [segment for segment in every_segment if segment.state == Segment.State.ACTIVE]
    for aircraft_id in {segment.flight.aircraft_id for segment in segments}:
        groups = {segment.group for segment in active if segment.flight.aircraft_id == aircraft_id}
        aboard = {passenger for passenger in party if passenger.group in groups}
        apart = list(filter(None, [*map(aboard.intersection, parts), aboard.difference(*parts)]))
        if len(apart) > 1 and (problem := next(filter(None, map(why_not_together, apart)), "")):
            return problem
    return ""


def check_apart(
    booking: Booking, parts: Sequence[Collection[Passenger]], segments: Iterable[Segment]
) -> None:
    """Raise `CannotDivide` if `why_not_apart` has a reason."""
    if problem := why_not_apart(booking, parts, segments):
        raise CannotDivide(problem)
