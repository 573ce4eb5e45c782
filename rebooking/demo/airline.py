"""The demo's airline: a real blizzard's flights, with made-up seats, staff and passengers."""

import csv
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from importlib.resources import files
from itertools import cycle
from zoneinfo import ZoneInfo

from django.db.models import Count, F, QuerySet

from rebooking.bookings.flights import save_reports
from rebooking.bookings.reports import (
    BookingReport,
    FlightReport,
    ReportedPassenger,
    ReportedSegment,
)
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.airports import airport
from rebooking.core.models import ActorKind, Role, Staff
from rebooking.core.money import Money
from rebooking.door import updates
from rebooking.imports import flight_file
from rebooking.imports.options import Options
from rebooking.models import Booking, Flight, Passenger
from review.conversations import messaging
from review.disruptions import breakages

NEW_YORK = ZoneInfo("America/New_York")
STORM_DAYS = 2
REAL_ORIGINS = ("EWR", "JFK", "LGA")
MADE_UP_ROUTE = ("AMS", "BOS")
OVERNIGHT_ROUTE = ("ATH", "BOS")
FAMILY_ROUTE = ("JFK", "MCO")

_USUAL_SEATS = 140
_MIN_REAL_SEATS = 20  # The registry lists a few airliners under light aircraft's tail numbers.
_REPORTABLE_DELAY = timedelta(minutes=30)
_SCHEDULE = "nyc-2013-02-blizzard.csv"  # It begins the day before the storm.

RESERVATIONS = Actor(ActorKind.API, "demo-reservations")

STAFF = {
    "reviewer": (Role.REVIEWER, "Rosa", "Demo-Reviewer"),
    "approver": (Role.APPROVER, "Farid", "Demo-Finance"),
    "second-approver": (Role.APPROVER, "Greta", "Demo-Finance"),
    "lead": (Role.LEAD, "Lena", "Demo-Lead"),
    "admin": (Role.ADMIN, "Amir", "Demo-Admin"),
    "auditor": (Role.AUDITOR, "Audrey", "Demo-Auditor"),
}

_FIRST_NAMES = (
    "Aiko Amara Andrés Beatriz Callum Chen Dalia Dmitri Elif Emeka Freya Gustavo Hana Imran Ingrid "
    "Jamal Keiko Leila Luca Malik Marta Nadia Noor Oskar Priya Quentin Rania Sanjay Tomás Zoë"
)
_LAST_NAMES = (
    "Abara Bergström Castelo Dubois Eze Fairweather Gallagher Haddad Ivanova Jovanović Kowalczyk "
    "Larsen Mbeki Nakamura O'Rourke Petrov Quiroga Rahman Sandoval Tanaka Underhill Varga Whitlock"
)
_LOCATOR_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"

_CROWDED_DESTINATIONS = ("AUS", "BNA", "CLE", "MSY", "PHX", "SEA", "SLC", "STL")
_CROWDED_FLIGHTS = 24
_BOOKINGS_A_FLIGHT = 22
_LANGUAGES = (None, "es", None, "fr", None, None, "de", None)


def blizzard_flights(storm_day: date) -> list[Flight]:
    """Build the February 2013 schedule, moved to begin the storm on `storm_day`.

    Every flight keeps its local times.
    """
    rng = random.Random(2013)
    seats = {row["tailnum"]: int(row["seats"]) for row in _rows("planes.csv")}
    with (files(__package__) / "data" / _SCHEDULE).open("rb") as file:
        reports = flight_file.read(file, Options(move_to=storm_day - timedelta(days=1)))
    clears = datetime.combine(storm_day + timedelta(days=STORM_DAYS), time.min, NEW_YORK)
    return [
        _as_known_now(report, clears, _free_seats(seats.get(row["tailnum"], 0), rng)).as_flight()
        for report, row in zip(reports, _rows(_SCHEDULE), strict=True)
    ]


def made_up_flights(storm_day: date) -> list[Flight]:
    """Build three flights from the EU, which the real schedule lacks.

    The airline cancelled the first.
    """
    origin, destination = MADE_UP_ROUTE
    made_up = []
    for later in range(3):
        day = storm_day + timedelta(days=STORM_DAYS - 1 + later)
        departs = datetime.combine(day, time(10, 30), airport(origin).zone)
        report = FlightReport(
            carrier="KL",
            number=9617,
            origin=origin,
            destination=destination,
            departs=departs,
            arrives=departs + timedelta(hours=8),
            status="scheduled" if later else "cancelled",
            cause="" if later else Flight.Cause.CARRIER,
            seats_free=12 if later else 0,
        )
        made_up.append(report.as_flight())
    return made_up


def overnight_flights(storm_day: date) -> list[Flight]:
    """Build a daily flight from the EU, of which the first is cancelled.

    That one is due before midnight in New York, so a meal and a hotel are owed from the start.
    """
    origin, destination = OVERNIGHT_ROUTE
    days = (storm_day + timedelta(days=later) for later in range(STORM_DAYS + 1))
    return [
        FlightReport(
            carrier="A3",
            number=9618,
            origin=origin,
            destination=destination,
            departs=(departs := datetime.combine(day, time(6), airport(origin).zone)),
            arrives=departs + timedelta(hours=10),
            status="cancelled" if day == storm_day else "scheduled",
            cause=Flight.Cause.EXTRAORDINARY if day == storm_day else "",
            seats_free=0 if day == storm_day else 12,
        ).as_flight()
        for day in days
    ]


def flights_home(storm_day: date) -> list[Flight]:
    """Build a daily flight back for the family, since the real schedule has only departures."""
    destination, origin = FAMILY_ROUTE
    days = (storm_day + timedelta(days=later) for later in range(7, 12))
    return [
        FlightReport(
            carrier="B6",
            number=9084,
            origin=origin,
            destination=destination,
            departs=(departs := datetime.combine(day, time(14), airport(origin).zone)),
            arrives=departs + timedelta(minutes=150),
            seats_free=20,
        ).as_flight()
        for day in days
    ]


def add_codeshares(operated: list[Flight]) -> None:
    """Sell the flights under a second airline's number too."""
    reports = [
        FlightReport(
            carrier="DL",
            number=9361,
            operating_carrier=flight.carrier,
            operating_number=flight.number,
            origin=flight.origin,
            destination=flight.destination,
            departs=flight.departs,
            arrives=flight.arrives,
        )
        for flight in operated
    ]
    save_reports(reports, actor=RESERVATIONS)


def _as_known_now(report: FlightReport, clears: datetime, seats_free: int) -> FlightReport:
    """Hide what nobody would know yet: small delays, and any delay in the days after the storm."""
    if report.status == Flight.Status.CANCELLED:
        return replace(report, cause=Flight.Cause.EXTRAORDINARY, seats_free=0)
    delay = (report.estimated_departs or report.departs) - report.departs
    is_foreseen = delay >= _REPORTABLE_DELAY and report.departs < clears
    return replace(
        report,
        status=Flight.Status.DELAYED if is_foreseen else Flight.Status.SCHEDULED,
        estimated_departs=report.estimated_departs if is_foreseen else None,
        estimated_arrives=None,
        seats_free=seats_free,
    )


def _free_seats(seats: int, rng: random.Random) -> int:
    """Make up a flight's free seats. One in six is full, and the rest have up to a seventh free."""
    seats = seats if seats >= _MIN_REAL_SEATS else _USUAL_SEATS
    return 0 if rng.random() < 1 / 6 else rng.randint(1, seats // 7)


def _rows(name: str) -> Iterator[dict[str, str]]:
    with (files(__package__) / "data" / name).open(encoding="utf-8") as file:
        yield from csv.DictReader(file)


# People


@dataclass(frozen=True)
class DemoPassenger:
    """A passenger whom a visitor can be, again and again, with a new booking each time."""

    first_name: str
    last_name: str
    route: tuple[str, str]
    fare: Money
    line: str
    family: tuple[tuple[str, Passenger.Type, Money], ...] = ()
    """The first name, type and fare of each of the others on their booking."""
    language: str | None = None

    @property
    def mailbox(self) -> str:
        """The start of their e-mail address.

        Each booking adds a number, to stay under the customer cap.
        """
        return f"{self.first_name}+".lower()

    def bookings(self) -> QuerySet[Booking]:
        return Booking.objects.filter(email__startswith=self.mailbox)

    def booking(self) -> Booking:
        return self.bookings().last() or self.book_again()

    def book_again(self) -> Booking:
        origin, destination = self.route
        on_route = cancelled_flights().filter(origin=origin, destination=destination)
        on_route = on_route.exclude(operator_flight=F("pk"))  # Book a codeshare if there is one.
        flight = on_route.order_by("-date", "departs")[0]
        email = f"{self.mailbox}{self.bookings().count() + 1}@example.com"
        report = _report(flight, [(self.first_name, self.last_name)], self.fare, email)
        report = replace(report, language=self.language)
        return _book(self._with_family(report, flight) if self.family else report)

    def _with_family(self, report: BookingReport, outbound: Flight) -> BookingReport:
        """Add the others, and the first flight home."""
        others = [
            ReportedPassenger(name, self.last_name, type=kind) for name, kind, _ in self.family
        ]
        fares = [self.fare, *(fare for _, _, fare in self.family)]
        prices = [(fare, None, None) for fare in fares]
        home = Flight.objects.filter(origin=outbound.destination).earliest("departs")
        segments = [ReportedSegment(leg, self.fare, own_prices=prices) for leg in (outbound, home)]
        return replace(report, passengers=[*report.passengers, *others], segments=segments)


PASSENGERS = {
    "stranded": DemoPassenger(
        "Ada", "Okafor", ("JFK", "LAX"), Money(289_00),
        "my flight was cancelled, can you get me out the next morning?",
    ),
    "at-the-line": DemoPassenger(
        "Ben", "Lindqvist", ("LGA", "MIA"), Money(400_00),
        "My flight was cancelled. I'd like my money back, please.",
    ),
    "over-the-line": DemoPassenger(
        "Carmen", "Reyes", ("EWR", "SFO"), Money(400_01),
        "My flight was cancelled. I'd like my money back, please.",
    ),
    "family": DemoPassenger(
        "Elena", "Moreau", FAMILY_ROUTE, Money(164_00),
        "Hugo isn't coming. Please refund his ticket, and put the rest of us on the next flight.",
        (
            ("Hugo", Passenger.Type.ADULT, Money(164_00)),
            ("Theo", Passenger.Type.CHILD, Money(123_00)),
            ("Lina", Passenger.Type.INFANT, Money(16_40)),
        ),
    ),
    "overnight": DemoPassenger(
        "Fotini", "Pappas", OVERNIGHT_ROUTE, Money(380_00),
        "There's no other flight today. I need a hotel for the night and something to eat.",
    ),
    "eu-claim": DemoPassenger(
        "Daan", "Visser", MADE_UP_ROUTE, Money(534_00, "EUR"),
        "My flight was cancelled. Am I owed any compensation?",
    ),
    "in-spanish": DemoPassenger(
        "Pilar", "Navarro", ("JFK", "FLL"), Money(246_00),
        "Me cancelaron el vuelo. ¿Pueden ponerme en el siguiente?",
        language="es",
    ),
}  # fmt: skip


def staff_actor(job: str) -> Actor:
    return Actor.of(Staff.objects.get(username=f"demo-{job}"))


def cancelled_flights() -> QuerySet[Flight]:
    """Return the flights cancelled on the storm's two worst days."""
    cancelled = Flight.objects.filter(status=Flight.Status.CANCELLED)
    worst = cancelled.values("date").annotate(count=Count("id")).order_by("-count")[:2]
    return cancelled.filter(date__in=[day["date"] for day in worst]).order_by("id")


def book_someone(flight: Flight, rng: random.Random, *, party: int, fare: Money) -> Booking:
    return _book(someone(flight, rng, party=party, fare=fare))


def someone(flight: Flight, rng: random.Random, *, party: int, fare: Money) -> BookingReport:
    """Make up a booking's report."""
    last_name = rng.choice(_LAST_NAMES.split())
    names = [(first, last_name) for first in rng.sample(_FIRST_NAMES.split(), party)]
    return _report(flight, names, fare, f"made.up.{rng.randrange(10**6)}@example.com")


def _report(flight: Flight, names: list[tuple[str, str]], fare: Money, email: str) -> BookingReport:
    last_digits = int("".join(filter(str.isdigit, email))) % 100
    return BookingReport(
        locator=_locator(),
        email=email,
        phone=f"+121255501{last_digits:02}",  # These numbers are set aside for fiction.
        currency=fare.currency,
        passengers=names,
        segments=[ReportedSegment(flight, fare)],
    )


def _locator() -> str:
    return "".join(random.choices(_LOCATOR_LETTERS, k=6))


def _book(report: BookingReport) -> Booking:
    while Booking.objects.filter(locator=report.locator).exists():
        report = replace(report, locator=_locator())
    booking, _ = updates.apply_report(report, actor=RESERVATIONS)
    breakages.recheck([booking.pk])  # Or they would hear of the cancellation after writing in.
    messaging.open_conversation(booking, actor=PASSENGER)
    return booking


def book_background_passengers(rng: random.Random) -> None:
    """Book passengers who have not written in: enough, on a few routes, that seats run short."""
    flights = rng.sample(
        list(cancelled_flights().filter(destination__in=_CROWDED_DESTINATIONS)), _CROWDED_FLIGHTS
    )
    reports = (_party(flight, rng) for flight in flights for _ in range(_BOOKINGS_A_FLIGHT))
    distinct = {
        report.locator: replace(report, language=language)
        for report, language in zip(reports, cycle(_LANGUAGES))
    }
    updates.apply_reports(list(distinct.values()), actor=RESERVATIONS)


def _party(flight: Flight, rng: random.Random) -> BookingReport:
    size, fare = rng.choice((1, 1, 1, 2, 2, 3, 4)), Money(rng.randrange(79_00, 520_00, 50))
    report = someone(flight, rng, party=size, fare=fare)
    first, *others = report.passengers
    leader = ReportedPassenger(
        *first[:2],
        tier=rng.choice((0, 0, 0, 0, 0, 1, 2, 3)),
        assistance="WCHR" if rng.random() < 0.03 else "",
        unaccompanied=not others and rng.random() < 0.01,
    )
    return replace(report, passengers=[leader, *others])
