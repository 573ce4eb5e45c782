"""Staff's search for flights to offer."""

import re
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta

from django.utils import timezone

from rebooking import search
from rebooking.core.errors import Invalid
from rebooking.models import Booking, Flight
from rebooking.trips import Journey
from review.takeover.forms import FlightSearchForm
from review.takeover.unsent import Typed

MOST_LISTED = 40
_LISTED_EARLIER = timedelta(hours=24)
_FLIGHT_NUMBER = re.compile(r"(?:[A-Z][A-Z0-9]|[0-9][A-Z])? ?([0-9]{1,4})", re.I)


@dataclass(frozen=True)
class Results:
    options: list[Flight] = field(default_factory=list)
    problem: str = ""


def find(booking: Booking, journey: Journey, typed: Typed) -> Results:
    """Whatever is ticked stays in the list, even when a new search would leave it out."""
    ids = [each for each in typed.getlist("flights") if re.fullmatch("[0-9]{1,9}", each)]
    ticked = list(Flight.objects.filter(pk__in=ids).order_by("estimated_arrives"))
    try:
        found = search.nonstops(booking, journey, _window(journey, typed), most=MOST_LISTED)
    except Invalid as invalid:
        return Results(ticked, str(invalid))
    problem = "" if found else "No such flight has room for the whole party."
    return Results([each for each in ticked if each not in found] + found, problem)


def _window(journey: Journey, typed: Typed) -> search.Window:
    """Times are local to where they leave from. With no day, they mean the day that was booked."""
    asked = FlightSearchForm(typed).values()
    number = _number(asked["flight_number"])
    if not (asked["day"] or asked["after"] or asked["before"]):
        return search.Window(leave_after=journey.departs - _LISTED_EARLIER, flight_number=number)
    zone = journey.origin.zone
    day = asked["day"] or max(journey.departs, timezone.now()).astimezone(zone).date()
    if abs(day - timezone.now().date()) > timedelta(days=366):
        raise Invalid("Choose a day within a year from now.")
    after = datetime.combine(day, asked["after"] or time.min, zone)
    before = datetime.combine(day, asked["before"] or time.max, zone)
    if before < after:  # From 10 pm to 2 am.
        before += timedelta(days=1)
    return search.Window(leave_after=after, leave_before=before, flight_number=number)


def _number(text: str) -> int | None:
    if not text:
        return None
    if found := _FLIGHT_NUMBER.fullmatch(text):
        return int(found[1])
    raise Invalid("Write the flight number like 507 or B6 507.")
