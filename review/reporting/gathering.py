"""Reading all that a period selects: journeys, what was said, and money.

Everything belongs to exactly one day, so periods that do not overlap add up. A disrupted journey
belongs to the day of the flight at fault. So does all that was done for it, whenever that was.
Anything else belongs to the day on which it happened.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from approvals.models import Decision, JournalLine, Payout, RefundRequest
from rebooking.core import bulk
from rebooking.core.models import ActorKind, Event
from rebooking.core.money import Money
from rebooking.entitlements.unclaimed import Assessor, Unclaimed
from rebooking.models import Flight, Offer, Segment
from rebooking.models.rights import Breakage, Head
from review.models import Message
from review.reporting import journeys
from review.reporting.journeys import Batch, Journey
from review.reporting.period import Period

Role, Verdict = Message.Role, Decision.Verdict

BATCH = 1_000
"""Small enough that PostgreSQL never ends the transaction for being idle between queries."""

_TOLD, _EMAILED, _BOUNCED = "trip.passenger_told", "email.sent", "email.refused"
_ARRIVED = (
    *(_EMAILED, "email.opened", "text.delivered", "text.opened"),
    *("passenger.saw_news", "passenger.told_by_staff"),
)
_ANSWERED = ("offer.declined", "offer.accepted_by_token", "offer.accepted_through_staff")
_IN_TOUCH = Q(kind__in=("passenger.wrote", *_ANSWERED)) | Q(kind__startswith="passenger.asked_for_")
_KINDS = {
    Head.REFUND: Offer.Kind.REFUND,
    Head.COMPENSATION: Offer.Kind.COMPENSATION,
    Head.DOWNGRADE: Offer.Kind.COMPENSATION,
}
_AS_SOLD = Q(
    ~Q(flight__status__in=(Flight.Status.CANCELLED, Flight.Status.DIVERTED)),
    state=Segment.State.ACTIVE,
    denied_boarding=False,
    downgraded_from="",
    flight__diverted_to="",
    promised_departure=F("flight__estimated_departs"),
    promised_arrival=F("flight__estimated_arrives"),
)


class Contact(NamedTuple):
    """When a booking's passengers were first told of one disruption, and first reached."""

    told_at: datetime | None
    reached_at: datetime | None


@dataclass(slots=True)
class Request:
    """A request for money, with its times and its lines in the journal."""

    pk: int
    booking_id: int
    locator: str
    offer_id: int
    kind: str
    ground: str
    state: str
    currency: str
    amount_minor: int
    owed_minor: int
    requested_at: datetime
    due_at: datetime
    due_rule: str
    claimed_flight_id: int | None
    journey: Journey | None = None
    decided_at: datetime | None = None
    paid_at: datetime | None = None
    lines: list[tuple[date, str, int]] = field(default_factory=list)
    """The month, account and debit of each."""


_REQUESTS = RefundRequest.objects.values_list(
    *("pk", "booking", "booking__locator", "offer", "kind", "offer__ground", "state", "currency"),
    *("amount_minor", RefundRequest.OWED_MINOR, "requested_at", "due_at", "due_rule"),
    "offer__claim__flight",
)


class Selection:
    """What a period selects. Build it within `database.snapshot`, so that its parts agree."""

    def __init__(self, period: Period) -> None:
        self.period = period
        self.journeys: list[tuple[Journey, Contact]] = []
        self.requests: list[Request] = []
        self.reply_times: list[timedelta | None] = []
        self.unclaimed: list[tuple[Head, Money]] = []
        self.open_questions = 0
        """How many bookings are owed something that staff have yet to put a sum on."""
        self._journeys_of: dict[int, list[Journey]] = {}
        self._assessor = Assessor()
        flights: dict[int, Flight] = {}
        for ids in bulk.batches(sorted(_candidates(period)), BATCH):
            self._add(Batch(ids, flights))

    def includes(self, booking_id: int | None, at: datetime) -> bool:
        """Whether something that was done for a booking at this time belongs to the period."""
        return self._covers(_latest(self._journeys_of.get(booking_id or 0, ()), at), at)

    def _covers(self, journey: Journey | None, at: datetime) -> bool:
        return (journey.flight.date if journey else timezone.localdate(at)) in self.period

    def _add(self, batch: Batch) -> None:
        ids = list(batch.bookings)
        messages, contacts, requests = _messages(ids), _contacts(ids), _requests(ids)
        for pk, booking in batch.bookings.items():
            theirs = self._journeys_of[pk] = journeys.of_booking(booking, batch)
            selected = [journey for journey in theirs if journey.flight.date in self.period]
            self.journeys += [
                (journey, _contact(journey.began_at, messages[pk], contacts[pk]))
                for journey in selected
                if journey.passengers
            ]
            for request in requests[pk]:
                request.journey = _paid_for(request, theirs, batch)
                if self._covers(request.journey, request.requested_at):
                    self.requests.append(request)
            self.reply_times += [
                took for at, took in _replies(messages[pk]) if self.includes(pk, at)
            ]
            if selected:
                self._add_unclaimed(self._assessor.unclaimed(booking, batch), theirs, requests[pk])

    def _add_unclaimed(
        self, unclaimed: Unclaimed, theirs: list[Journey], requests: list[Request]
    ) -> None:
        """Add what the law owes and nobody has requested."""

        def is_selected(*flight_ids: int) -> bool:
            own = (one for one in theirs if not one.flight_ids.isdisjoint(flight_ids))
            return next(own, theirs[0]).flight.date in self.period

        owed = [(one.head, one.amount) for one in unclaimed.sums if is_selected(*one.flight_ids)]
        # The debt that a rejected request leaves is counted with that request.
        rejected = Counter[tuple[str, str]]()
        for request in requests:
            if request.state == RefundRequest.State.REJECTED:
                rejected[request.kind, request.currency] += request.owed_minor
        for head, amount in owed:
            key = _KINDS.get(head, Offer.Kind.VOUCHER), amount.currency
            counted = min(rejected[key], amount.minor)
            rejected[key] -= counted
            if amount.minor > counted:
                self.unclaimed.append((head, Money(amount.minor - counted, amount.currency)))
        self.open_questions += any(map(is_selected, unclaimed.questioned))


def _candidates(period: Period) -> set[int]:
    """Return the ids of the bookings that may have anything in the period."""
    on_those_days = Segment.objects.filter(flight__date__range=period.days)
    changed = Segment.objects.exclude(_AS_SOLD)
    if period != Period():
        changed = changed.filter(booking__in=on_those_days.values("booking"))
    dealt_with = Event.objects.filter(at__range=period.moments, booking_id__isnull=False)
    sources: list[QuerySet[Segment | Breakage | RefundRequest | Event]] = [
        changed,
        Breakage.objects.filter(flight__date__range=period.days),
        RefundRequest.objects.filter(requested_at__range=period.moments),
        dealt_with.exclude(kind__startswith="booking."),
    ]
    ids = (rows.order_by().values_list("booking_id", flat=True).distinct() for rows in sources)
    return set[int]().union(*ids)


def _latest(theirs: Iterable[Journey], at: datetime) -> Journey | None:
    """Return the journey that was disrupted last before `at`. Of several at once, the earliest."""
    return max(
        (journey for journey in theirs if journey.began_at <= at),
        key=lambda journey: (journey.is_affected, journey.began_at, at - journey.flight.departs),
        default=None,
    )


# What was said

_Said = tuple[datetime, str, str]
"""A message's time, role and kind. An announcement answers nobody, so it counts as a notice."""


def _messages(ids: list[int]) -> dict[int, list[_Said]]:
    rows = Message.objects.values_list(
        "conversation__booking", "at", "role", "kind", "is_announcement"
    )
    found = defaultdict(list)
    for pk, at, role, kind, to_all in bulk.among(rows, "conversation__booking", ids):
        found[pk].append((at, Role.NOTICE if to_all else role, kind))
    return found


def _contacts(ids: list[int]) -> dict[int, list[tuple[datetime, str]]]:
    """Return the events of telling and of reaching the passenger, less e-mails that bounced."""
    rows = Event.objects.filter(Q(kind__in=(_TOLD, *_ARRIVED, _BOUNCED)) | _IN_TOUCH).order_by("pk")
    found: dict[int, list[tuple[datetime, str]]] = defaultdict(list)
    columns = rows.values_list("booking_id", "at", "kind", "actor_kind")
    for pk, at, kind, actor_kind in bulk.among(columns, "booking_id", ids):
        theirs = found[pk or 0]
        if kind != _BOUNCED:
            theirs.append((at, kind))
        elif actor_kind != ActorKind.DESK:  # The desk's own is of an e-mail that never went.
            for sent in [event for event in theirs if event[1] == _EMAILED][-1:]:
                theirs.remove(sent)
    return found


def _contact(began_at: datetime, said: list[_Said], events: list[tuple[datetime, str]]) -> Contact:
    ours = [(at, kind) for at, role, kind in said if at >= began_at and role != Role.PASSENGER]
    since = [(at, kind) for at, kind in events if at >= began_at]
    # A launch logs no such event, and a notice that version 0.1.0 erased has no kind.
    told = [at for at, kind in ours if kind] + [at for at, kind in since if kind == _TOLD]
    reached = (
        at
        for at, kind in since
        if kind != _TOLD and (kind not in _ARRIVED or (ours and at >= ours[0][0]))
    )
    return Contact(min(told, default=None), min(reached, default=None))


def _replies(said: list[_Said]) -> list[tuple[datetime, timedelta | None]]:
    """Return when each wait for a reply began, and how long it was. Notices end no wait."""
    waits: list[tuple[datetime, timedelta | None]] = []
    since = None
    for at, role, _ in said:
        if role == Role.PASSENGER:
            since = since or at
        elif since and role != Role.NOTICE:
            waits.append((since, at - since))
            since = None
    return [*waits, (since, None)] if since else waits


# Money


def _requests(booking_ids: list[int]) -> dict[int, list[Request]]:
    by_id = {row[0]: Request(*row) for row in bulk.among(_REQUESTS, "booking", booking_ids)}
    lines = JournalLine.objects.values_list("request", "month", "account", "debit_minor")
    for pk, month, account, debit in bulk.among(lines, "request", by_id):
        by_id[pk].lines.append((month, account, debit))
    # An approval decides nothing until it clears a payout, since it may need a second.
    final = Decision.objects.exclude(verdict__in=(Verdict.APPROVED, Verdict.RECALLED))
    cleared = Payout.objects.exclude(state=Payout.State.RECALLED)
    for pk, at in (
        *bulk.among(final.values_list("request", "decided_at"), "request", by_id),
        *bulk.among(cleared.values_list("request", "cleared_at"), "request", by_id),
    ):
        by_id[pk].decided_at = min(at, by_id[pk].decided_at or at)
    paid = Payout.objects.filter(state=Payout.State.PAID).values_list("request", "settled_at")
    for pk, paid_at in bulk.among(paid, "request", by_id):
        by_id[pk].paid_at = paid_at
    found = defaultdict(list)
    for request in by_id.values():
        found[request.booking_id].append(request)
    return found


def _paid_for(request: Request, theirs: Sequence[Journey], batch: Batch) -> Journey | None:
    """Return the journey that a request is for: by its claim, by its flights, or else by time."""
    if request.ground in (Offer.Ground.FARE_RULES, Offer.Ground.WAIVER):
        return None
    for journey in sorted(theirs, key=lambda one: (not one.is_affected, one.flight.departs)):
        offers = (one.offer_id for pk in journey.segment_ids for one in batch.choices[pk])
        if request.claimed_flight_id in journey.flight_ids or request.offer_id in offers:
            return journey
    return _latest(theirs, request.requested_at)
