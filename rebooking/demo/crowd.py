"""Passengers who have not written in: enough on a few routes that seats run short."""

import random
from dataclasses import replace

from rebooking.bookings.reports import BookingReport, ReportedPassenger
from rebooking.core.money import Money
from rebooking.demo import airline
from rebooking.door import updates
from rebooking.models import Flight

_DESTINATIONS = ("AUS", "BNA", "CLE", "MSY", "PHX", "SEA", "SLC", "STL")
_FLIGHTS = 24
_BOOKINGS_A_FLIGHT = 22


def gather(dice: random.Random) -> None:
    flights = dice.sample(
        list(airline.stormbound().filter(destination__in=_DESTINATIONS)), _FLIGHTS
    )
    reports = (_party(flight, dice) for flight in flights for _ in range(_BOOKINGS_A_FLIGHT))
    distinct = {report.locator: report for report in reports}
    updates.apply_reports(list(distinct.values()), actor=airline.RESERVATIONS)


def _party(flight: Flight, dice: random.Random) -> BookingReport:
    size, fare = dice.choice((1, 1, 1, 2, 2, 3, 4)), Money(dice.randrange(79_00, 520_00, 50))
    report = airline.someone(flight, dice, party=size, fare=fare)
    first, *others = report.passengers
    leader = ReportedPassenger(
        *first[:2],
        tier=dice.choice((0, 0, 0, 0, 0, 1, 2, 3)),
        assistance="WCHR" if dice.random() < 0.03 else "",
        unaccompanied=not others and dice.random() < 0.01,
    )
    return replace(report, passengers=[leader, *others])
