"""A file's first records as the desk read them, for a person to check. Headings come first."""

from collections.abc import Iterable
from itertools import islice

from rebooking.bookings.flights import FlightReport
from rebooking.bookings.reports import BookingReport, ReportedSegment
from rebooking.core.durations import short_duration

_SHOWN = 8


def of_flights(reports: Iterable[FlightReport]) -> list[list[str]]:
    headings = ["Flight", "Route", "Departs", "Arrives", "Status", "Seats"]
    return [headings, *map(_flight, islice(reports, _SHOWN))]


def of_bookings(reports: Iterable[BookingReport]) -> list[list[str]]:
    headings = ["Reference", "Passengers", "Flights", "Fare each"]
    return [headings, *map(_booking, islice(reports, _SHOWN))]


def _flight(report: FlightReport) -> list[str]:
    flight = report.as_flight()
    status = (report.status or "").capitalize()
    if flight.estimated_arrives > flight.arrives:
        status += f" {short_duration(flight.estimated_arrives - flight.arrives)}"
    return [
        flight.code,
        f"{flight.origin}–{flight.destination}",
        f"{flight.departs.astimezone(flight.origin_airport.zone):%d %b %Y, %H:%M}",
        f"{flight.arrives.astimezone(flight.destination_airport.zone):%d %b, %H:%M}",
        f"{status} ({report.cause})" if report.cause else status,
        "–" if report.seats_free is None else str(report.seats_free),
    ]


def _booking(report: BookingReport) -> list[str]:
    return [
        report.locator,
        "\n".join([*(f"{each[0]} {each[1]}" for each in report.passengers), report.email]),
        "\n".join(str(each.flight) for each in report.segments),
        "\n".join(map(_fares, report.segments)),
    ]


def _fares(segment: ReportedSegment) -> str:
    """One fare, or each passenger's where they differ."""
    fares = [str(price[0]) for price in segment.own_prices or ()]
    return " / ".join(fares) if len(set(fares)) > 1 else str(segment.fare)
