"""Finding flights that could replace a journey."""

from rebooking.search.candidates import flying
from rebooking.search.finding import NeedsStaff, check_party, find
from rebooking.search.hindrances import return_is_in_the_way, why_not
from rebooking.search.options import Found, Option, flight_ids
from rebooking.search.round_trips import with_return
from rebooking.search.rules import CHECK_IN_CLOSES, Rules, is_flying
from rebooking.search.wishes import Wishes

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
    "return_is_in_the_way",
    "why_not",
    "with_return",
]
