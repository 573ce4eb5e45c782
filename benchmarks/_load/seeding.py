"""python -m benchmarks._load.seeding BOOKINGS REVIEWERS APPROVERS [POLICY=VALUE …]

Fills a migrated database with the made-up storm, moved to start tomorrow, and prints the bookings
as JSON lines. Few bookings get a small part of the network, which loads sooner.
"""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from random import Random

import django

PASSWORD = "a long made-up password"
LAST_NAME = "Sample"
FREE_SEATS = 60
"""More than in the planner's storm, so that seats last and every search does its full work."""
_FEW = 500


def _flights(bookings: int) -> None:
    from django.utils import timezone

    from benchmarks import _storm_case as case
    from rebooking.bookings import flights
    from tests.world import AIRLINE

    day = case.made_up_day()
    if bookings < _FEW:
        routes = [
            (flight.origin, flight.destination) for flight in day if flight.status == "cancelled"
        ][:4]
        day = [flight for flight in day if (flight.origin, flight.destination) in routes]
    shift = timezone.localdate() + timedelta(days=1) - case.FIRST_DAY
    seats = FREE_SEATS if bookings >= _FEW else 6  # So few that they are fought over.
    flights.save_reports(
        [
            replace(
                flight,
                departs=flight.departs + shift,
                arrives=flight.arrives + shift,
                seats_free=flight.seats_free and seats,
            )
            for flight in case.schedule(day)
        ],
        actor=AIRLINE,
    )


def _bookings(count: int) -> Iterator[dict[str, object]]:
    from rebooking.bookings.reports import BookingReport, ReportedSegment
    from rebooking.core import bulk
    from rebooking.core.money import Money
    from rebooking.door import updates
    from rebooking.models import Flight
    from tests.world import AIRLINE

    chance, cancelled = Random(1), list(Flight.objects.filter(status="cancelled").order_by("pk"))
    reports = [
        BookingReport(
            locator=f"S{at:06}",
            email=f"s{at}@example.com",
            currency="USD",
            payment_reference=f"pi_{at + 1}",
            passengers=[(name, LAST_NAME) for name in islice("ABCD", chance.choice([1, 1, 2, 4]))],
            segments=[ReportedSegment(chance.choice(cancelled), Money(212_50))],
        )
        for at in range(count)
    ]
    for batch in bulk.batches(reports):
        updates.apply_reports(batch, actor=AIRLINE)
    return (
        {"locator": report.locator, "cents": 212_50 * len(report.passengers)} for report in reports
    )


def _staff(reviewers: int, approvers: int) -> None:
    from django.contrib.auth.hashers import make_password

    from rebooking.accounts import roster
    from rebooking.core.models import Role, Staff

    for role, count in ((Role.REVIEWER, reviewers), (Role.APPROVER, approvers), (Role.LEAD, 1)):
        for at in range(count):
            roster.appoint_by_command(f"{role}{at}", role, password=None)
    Staff.objects.update(password=make_password(PASSWORD))


def main(bookings: str, reviewers: str, approvers: str, *policy: str) -> None:
    from django.core.management import call_command
    from django.db import connection, transaction

    from rebooking.core import chain

    with transaction.atomic():
        _flights(int(bookings))
        seeded = _bookings(int(bookings))
        _staff(int(reviewers), int(approvers))
    call_command("policy", *policy, stdout=sys.stderr)
    chain.seal()
    connection.cursor().execute("ANALYZE")
    for booking in seeded:
        print(json.dumps(booking))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "rebooking.config.settings"
    django.setup()
    main(*sys.argv[1:])
