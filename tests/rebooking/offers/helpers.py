from datetime import timedelta

from rebooking.bookings import trips
from rebooking.bookings.reports import ReportedSegment
from rebooking.core.actors import ASSISTANT
from rebooking.core.money import Money
from rebooking.offers import itinerary_offers, search, showing
from tests.world import START


def at(hours):
    return START + timedelta(hours=hours)


def find(booking, actor=ASSISTANT, **preferences):
    journey = trips.journey_to_change(booking)
    return search.find(booking, journey, search.Preferences(**preferences), most=9, actor=actor)


def ways(booking, **preferences):
    return [option.flights for option in find(booking, **preferences).options]


def propose(booking, *flights, actor=ASSISTANT):
    return itinerary_offers.offer_itineraries(
        booking, [[flight.pk for flight in flights]], actor=actor
    )[0]


def show(desk, booking, *flights):
    return showing.show(booking, [propose(booking, *flights)], actor=desk.reviewer)[0]


def seated(flight, **fields):
    return ReportedSegment(flight, Money.parse("212.50"), **fields)


def via_charlotte(desk, hours=24, wait=1, **fields):
    first = desk.flight(route="EWR-CLT", hours=hours, **fields)
    return [first, desk.flight(route="CLT-FLL", hours=hours + 3 + wait, **fields)]
