"""A made-up stranded passenger, for drills. Their transaction is always rolled back."""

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
from rebooking.core.models import PolicyValue, Role, Staff
from rebooking.core.money import Money
from rebooking.core.policy import CONFIRM_CHANGES, FEED_STALE_AFTER
from rebooking.door import updates
from rebooking.models import Booking, Flight

A_CENT = Money(1)

_SQLITE_MAX_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Fixture:
    """What a probe is given: a made-up reviewer, and the switch."""

    reviewer: Actor

    def throw_the_switch(self) -> None:
        policy.KILL_SWITCH.store(1)


SelfTest = Callable[[Fixture], bool]


@contextmanager
def with_fixture() -> Iterator[Fixture]:
    """A transaction that is always rolled back. Keep it short: its locks last until then."""
    began = time.monotonic()
    with transaction.atomic():
        lock(Space.POLICY, 0)  # Probes write settings, and must not deadlock with a real change.
        yield _build_fixture()
        transaction.set_rollback(True)
    if database.is_embedded() and not connection.in_atomic_block:
        # SQLite's writers poll rather than queue, so the next probe would get in ahead of them.
        time.sleep(min(time.monotonic() - began, _SQLITE_MAX_POLL_SECONDS))


def stranded_booking(fare: Money = A_CENT) -> Booking:
    departs = timezone.now() + timedelta(days=1)
    flight = FlightReport(
        carrier="-",  # No real carrier is.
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
    """Lift every brake and limit, so that only what the probe puts back could stop it."""
    off = (*policy.EMERGENCY_STOPS, policy.REFUND_VETO_WINDOW, CONFIRM_CHANGES)
    times = (policy.HOLD_TIME, policy.UNSENT_HOLD_TIME, FEED_STALE_AFTER)
    limits = (*policy.GROUPS["Automatic money"], *times)
    values = dict.fromkeys(off, 0) | {limit: limit.read(limit.maximum) for limit in limits}
    PolicyValue.objects.bulk_create(
        (PolicyValue(name=setting.name, value=value) for setting, value in values.items()),
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["value"],
    )
    reviewer = Staff.objects.create(username=f"drill-{uuid.uuid4().hex}")
    reviewer.appointments.create(role=Role.REVIEWER)
    return Fixture(Actor.of(reviewer))
