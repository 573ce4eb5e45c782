"""Finding flights that could replace a journey."""

from rebooking.search.candidates import flying
from rebooking.search.finding import NeedsStaff, check_party, find
from rebooking.search.options import Found, Option, flight_ids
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
]
