"""Fixtures for self-tests, which try a guarantee on the live database with a made-up passenger.

A self-test goes through the real doors, in a transaction that is always rolled back. So nobody else
sees the kill switch that it throws, and nothing that it does is kept.
"""

import secrets
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from rebooking.bookings.reports import BookingReport, FlightReport, ReportedSegment
from rebooking.core import database, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role, Staff
from rebooking.core.money import Money
from rebooking.core.policy import CONFIRM_CHANGES, FEED_STALE_AFTER
from rebooking.core.policy_kinds import store_values
from rebooking.door import updates
from rebooking.models import Booking, Flight

A_CENT = Money(1)

_SQLITE_MAX_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Fixture:
    """What a self-test is given: a made-up reviewer, and a way to throw the kill switch."""

    reviewer: Actor

    def throw_the_switch(self) -> None:
        policy.KILL_SWITCH.store(1)


SelfTest = Callable[[Fixture], bool]


@contextmanager
def with_fixture() -> Iterator[Fixture]:
    """Run a block with a `Fixture`, in a transaction that is always rolled back.

    Keep the block short, since its locks are held until it ends.
    """
    began = time.monotonic()
    with transaction.atomic():
        # Self-tests write settings, and must not deadlock with a real change.
        lock(Space.POLICY, 0)
        yield _build_fixture()
        transaction.set_rollback(True)
    if database.is_embedded() and not connection.in_atomic_block:
        # SQLite's writers poll rather than queue, so pause or the next self-test would starve them.
        time.sleep(min(time.monotonic() - began, _SQLITE_MAX_POLL_SECONDS))


def stranded_booking(fare: Money = A_CENT) -> Booking:
    """Create a booking on a cancelled flight."""
    departs = timezone.now() + timedelta(days=1)
    flight = FlightReport(
        carrier="-",  # No real carrier has this code.
        number=0,
        origin="JFK",
        destination="BOS",
        departs=departs,
        arrives=departs + timedelta(hours=1),
        status=Flight.Status.CANCELLED,
        seats_free=9,
    ).as_flight()
    flight.save()
    locator = f"Q{secrets.token_hex(5).upper()}"  # Longer than any real reference.
    report = BookingReport(
        locator=locator,
        email=f"drill-{locator.lower()}@example.invalid",
        currency=fare.currency,
        passengers=[("Made-up", "Probe")],
        segments=[ReportedSegment(flight, fare)],
    )
    return updates.apply_report(report, actor=DESK)[0]


def _build_fixture() -> Fixture:
    """Lift every emergency stop and limit, so that only what the self-test sets can stop it."""
    off = (*policy.EMERGENCY_STOPS, policy.REFUND_VETO_WINDOW, CONFIRM_CHANGES)
    times = (policy.HOLD_TIME, policy.UNSENT_HOLD_TIME, FEED_STALE_AFTER)
    limits = (*policy.GROUPS["Automatic money"], *times)
    values = dict.fromkeys(off, 0) | {limit: limit.read(limit.maximum) for limit in limits}
    store_values({setting.name: value for setting, value in values.items()})
    reviewer = Staff.objects.create(username=f"drill-{uuid.uuid4().hex}")
    reviewer.appointments.create(role=Role.REVIEWER)
    return Fixture(Actor.of(reviewer))
