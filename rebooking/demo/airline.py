"""The demo's people. All of them are made up."""

import random
from dataclasses import dataclass, replace

from django.db.models import Count, QuerySet

from rebooking.bookings.reports import BookingReport, ReportedSegment
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.models import ActorKind, Role, Staff
from rebooking.core.money import Money
from rebooking.demo import blizzard
from rebooking.door import acceptance
from rebooking.models import Booking, Flight
from review.conversations import messaging
from review.disruptions import breakages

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


@dataclass(frozen=True)
class Part:
    """A passenger whom a visitor can play, again and again, on a new booking each time."""

    first_name: str
    last_name: str
    route: tuple[str, str]
    fare: Money
    line: str

    @property
    def mailbox(self) -> str:
        """Each booking adds a number to it, or playing them again would meet the customer cap."""
        return f"{self.first_name}+".lower()

    def bookings(self) -> QuerySet[Booking]:
        return Booking.objects.filter(email__startswith=self.mailbox)

    def booking(self) -> Booking:
        return self.bookings().last() or self.book_again()

    def book_again(self) -> Booking:
        origin, destination = self.route
        on_route = stormbound().filter(origin=origin, destination=destination)
        flight = on_route.order_by("-date", "departs")[0]
        email = f"{self.mailbox}{self.bookings().count() + 1}@example.com"
        return _book(_report(flight, [(self.first_name, self.last_name)], self.fare, email))


PARTS = {
    "stranded": Part(
        "Ada", "Okafor", ("JFK", "LAX"), Money(289_00),
        "my flight was cancelled, can you get me out the next morning?",
    ),
    "at-the-line": Part(
        "Ben", "Lindqvist", ("LGA", "MIA"), Money(400_00),
        "My flight was cancelled. I'd like my money back, please.",
    ),
    "over-the-line": Part(
        "Carmen", "Reyes", ("EWR", "SFO"), Money(400_01),
        "My flight was cancelled. I'd like my money back, please.",
    ),
    "eu-claim": Part(
        "Daan", "Visser", blizzard.MADE_UP_ROUTE, Money(534_00, "EUR"),
        "My flight was cancelled. Am I owed any compensation?",
    ),
}  # fmt: skip


def staff_actor(job: str) -> Actor:
    return Actor.of(Staff.objects.get(username=f"demo-{job}"))


def stormbound() -> QuerySet[Flight]:
    """Flights cancelled on the storm's two worst days."""
    cancelled = Flight.objects.filter(status=Flight.Status.CANCELLED)
    worst = cancelled.values("date").annotate(count=Count("id")).order_by("-count")[:2]
    return cancelled.filter(date__in=[day["date"] for day in worst]).order_by("id")


def book_someone(flight: Flight, dice: random.Random, *, party: int, fare: Money) -> Booking:
    return _book(someone(flight, dice, party=party, fare=fare))


def someone(flight: Flight, dice: random.Random, *, party: int, fare: Money) -> BookingReport:
    last_name = dice.choice(_LAST_NAMES.split())
    names = [(first, last_name) for first in dice.sample(_FIRST_NAMES.split(), party)]
    return _report(flight, names, fare, f"made.up.{dice.randrange(10**6)}@example.com")


def _report(flight: Flight, names: list[tuple[str, str]], fare: Money, email: str) -> BookingReport:
    return BookingReport(
        locator=_locator(),
        email=email,
        currency=fare.currency,
        passengers=names,
        segments=[ReportedSegment(flight, fare)],
    )


def _locator() -> str:
    return "".join(random.choices(_LOCATOR_LETTERS, k=6))


def _book(report: BookingReport) -> Booking:
    while Booking.objects.filter(locator=report.locator).exists():
        report = replace(report, locator=_locator())
    booking, _ = acceptance.apply_report(report, actor=RESERVATIONS)
    breakages.recheck([booking.pk])  # Or they would hear of the cancellation after writing in.
    messaging.open_for(booking, actor=PASSENGER)
    return booking
