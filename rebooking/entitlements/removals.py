"""Journeys with flights that the airline has taken off the booking.

A report that leaves a flight out does not say why. The passenger may have flown it, changed it or
been refunded. If it was disrupted by then, its rights last, and staff say what is left of them.
"""

from collections import defaultdict
from datetime import timedelta

from rebooking.bookings import trips
from rebooking.core.policy_travel import Transfers
from rebooking.entitlements import histories
from rebooking.entitlements.histories import History
from rebooking.entitlements.records import Records
from rebooking.models import Booking, Segment

_SAME_NEWS = timedelta(hours=1)
"""Reports this close together describe one event, in whichever order they come."""

_DISRUPTED_FROM = timedelta(hours=1)


def has_any(booking: Booking, records: Records) -> bool:
    return any(segment.state == Segment.State.REMOVED for segment in records.segments[booking.pk])


def histories_of(booking: Booking, records: Records) -> list[History]:
    """Like `histories.of`, with the removed flights that still bear on what is owed."""
    segments = records.segments[booking.pk]
    superseded = {old for segment in segments for old in records.replaced[segment.pk]}
    removed = [s for s in segments if s.state == Segment.State.REMOVED and s not in superseded]
    standing = histories.standing(segments)
    disrupted = [segment for segment in removed if _was_disrupted(segment, records)]
    restored, swaps = [], {}
    for stretch in trips.in_journeys(histories.in_order(removed), records.transfers):
        is_disrupted = any(segment in disrupted for segment in stretch)
        new = [each for each in swapped_for(stretch, records) if not records.replaced[each.pk]]
        if new and is_disrupted:
            swaps.update({segment.pk: stretch for segment in new if not segment.from_offer_id})
        elif not new and any(_went_with(stretch[0], other) for other in disrupted):
            restored += stretch
        else:
            restored += filter(histories.was_removed_after_leaving, stretch)
    replaced = records.replaced
    if swaps:
        replaced = defaultdict(list, {each.pk: replaced[each.pk] for each in segments} | swaps)
    return histories.ending_in(histories.in_order([*standing, *restored]), replaced, records)


def swapped_for(stretch: list[Segment], records: Records) -> list[Segment]:
    """The flights that the airline seems to have booked in place of these removed ones."""
    if all(segment.flown for segment in stretch):
        return []
    standing = histories.standing(records.segments[stretch[0].booking_id])
    newest = max(segment.pk for segment in stretch)
    return [each for each in same_way(stretch, standing, records.transfers) if each.pk > newest]


def same_way(stretch: list[Segment], others: list[Segment], transfers: Transfers) -> list[Segment]:
    """The journey just after or just before the stretch, if it has the same start or end."""
    origins = transfers.around(stretch[0].flight.origin)
    destinations = transfers.around(stretch[-1].flight.destination)
    journeys, departs = trips.in_journeys(others, transfers), stretch[0].promised_departure
    earlier = [journey for journey in journeys if journey[0].promised_departure < departs]
    for journey in (*journeys[len(earlier) :][:1], *earlier[-1:]):
        if journey[0].flight.origin in origins or journey[-1].flight.destination in destinations:
            return journey
    return []


def _was_disrupted(segment: Segment, records: Records) -> bool:
    """By the time of its removal. What befalls a flight after that is nothing to the passenger."""
    if records.replaced[segment.pk] or segment.denied_boarding:
        return True
    flight, removed_at = segment.flight, segment.removed_at
    if not (flight.is_cancelled or histories.off_time(segment) >= _DISRUPTED_FROM):
        return False
    if not (flight.announced_at and removed_at) or histories.was_removed_after_leaving(segment):
        return True
    return flight.announced_at <= removed_at + _SAME_NEWS


def _went_with(segment: Segment, other: Segment) -> bool:
    if not (segment.removed_at and other.removed_at):
        return segment == other
    return abs(segment.removed_at - other.removed_at) <= _SAME_NEWS
