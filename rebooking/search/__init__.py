"""Finding flights that could replace a journey."""

from rebooking.models import Booking, Flight
from rebooking.search.candidates import flying
from rebooking.search.finding import NeedsStaff, check_party, find
from rebooking.search.options import Found, Option, flight_ids
from rebooking.search.rules import CHECK_IN_CLOSES, Rules, is_flying
from rebooking.search.wishes import Wishes
from rebooking.trips import Journey

__all__ = [
    "CHECK_IN_CLOSES",
    "Found",
    "NeedsStaff",
    "Option",
    "Rules",
    "Wishes",
    "check_party",
    "find",
    "flight_ids",
    "flying",
    "is_flying",
]

Window = Wishes


def nonstops(booking: Booking, journey: Journey, window: Wishes, *, most: int) -> list[Flight]:
    from dataclasses import replace

    from rebooking.core.actors import Actor
    from rebooking.core.models import ActorKind

    wishes = replace(window, nonstop=True, same_airports=True)
    found = find(booking, journey, wishes, most=most, actor=Actor(ActorKind.STAFF))
    return [option.flights[0] for option in found.options]
