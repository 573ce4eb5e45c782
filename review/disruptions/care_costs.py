"""Estimating the meals and hotels that a recovery plan's passengers will be owed."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rebooking import entitlements
from rebooking.core import bulk, policy
from rebooking.entitlements import Debt
from rebooking.models import Booking
from rebooking.recovery import offering
from review.disruptions import recoveries
from review.models import Recovery

_BATCH = 2_000


@policy.read_once()
def estimate(recovery: Recovery) -> dict[int, list[Debt]]:
    """Return, by booking id, the vouchers that would be owed if everyone took the plan's flights.

    There is one `Debt` for each kind of care and each `day` of the wait, less what has been
    claimed. Its `flight` is the first of the journey as it was booked. Those for whom the plan has
    no seats are taken to wait for one night. Care that staff must first decide on is left out.

    It takes a few queries for every 2,000 bookings, and seconds for a large storm.
    """
    moves = list(bulk.load(recovery.moves.all(), "id", "booking_id", "trip", "steps", "reason"))
    leaving = _departures(recoveries.planned(moves))
    found: dict[int, list[Debt]] = {}
    for ids in bulk.batches(sorted({move.booking_id for move in moves}), _BATCH):
        bookings = bulk.load_among(Booking.objects.all(), "pk", ids)
        found |= entitlements.expected_care(bookings, leaving)
    return {pk: debts for pk, debts in found.items() if debts}


def _departures(plans: Sequence[offering.Planned]) -> dict[int, datetime]:
    """Return, by the id of each segment that is planned for, when its first new flight leaves."""
    leaving: dict[int, datetime] = {}
    for plan in plans:
        if new := [step.departs for step in plan.steps if step.cabin]:
            departs = datetime.fromtimestamp(min(new), UTC)
            leaving |= dict.fromkeys(offering.segment_ids_in(plan.trip), departs)
    return leaving
