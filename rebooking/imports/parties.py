"""Putting one booking's rows together. They must agree wherever they speak of the same thing."""

from typing import Any, NamedTuple

from rebooking.bookings.flight_matching import Identity
from rebooking.bookings.flights import describe
from rebooking.bookings.reports import (
    MOST_PASSENGERS,
    MOST_SEGMENTS,
    BookingReport,
    ReportedPassenger,
    ReportedSegment,
)
from rebooking.core.errors import Invalid
from rebooking.core.money import Money
from rebooking.models import Flight, Segment

Facts = dict[str, Any]
Person = tuple[str, str, int | None]
Price = tuple[Money, Money | None, Money | None]


class Ticket(NamedTuple):
    """One row: one passenger on one flight."""

    locator: str
    email: str | None
    passenger: Person
    flight: Identity
    departs: str
    """As written. It is read only if two flights have that identity."""
    price: Price
    of_booking: Facts
    of_passenger: Facts
    of_segment: Facts


class _Leg(NamedTuple):
    flight: Flight
    facts: Facts
    prices: dict[Person, Price]


class Disagreement(Invalid):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Party:
    def __init__(self, tickets: list[tuple[int, Ticket, Flight]]) -> None:
        self.line, self.locator = tickets[0][0], tickets[0][1].locator
        self.facts: Facts = {}
        self.emails: dict[str, str] = {}
        self.passengers: dict[Person, Facts] = {}
        self.legs: dict[int, _Leg] = {}
        for line, ticket, flight in tickets:
            self._add(line, ticket, flight)

    def check_whole(self) -> None:
        if not self.emails:
            raise Disagreement(self.line, f"email needs a value on one of {self.locator}'s rows.")
        flown = sum(
            leg.facts.get("segment_state") != Segment.State.MOVED for leg in self.legs.values()
        )
        if len(self.passengers) > MOST_PASSENGERS or flown > MOST_SEGMENTS:
            most = f"{MOST_PASSENGERS} passengers and {MOST_SEGMENTS} flights"
            raise Disagreement(self.line, f"A booking has at most {most}. {self.locator} has more.")
        for flight, _, aboard in self.legs.values():
            if len(aboard) < len(self.passengers):
                first, last = next(each[:2] for each in self.passengers if each not in aboard)
                raise Disagreement(
                    self.line,
                    f"{first} {last} has no row for {_describe(flight)}. Everyone in "
                    f"{self.locator} must be on all its flights. Add the row, or split the "
                    "booking. If the reference was recycled, put its two bookings in separate "
                    "files, and import the older first.",
                )

    def as_report(self) -> BookingReport:
        return BookingReport(
            locator=self.locator,
            email=next(iter(self.emails.values())),
            passengers=[
                ReportedPassenger(first, last, **facts)
                for (first, last, _), facts in self.passengers.items()
            ],
            segments=[self._segment(leg) for leg in self.legs.values()],
            **self.facts,
        )

    def _add(self, line: int, ticket: Ticket, flight: Flight) -> None:
        _, of_segment, aboard = self.legs.setdefault(flight.id, _Leg(flight, {}, {}))
        if ticket.passenger in aboard:
            raise Disagreement(
                line,
                f"{' '.join(ticket.passenger[:2])} is on {describe(ticket.flight)} twice. Remove "
                "the row or, if they are two people, number them in a passenger_number column.",
            )
        aboard[ticket.passenger] = ticket.price
        if ticket.email:
            self.emails.setdefault(ticket.email.lower(), ticket.email)
        for so_far, said, whose in (
            (self.facts, ticket.of_booking, "booking"),
            (self.passengers.setdefault(ticket.passenger, {}), ticket.of_passenger, "passenger"),
            (of_segment, ticket.of_segment, "booking and flight"),
        ):
            for name, fact in said.items():
                if so_far.setdefault(name, fact) != fact:
                    raise Disagreement(
                        line, f"{name} differs from an earlier row for the same {whose}."
                    )

    def _segment(self, leg: _Leg) -> ReportedSegment:
        prices = [leg.prices[person] for person in self.passengers]
        facts = dict(leg.facts)
        facts["state"] = facts.pop("segment_state", None)
        return ReportedSegment(leg.flight, prices[0][0], own_prices=prices, **facts)


def _describe(flight: Flight) -> str:
    return describe((flight.carrier, flight.number, flight.origin, flight.date))
