"""Finding each disrupted journey of some bookings, with its cause and how it ended.

The storm board asks who needs help now. This asks what happened, so it includes trips that are over
and keeps a journey under the flight that first disrupted it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import F, TextChoices

from approvals.models import RefundRequest
from rebooking.bookings import trips
from rebooking.core import bulk
from rebooking.entitlements import histories, refunds
from rebooking.entitlements.histories import History
from rebooking.entitlements.records import Records
from rebooking.models import Acceptance, Booking, Flight, Offer, Passenger, Segment
from rebooking.models.groups import Group, in_groups
from rebooking.models.rights import Breakage

State, RequestState = Segment.State, RefundRequest.State

LONG_DELAY = timedelta(hours=3)
"""Arriving this late can earn compensation, even where it does not break the trip."""
_NOTICEABLE = timedelta(minutes=15)


class Outcome(TextChoices):
    """How a disrupted journey stands."""

    REBOOKED = "rebooked", "Rebooked here"
    MOVED = "moved", "Rebooked by the airline"
    REFUNDED = "refunded", "Refunded here"
    REFUNDED_ELSEWHERE = "refunded_elsewhere", "Refunded by the airline"
    KEPT = "kept", "Kept their flights"
    CONFIRMING = "confirming", "New flights not yet confirmed"
    REFUND_WAITING = "refund_waiting", "Refund not yet decided"
    WRITTEN_OFF = "written_off", "Refund written off"
    NO_SHOW = "no_show", "Did not fly"
    REMOVED = "removed", "Flight taken off the booking"
    UNRESOLVED = "unresolved", "No new flight or refund"


REBOOKED = (Outcome.REBOOKED, Outcome.MOVED)
REFUNDED = (Outcome.REFUNDED, Outcome.REFUNDED_ELSEWHERE)
_TRAVELLING = (*REBOOKED, Outcome.KEPT)
_BY_REQUEST: dict[str, Outcome] = {
    **dict.fromkeys(RefundRequest.WAITING, Outcome.REFUND_WAITING),
    RequestState.WRITTEN_OFF: Outcome.WRITTEN_OFF,
}


@dataclass(slots=True)
class Journey:
    """One group's journey that did not go as it was sold."""

    booking_id: int
    passengers: list[int]
    lap_infants: list[int]
    flight: Flight
    """The flight at fault, under its operator's number."""
    cause: str
    began_at: datetime
    is_affected: bool
    """False for a short delay, or a disruption that ended. Those may still have cost something."""
    is_restored: bool
    """Whether it was disrupted, and is now as it was booked."""
    outcome: Outcome
    lateness: timedelta | None
    has_arrived: bool
    offered_at: datetime | None
    accepted_at: datetime | None
    segment_ids: set[int]
    flight_ids: set[int]


class Choice(NamedTuple):
    """An offer of flights or a refund that was shown in place of a segment."""

    offer_id: int
    ground: str
    state: str
    shown_at: datetime
    accepted_at: datetime | None
    channel: str | None
    request_state: str | None

    @property
    def is_for_them_to_choose(self) -> bool:
        """Whether it answers a disruption, and is not a refund that the law made automatic."""
        return self.ground == Offer.Ground.DISRUPTION and self.channel != Acceptance.Channel.LAW

    @property
    def is_a_refund(self) -> bool:
        """Whether it is a refund that was requested, and not rejected or withdrawn."""
        return self.request_state not in (None, *RefundRequest.UNCOUNTED)


class Batch(Records):
    """`Records` for thousands of bookings, which share one copy of each flight.

    `flights` holds those that earlier batches have loaded, by id.
    """

    def __init__(self, booking_ids: list[int], flights: dict[int, Flight]) -> None:
        super().__init__(bulk.load_among(Booking.objects.all(), "pk", booking_ids))
        self.flights = flights

    @cached_property
    def segments(self) -> dict[int, list[Segment]]:
        rows = list(bulk.load_among(Segment.objects.order_by("pk"), "booking", self.bookings))
        self._load_flights({segment.flight_id for segment in rows})
        offer_ids = {segment.from_offer_id for segment in rows if segment.from_offer_id}
        offers = {one.pk: one for one in bulk.load_among(Offer.objects.all(), "pk", offer_ids)}
        found = defaultdict(list)
        for segment in rows:
            segment.booking = self.bookings[segment.booking_id]
            segment.flight = self.flights[segment.flight_id]
            segment.from_offer = offers[segment.from_offer_id] if segment.from_offer_id else None
            found[segment.booking_id].append(segment)
        return found

    @cached_property
    def choices(self) -> dict[int, list[Choice]]:
        """By segment id, the offers that were shown in its place."""
        shown = Offer.objects.filter(shown_at__isnull=False).annotate(segment=F("segments"))
        rows = shown.values_list(
            *("segment", "pk", "ground", "state", "shown_at"),
            *("acceptance__at", "acceptance__channel", "refund_request__state"),
        )
        found = defaultdict(list)
        for segment_id, *fields in bulk.among(rows, "booking", self.bookings):
            found[segment_id].append(Choice(*fields))
        return found

    @cached_property
    def broken_at(self) -> dict[tuple[int, int], datetime]:
        """By booking and flight id, when the desk recorded that a disruption began."""
        rows = Breakage.objects.order_by("-began_at").values_list("booking", "flight", "began_at")
        return {(pk, flight): at for pk, flight, at in bulk.among(rows, "booking", self.bookings)}

    def _load_flights(self, ids: set[int]) -> None:
        if new := Flight.objects.in_bulk(ids - self.flights.keys()):
            self.flights.update(new)
            self._load_flights({flight.aircraft_id for flight in new.values()})


def of_booking(booking: Booking, batch: Batch) -> list[Journey]:
    """Return the booking's journeys that did not go as sold, for each of its groups."""
    # A group whose passengers have left the booking still has its costs.
    groups = in_groups(booking, batch.passengers[booking.pk], batch.segments[booking.pk])
    return [journey for group in groups for journey in _of_group(group, batch)]


def _of_group(group: Group, batch: Batch) -> Iterator[Journey]:
    has_removed = histories.has_removed_flights(group)
    trace = histories.with_removed_flights if has_removed else histories.of_group
    earlier = {one.original[0].pk: one for one in histories.before_changes_by_choice(group, batch)}
    every = [*earlier.values(), *trace(group, batch)]
    affected = [history for history in every if _is_affected(history, batch)]
    # A refund for a disruption shows that there was one, even if the flight has since recovered.
    # It also covers the way home, so it counts for only one journey.
    explained = {refund for history in affected for refund in _refunds(history, batch)}
    for history in sorted(every, key=lambda history: not _broken_at(history, batch)):
        owed = {one for one in _refunds(history, batch) if one.ground == Offer.Ground.DISRUPTION}
        if is_affected := history in affected or bool(owed - explained):
            explained |= owed
        if is_affected or _broken_at(history, batch) or _has_changed(history):
            yield _describe(history, batch, is_affected=is_affected)


def _is_affected(history: History, batch: Batch) -> bool:
    """Whether the journey is or was broken, or ends very late, while they still meant to fly it."""
    if history.replaced:
        return True
    if not _is_disrupted(history.original, batch):
        return False
    if not (given_up := _refunds(history, batch)) or _broken_at(history, batch):
        return True
    announced_at = histories.disrupting_segments(history.original)[0].flight.announced_at
    return not (
        announced_at and all(announced_at > (r.accepted_at or r.shown_at) for r in given_up)
    )


def _is_disrupted(legs: list[Segment], batch: Batch) -> bool:
    if any(map(trips.falls_short, legs)) or legs[-1].lateness >= LONG_DELAY:
        return True
    return trips.trouble_of(legs, batch.transfers) is not None


def _has_changed(history: History) -> bool:
    shifts = map(histories.schedule_shift, history.current)
    is_diverted = any(segment.flight.diverted_to for segment in history.current)
    return bool(history.lost or history.lowered) or is_diverted or max(shifts) >= _NOTICEABLE


def _choices(segments: Iterable[Segment], batch: Batch) -> list[Choice]:
    return [choice for segment in segments for choice in batch.choices[segment.pk]]


def _refunds(history: History, batch: Batch) -> list[Choice]:
    return [choice for choice in _choices(history.current, batch) if choice.is_a_refund]


def _broken_at(history: History, batch: Batch) -> datetime | None:
    keys = ((history.group.booking.pk, flight_id) for flight_id in history.flight_ids)
    return min((batch.broken_at[key] for key in keys if key in batch.broken_at), default=None)


def _describe(history: History, batch: Batch, *, is_affected: bool) -> Journey:
    booking_id, segments = history.group.booking.pk, history.since(history.original)
    recorded = [s for s in history.original if (booking_id, s.flight_id) in batch.broken_at]
    # If none has changed, this gives the first, so a flight that has recovered goes first.
    culprit = histories.disrupting_segments([*recorded, *history.original])[0]
    flight, outcome = batch.flights[culprit.flight.aircraft_id], _outcome(history, batch)
    choices, broken_at = _choices(segments, batch), _broken_at(history, batch)
    choices = [choice for choice in choices if choice.is_for_them_to_choose]
    offered_at = min((choice.shown_at for choice in choices), default=None)
    accepted = (choice.accepted_at for choice in choices)
    # A flight keeps only its latest announcement, which may have come after the first offer.
    began_at = min(filter(None, [broken_at or histories.notified_at(culprit), offered_at]))
    members = history.group.members
    return Journey(
        booking_id,
        passengers=[one.pk for one in members],
        lap_infants=[one.pk for one in members if one.type == Passenger.Type.INFANT],
        flight=flight,
        cause=batch.causes.get(culprit.flight_id) or flight.cause,
        began_at=began_at,
        is_affected=is_affected,
        is_restored=bool(broken_at) and not is_affected,
        outcome=outcome,
        lateness=history.lateness(history.original) if outcome in _TRAVELLING else None,
        has_arrived=history.current[-1].flown or history.current[-1].flight.has_landed,
        offered_at=offered_at,
        accepted_at=min(filter(None, accepted), default=None),
        segment_ids={segment.pk for segment in segments},
        flight_ids=history.flight_ids,
    )


def _outcome(history: History, batch: Batch) -> Outcome:
    current = history.current
    if given_up := _refunds(history, batch):
        return _BY_REQUEST.get(given_up[-1].request_state or "", Outcome.REFUNDED)
    if any(segment.state == State.REFUNDED_ELSEWHERE for segment in current):
        return Outcome.REFUNDED_ELSEWHERE
    is_confirming = any(one.state == Offer.State.CONFIRMING for one in _choices(current, batch))
    if is_confirming and (history.lost or not history.replaced):
        return Outcome.CONFIRMING
    if any(map(histories.was_dropped, current)):
        return Outcome.REMOVED
    if history.lost:
        return Outcome.MOVED if refunds.has_another_way(current, batch) else Outcome.UNRESOLVED
    if history.replaced:
        is_ours = any(segment.from_offer_id for segment in current)
        return Outcome.REBOOKED if is_ours else Outcome.MOVED
    return Outcome.NO_SHOW if history.stayed_away else Outcome.KEPT
