"""The storm's night, minute by minute, and the day on which compensation is claimed.

The airline is the `storm` benchmark's, with its snowed-in hub moved to Toronto, since flights
within the United States owe no compensation. The cancellations are reported, and a plan is
launched, at six in the evening there. Passengers then arrive evenly for ten hours. A burst would
make larger groups, and so fewer hours.
"""

import heapq
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from math import ceil

from django.db.models import Max
from django.utils import timezone

from agent.models import Turn
from agent.runtime import loop
from benchmarks import _storm_case as case
from benchmarks import storm
from benchmarks._shift import scripts
from benchmarks._shift.passengers import Passenger
from benchmarks._shift.staff import Staff
from rebooking.bookings import flights
from rebooking.bookings.reports import FlightReport
from rebooking.config import periodic_jobs
from rebooking.core import policy
from rebooking.core.models import Event
from rebooking.models import Booking, Leg, Offer
from rebooking.models.rights import Recheck
from rebooking.ops.sandbox import clock
from review.queue import intake
from tests.world import AIRLINE, World

HUB = "YYZ"
LAUNCH = datetime.combine(case.FIRST_DAY, time(23), UTC)
LENGTH = timedelta(hours=10)
FINANCE_ROUND = timedelta(hours=1)
CLAIMS = LAUNCH + timedelta(days=case.DAYS)
"""By then every flight has landed."""
MINUTE = timedelta(minutes=1)
MOST_MINUTES_TO_REACT = 3
GIVE_UP_AFTER = timedelta(hours=2)
"""From the last arrival. Whoever has not finished by then is reported as unserved."""

_Visit = tuple[datetime, int, Iterator[None]]
"""When a passenger next looks at their page, their place in `passengers`, and what they will do."""


class Night:
    """A `share` of the whole storm, in which so many passengers write."""

    def __init__(self, desk: World, cause: str, writers: int, share: float, seed: int) -> None:
        self.desk, self.chance, self.length = desk, random.Random(seed), LENGTH * share
        clock.set_to(LAUNCH)
        caps = {
            cap.name: str(round(int(cap.default) * share))
            for cap in (policy.DAILY_CAP, policy.RELEASE_CAP)
        }
        desk.policy(undo_time=policy.UNDO_TIME.default, go_live_date=str(case.FIRST_DAY), **caps)
        self.day = _with_a_hub_abroad(case.made_up_day())
        storm.load(self.day, cause, booked=_whole_routes(self.day, share, self.chance))
        bookings = list(Booking.objects.order_by("pk"))
        dealt = scripts.deal(writers, len(bookings), self.chance)
        self.passengers = [Passenger(*pair) for pair in zip(bookings, dealt, strict=True)]
        self.staff = Staff(desk, {one.booking.pk: one for one in self.passengers})

    def play(self, round_length: timedelta) -> None:
        self.staff.launch()
        self._settle()
        self._receive([one.visit() for one in self.passengers], self.length, round_length)
        clock.set_to(CLAIMS)
        self._land()
        self.staff.enter_rates()
        self._settle()
        self._receive([one.claim() for one in self.passengers], timedelta(0), round_length)
        self.staff.look_again()

    def _receive(
        self, plans: list[Iterator[None]], length: timedelta, round_length: timedelta
    ) -> None:
        """Run the clock until each passenger has arrived and finished, and Finance has too."""
        now = began = timezone.now()
        visits: list[_Visit] = sorted(
            (began + length * self.chance.random(), at, plan) for at, plan in enumerate(plans)
        )
        while visits and now < began + length + GIVE_UP_AFTER:
            now += MINUTE
            while visits and visits[0][0] <= now:
                when, at, plan = heapq.heappop(visits)
                _advance_to(when)
                if self.passengers[at].is_waiting() or self._go_on(plan):
                    pause = MINUTE * self.chance.uniform(1, MOST_MINUTES_TO_REACT)
                    heapq.heappush(visits, (when + pause, at, plan))
            _advance_to(now)
            if not (now - began) % round_length:
                self._clear_queues()
            if not (now - began) % FINANCE_ROUND:
                self.staff.decide()
        for _, at, _ in visits:
            self.passengers[at].unserved = "never answered"
        _advance_to(timezone.now() + policy.REFUND_VETO_WINDOW.get())
        self._settle()
        self.staff.decide()
        self._settle()

    def _clear_queues(self) -> None:
        self._settle()
        self.staff.review()
        self.staff.answer_inbox()
        _advance_to(timezone.now() + policy.UNDO_TIME.get())
        self._settle()

    def _go_on(self, plan: Iterator[None]) -> bool:
        """Take a passenger's next steps, and return whether they now wait for an answer."""
        for _ in plan:
            self._draft()
            return True
        return False

    def _draft(self) -> None:
        """Have the assistant draft at once, as its worker would."""
        for turn_id in list(Turn.objects.exclude(wake_at=None).values_list("pk", flat=True)):
            loop.run(turn_id)
        intake.admit_overdue()

    def _settle(self) -> None:
        """Run the workers and periodic jobs until they have nothing more to do."""
        before = None
        while (last := Event.objects.aggregate(Max("id"))) != before or Recheck.objects.exists():
            before = last
            self.desk.settle()
        periodic_jobs.run_every_ten_seconds()

    def _land(self) -> None:
        """Report that the flights which passengers moved to have landed on time."""
        legs = Leg.objects.filter(offer__state=Offer.State.ACCEPTED)
        taken = set(legs.values_list("flight__number", "flight__departs"))
        reports = [
            replace(flight, status="landed", seats_free=None)
            for flight in case.schedule(self.day)
            if (flight.number, flight.departs) in taken
        ]
        flights.save_reports(reports, actor=AIRLINE)


def _advance_to(moment: datetime) -> None:
    clock.set_to(max(moment, timezone.now()))


def _with_a_hub_abroad(day: list[FlightReport]) -> list[FlightReport]:
    [(worst, _)] = Counter(one.origin for one in day if one.status == "cancelled").most_common(1)
    moved = {worst: HUB}
    return [
        replace(
            flight,
            origin=moved.get(flight.origin, flight.origin),
            destination=moved.get(flight.destination, flight.destination),
        )
        for flight in day
    ]


def _whole_routes(day: list[FlightReport], share: float, chance: random.Random) -> list[int]:
    """Return the numbers of a share of the cancelled flights.

    They are taken a route at a time, so that as many people want a route's seats as in the whole
    storm. Seats on connections are still less scarce.
    """
    cancelled = [flight for flight in day if flight.status == "cancelled"]
    place = {(flight.origin, flight.destination): chance.random() for flight in cancelled}
    cancelled.sort(key=lambda flight: place[flight.origin, flight.destination])
    return [flight.number for flight in cancelled[: ceil(len(cancelled) * share)]]
