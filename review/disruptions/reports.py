"""The figures on a lead's pages: the storm board, and a recovery's progress and sample notices."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from django.db.models import Case, Count, F, Prefetch, Q, QuerySet, Sum, Value, When
from django.utils import timezone

from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core import database
from rebooking.core.policy_kinds import Setting
from rebooking.core.policy_travel import Transfers
from rebooking.models import Booking, Flight, Offer, Passenger, Segment, offers
from rebooking.models.flights import same_aircraft
from rebooking.models.recovery import Extra, Reason
from rebooking.offers.showing import DECLINED
from rebooking.recovery import offering, planning, stranded
from rebooking.recovery.offering import PlannedStep
from review.disruptions import recoveries, wording
from review.disruptions.recoveries import OfferExpiry
from review.disruptions.wording import notice
from review.models import Conversation, Move, Recovery

State = Segment.State

_SETTLED: dict[str, str] = {
    State.REPLACED: "rebooked",
    State.MOVED: "rebooked",
    State.FROZEN: "refund_waiting",
    State.GIVEN_UP: "refunded",
    State.REFUNDED_ELSEWHERE: "refunded",
}
"""The board's column for each state in which a passenger has given a segment up."""

Tally = Counter[str]
"""Passengers by column. Each of the `affected` is also in exactly one of `COLUMNS`."""

DAYS_BACK = (3, 7, 30, 90)
USUAL_DAYS_BACK = 7

_LONG_DELAY = timedelta(hours=3)
"""The lateness on arrival from which compensation can be owed, though the trip is not broken."""

_SAMPLES = {1: "A nonstop flight", 2: "A connection", 0: "No seats"}
_TRIED_FOR_A_SAMPLE = 20


# The storm board


class Column(NamedTuple):
    """One thing that can have become of a passenger, as the board names and explains it."""

    label: str
    meaning: str
    tone: str = ""
    needs_flights: bool = False


COLUMNS = {
    "silent": Column("Silent", "No choice made, and no open offer", "warn", True),
    "waiting": Column("Waiting for us", "In the inbox, or due a reply", "warn", True),
    "refused": Column("Refused", "Their change or refund was turned down", "warn", True),
    "declined": Column("Declined", "Said no to our offer", "", True),
    "offered": Column("Offered", "Have new flights to accept"),
    "confirming": Column("Confirming", "Accepted, but not yet booked"),
    "refund_waiting": Column("Refund waiting", "Asked for, and not yet decided"),
    "late": Column("Flying late", "Kept a flight that is 3 hours late or more"),
    "rebooked": Column("Rebooked", "On new flights", "good"),
    "refunded": Column("Refunded", "Paid, or being paid", "good"),
}
"""In the order in which they need a lead's attention."""

_ALWAYS_SHOWN = ("silent", "offered", "rebooked", "refunded")


@dataclass
class Board:
    """What has become of disrupted passengers. Each counts once, under the flight at fault."""

    everyone: Tally = field(default_factory=Counter)
    by_flight: dict[int, Tally] = field(default_factory=lambda: defaultdict(Counter))
    """A codeshare counts under its operator's flight."""
    lap_infants: Tally = field(default_factory=Counter)
    """Those of `everyone` who need no seat."""
    standings: dict[int, tuple[int, str]] = field(default_factory=dict)
    """For each passenger's id, their flight and the column that they count in."""

    @property
    def seats_needed(self) -> int:
        """The seats for those who have neither flights nor an offer."""
        stuck = (name for name, column in COLUMNS.items() if column.needs_flights)
        return sum(self.everyone[name] - self.lap_infants[name] for name in stuck)

    @property
    def columns(self) -> list[str]:
        """The names of the columns to show. The rarer ones are left out while they are empty."""
        return [name for name in COLUMNS if name in _ALWAYS_SHOWN or self.everyone[name]]


class Party(NamedTuple):
    """Those of a booking's passengers who count in one column under one flight."""

    booking: Booking
    standing: str
    passengers: list[Passenger]

    @property
    def column(self) -> Column:
        return COLUMNS[self.standing]


class _Heard(NamedTuple):
    """A reason why some of a booking's stranded passengers are not silent."""

    column: str
    passenger_ids: Sequence[int] = ()
    """Empty for all of them."""
    flight_id: int | None = None
    """The disrupted flight that it is about, if it could be left over from another."""

    def is_about(self, passenger_id: int, flight_id: int) -> bool:
        is_theirs = not self.passenger_ids or passenger_id in self.passenger_ids
        return is_theirs and self.flight_id in (None, flight_id)


class _Row(NamedTuple):
    """The fields that `trips` reads from a segment."""

    flight_id: int
    state: str
    promised_departure: datetime
    promised_arrival: datetime
    flown: bool
    denied_boarding: bool
    no_show: bool
    from_offer_id: int | None


def storm_board(only: Flight | None = None, *, days: int = USUAL_DAYS_BACK) -> Board:
    """Build the board from `days` ago on, for every booking or `only` for those with one flight.

    Groups with identical segments are in the same position, so they are judged only once.
    """
    now, board = timezone.now(), Board()
    bookings = stranded.troubled(now, timedelta(days=days)).values("booking")
    if only:
        aboard = Segment.objects.filter(same_aircraft([only]))
        bookings = bookings.filter(booking__in=aboard.values("booking"))
    segments = Segment.objects.filter(booking__in=bookings).exclude(state=State.REMOVED)
    with database.snapshot():
        transfers = Transfers.current()
        flights = Flight.objects.filter(pk__in=segments.values("flight")).in_bulk()
        rows = list(segments.order_by("pk").values_list("booking", "group", *_Row._fields))
        everyone = Passenger.objects.filter(booking__in=bookings).order_by()
        passengers = list(everyone.values_list("pk", "booking", "group", "type"))
        heard = _heard_from(bookings, now)

    trip_of = defaultdict(list)
    for booking_id, group, *columns, offer_id in rows:
        # Only whether it came from an offer matters, and not which.
        trip_of[booking_id, group].append((*columns, offer_id and 1))
    judge = cache(lambda trip: _standing([_Row(*row) for row in trip], flights, transfers))
    standing_of = {whose: judge(tuple(trip)) for whose, trip in trip_of.items()}
    for pk, booking_id, group, kind in passengers:
        if found := standing_of.get((booking_id, group)):
            flight_id, column = found
            if column == "silent" and booking_id in heard:
                theirs = (news.column for news in heard[booking_id] if news.is_about(pk, flight_id))
                column = next(theirs, column)
            board.standings[pk] = flights[flight_id].aircraft_id, column
            if kind == Passenger.Type.INFANT:
                board.lap_infants.update([column, "affected"])
    for (flight_id, column), count in Counter(board.standings.values()).items():
        for tally in (board.everyone, board.by_flight[flight_id]):
            tally.update({column: count, "affected": count})
    return board


def parties_of(flight: Flight, *, days: int = USUAL_DAYS_BACK) -> list[Party]:
    """Return the passengers who count under a flight, by booking, in the order of `COLUMNS`."""
    standings = storm_board(flight, days=days).standings
    columns = {pk: column for pk, (at, column) in standings.items() if at == flight.aircraft_id}
    together = defaultdict(list)
    theirs = Passenger.objects.filter(pk__in=columns).select_related("booking")
    for passenger in theirs.order_by("booking__locator", "pk"):
        together[passenger.booking, columns[passenger.pk]].append(passenger)
    parties = [Party(*key, passengers) for key, passengers in together.items()]
    return sorted(parties, key=lambda party: list(COLUMNS).index(party.standing))


def _heard_from(bookings: QuerySet[Segment, Any], now: datetime) -> dict[int, list[_Heard]]:
    """Return, by booking, what its passengers have done or wait for. The first that fits counts."""
    confirming = offers.pending_changes().filter(offer__kind=Offer.Kind.ITINERARY)
    shown = stranded.offered_flights(now).filter(state=Offer.State.SHOWN).order_by()
    unanswered = Conversation.objects.filter(booking__in=bookings, waiting_since__isnull=False)
    came_to_nothing = Offer.objects.filter(
        Q(withdrawn_because=DECLINED)
        | Q(state=Offer.State.UNCONFIRMED)
        | Q(refund_request__state=RefundRequest.State.REJECTED),
        booking__in=bookings,
    ).order_by("-pk")
    heard = defaultdict(list)
    for booking_id, ids in confirming.values_list("booking", "offer__passenger_ids"):
        heard[booking_id].append(_Heard("confirming", ids))
    for booking_id, ids in shown.values_list("booking", "passenger_ids"):
        heard[booking_id].append(_Heard("offered", ids))
    for booking_id in unanswered.values_list("booking", flat=True):
        heard[booking_id].append(_Heard("waiting"))
    for booking_id, ids, why, flight_id in came_to_nothing.values_list(
        "booking", "passenger_ids", "withdrawn_because", "segments__flight"
    ):
        if flight_id:  # Vouchers and compensation are no choice about the trip.
            column = "declined" if why == DECLINED else "refused"
            heard[booking_id].append(_Heard(column, ids, flight_id))
    return heard


def _standing(
    rows: list[_Row], flights: dict[int, Flight], transfers: Transfers
) -> tuple[int, str] | None:
    """Return the id of the flight that disrupted a trip, and its column. None if none did."""
    segments = [Segment(pk=at, **row._asdict()) for at, row in enumerate(rows, 1)]
    for segment in segments:
        segment.flight = flights[segment.flight_id]
    journey = trips.first_to_change(trips.journeys(segments, transfers))
    if journey and journey.is_broken:
        return (_disrupted_segments(journey.segments, transfers) or journey.segments)[
            0
        ].flight_id, "silent"
    by_departure = sorted(segments, key=lambda segment: segment.flight.departs)
    as_sold = [segment for segment in by_departure if not segment.from_offer_id]
    settled = [segment for segment in by_departure if segment.state in _SETTLED]
    missed = trips.missed_connections(as_sold, transfers)
    if hit := [segment for segment in settled if _was_hit(segment) or segment in missed]:
        return hit[0].flight_id, _outcome(hit[0], segments)
    kept = (segment for segment in by_departure if segment.state == State.ACTIVE)
    late = next((segment for segment in kept if segment.lateness >= _LONG_DELAY), None)
    return (late.flight_id, "late") if late else None


def _was_hit(segment: Segment) -> bool:
    return trips.was_disrupted(segment) or segment.lateness >= _LONG_DELAY


def _outcome(lost: Segment, segments: list[Segment]) -> str:
    """Return the column for a disrupted segment, by what became of it or of its replacement.

    What they did with another journey makes no difference.
    """
    if _SETTLED[lost.state] != "rebooked":
        return _SETTLED[lost.state]
    instead = (
        segment
        for segment in segments
        if segment.pk > lost.pk
        and (segment.from_offer_id or lost.state == State.MOVED)
        and _SETTLED.get(segment.state) != "rebooked"
    )
    nearest = min(instead, key=lambda s: abs(s.flight.departs - lost.flight.departs), default=lost)
    return _SETTLED.get(nearest.state, "rebooked")


def _disrupted_segments(segments: list[Segment], transfers: Transfers) -> list[Segment]:
    """Return the segments that are disrupted, or whose connection is missed."""
    missed = trips.missed_connections(segments, transfers)
    return [segment for segment in segments if trips.was_disrupted(segment) or segment in missed]


# One recovery


@dataclass(frozen=True)
class Cause:
    """One reason why a plan did not place passengers, and how many it applies to."""

    reason: Reason
    passengers: int

    @property
    def setting(self) -> Setting | None:
        """The setting that keeps free seats from them, if one does."""
        return planning.SETTING_BEHIND.get(self.reason)


@dataclass
class Counts:
    """A recovery's passengers, by the state of their move and by why they were not placed."""

    by_state: Counter[str] = field(default_factory=Counter)
    causes: list[Cause] = field(default_factory=list)
    asked: Counter[str] = field(default_factory=Counter)
    """By `Extra`, the parties that are asked it. Those that the launch skipped were not."""

    @property
    def without_flights(self) -> int:
        return sum(cause.passengers for cause in self.causes)

    @property
    def with_flights(self) -> int:
        return self.by_state.total() - self.without_flights

    @property
    def to_launch(self) -> int:
        return self.by_state.total() - self.by_state[Move.State.LEFT_ALONE]

    @property
    def done(self) -> int:
        return self.to_launch - self.by_state[Move.State.WAITING]


class FlightLoad(NamedTuple):
    """How many a plan puts on one flight."""

    flight: Flight
    passengers: int
    bookings: int


@dataclass(frozen=True)
class Sample:
    """An example of a notice that a launch would post."""

    kind: str
    booking: Booking
    text: str


def counts(recovery: Recovery) -> Counts:
    found, causes = Counts(), Counter[str]()
    groups = recovery.moves.order_by().values_list("state", "reason", "extra")
    for state, reason, extra, passengers, parties in groups.annotate(
        Sum("passengers"), Count("pk")
    ):
        found.asked[extra] += 0 if reason else parties
        found.by_state[state] += passengers
        causes[reason] += passengers
    found.causes = [Cause(reason, causes[reason]) for reason in Reason if causes[reason]]
    return found


def passed_over(recovery: Recovery, reason: Reason) -> QuerySet[Move]:
    """Return the moves with this reason. See `_with_trips`."""
    return _with_trips(recovery.moves.filter(reason=reason))


def flight_loads(recovery: Recovery) -> list[FlightLoad]:
    """Return each flight that the plan uses, soonest first, with how many it puts there."""
    passengers, bookings = Counter[int](), Counter[int]()
    for _, size, step in _planned_steps(recovery):
        passengers[step.flight_id] += len(step.passenger_ids) or size
        bookings[step.flight_id] += 1
    flights = Flight.objects.filter(pk__in=list(passengers)).order_by("estimated_departs", "pk")
    return [FlightLoad(flight, passengers[flight.pk], bookings[flight.pk]) for flight in flights]


def placed_on(recovery: Recovery, flight: Flight) -> QuerySet[Move]:
    """Return the moves that put someone on this flight. See `_with_trips`."""
    ids = {pk for pk, _, step in _planned_steps(recovery) if step.flight_id == flight.pk}
    return _with_trips(recovery.moves.filter(pk__in=ids))


def who_boards(move: Move, flight: Flight) -> list[Passenger]:
    """Return the booking's passengers or, if the move divides them, those on this flight."""
    steps = (PlannedStep(*step) for step in move.steps)
    ids = {pk for step in steps if step.flight_id == flight.pk for pk in step.passenger_ids}
    return [one for one in move.booking.passengers.all() if not ids or one.pk in ids]


def _planned_steps(recovery: Recovery) -> Iterator[tuple[int, int, PlannedStep]]:
    """Yield each planned flight, after its move's id and size. Skipped moves are left out."""
    placed = recovery.moves.filter(flights__gt=0, reason="").order_by()
    for pk, size, steps in placed.values_list("pk", "passengers", "steps"):
        yield from ((pk, size, PlannedStep(*step)) for step in steps)


def _with_trips(moves: QuerySet[Move]) -> QuerySet[Move]:
    """Load each move's passengers, and its booking's current segments as `present_trip`."""
    current = Segment.objects.filter(state__in=Segment.CURRENT).select_related("flight")
    trip = Prefetch("booking__segments", current.order_by("flight__departs"), "present_trip")
    return moves.select_related("booking").prefetch_related("booking__passengers", trip)


def answers(recovery: Recovery) -> Counter[str]:
    """Count passengers by the state of their offer, with `declined` apart from `withdrawn`."""
    overdue = {"offer__state": Offer.State.SHOWN, "offer__expires_at__lte": timezone.now()}
    answer = Case(
        When(offer__withdrawn_because=DECLINED, then=Value("declined")),
        When(**overdue, then=Value(Offer.State.EXPIRED.value)),
        default=F("offer__state"),
    )
    offered = recovery.moves.filter(state=Move.State.OFFERED).order_by().annotate(answer=answer)
    return Counter(dict(offered.values_list("answer").annotate(Sum("passengers"))))


@database.snapshot()
def samples(recovery: Recovery) -> list[Sample]:
    """Write one notice of each kind that the launch would post now, with the launch's own code."""
    waiting = recovery.moves.filter(state=Move.State.WAITING)
    planned = waiting.exclude(reason__in=(Reason.UNACCOMPANIED, *recoveries.OWED_THEIR_RIGHTS))
    groups = [planned.filter(flights=count, extra="") for count in _SAMPLES]
    groups += [planned.filter(extra=extra) for extra in Extra]
    groups.append(waiting.filter(reason=Reason.UNACCOMPANIED))
    tried = [move for group in groups for move in group[:_TRIED_FOR_A_SAMPLE]]
    standing, skipped = offering.recheck(recoveries.planned(tried))
    kinds = {
        (_kind_of(entry), entry.case.journey.trouble, entry.reason == Reason.AFTER_RETURN): entry
        for entry in standing
    }
    examples, ends = list(kinds.values()), OfferExpiry.current(recovery.offers_last).ends
    texts = wording.launch_notices(examples, ends, offering.care_for(examples))
    found = [
        Sample(kind, example.case.booking, texts[example.case.booking.pk])
        for (kind, *_), example in kinds.items()
    ]
    for child in recoveries.children_among(tried, skipped)[:1]:
        found.append(
            Sample("A child alone", child, wording.launch_notices_for_children([child])[child.pk])
        )
    for move in waiting.filter(reason__in=recoveries.OWED_THEIR_RIGHTS)[:1]:
        if (rights := entitlements.of_booking(move.booking)).breaks:
            text = notice(rights.breaks, rights, is_automatic=False)
            found.append(Sample(Reason(move.reason).label, move.booking, text))
    return found


def _kind_of(move: offering.ValidMove) -> str:
    extra = planning.extra_in(move.steps)
    return Extra(extra).label if extra else _SAMPLES[len(move.steps)]
