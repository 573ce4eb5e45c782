"""A recovery's background work: all of its planning, or one batch of its launch."""

import logging
import time
from datetime import timedelta
from functools import partial

from django.db import transaction

from rebooking.bookings.feed import FeedStale
from rebooking.core import bulk, database, events, jobs
from rebooking.core.actors import DESK
from rebooking.models import Booking
from rebooking.models.recovery import Reason, Stage
from rebooking.models.rights import Breakage
from rebooking.recovery import offering, planning
from rebooking.recovery.planning import Plan
from rebooking.recovery.stranded import LeftAlone
from review.disruptions import launching, recoveries
from review.models import Conversation
from review.models.storms import Move, Recovery

logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=1)
LEASE_FOR_A_STAGE = timedelta(minutes=15)
MOST_FAILURES = 3
BREATHER_SECONDS = 0.11
"""SQLite has one writer, and those who wait for it try again every tenth of a second."""

_UNLESS_RUNG = timedelta(seconds=2)
_WHILE_THE_FEED_IS_STALE = timedelta(seconds=10)


def work_on(recovery_id: int) -> None:
    recovery = jobs.lease(Recovery, recovery_id, length=LEASE)
    if recovery is None:
        return
    try:
        if recovery.state == Recovery.State.PLANNING:
            _save(recovery, planning.plan(tell=partial(_note_stage, recovery)))
        elif launching.launch_batch(recovery):
            if database.is_embedded():
                time.sleep(BREATHER_SECONDS)
            # The next batch goes to the back of the queue, behind whatever else has come up.
            jobs.postpone(recovery, _UNLESS_RUNG)
            jobs.ring(recoveries.TASK, recovery.pk)
    except FeedStale:
        jobs.postpone(recovery, _WHILE_THE_FEED_IS_STALE)
    except Exception as error:
        logger.exception("%s failed while %s.", recovery, recovery.state)
        _fail(recovery, error)


def ring_forgotten() -> None:
    jobs.ring_forgotten(Recovery, recoveries.TASK)


def _note_stage(recovery: Recovery, stage: Stage) -> None:
    jobs.renew(recovery, LEASE_FOR_A_STAGE, stage=stage)


def _save(recovery: Recovery, plan: Plan) -> None:
    _note_stage(recovery, Stage.SAVING)
    moves = _moves(recovery, plan)
    with transaction.atomic():
        recoveries.lock_recoveries()
        is_still_wanted = jobs.still_leased(recovery).update(
            state=Recovery.State.READY, comparison=plan.comparison.as_json(), wake_at=None
        )
        if is_still_wanted:
            bulk.insert(moves)
            result = plan.comparison.plan
            figures = {"passengers": result.passengers, "placed": result.placed}
            events.record("recovery.planned", recovery, actor=DESK, **figures)


def _moves(recovery: Recovery, plan: Plan) -> list[Move]:
    """In the order of the launch, which puts children who are alone before staff first of all."""

    def move(booking: Booking, size: int, *, is_news: bool = True, **fields: object) -> Move:
        fields["state"] = Move.State.WAITING if is_news else Move.State.LEFT_ALONE
        return bulk.new(
            Move, recovery_id=recovery.pk, booking_id=booking.pk, passengers=size, **fields
        )

    with_staff = Conversation.objects.filter(state=Conversation.State.WITH_STAFF)
    in_hand = set(with_staff.values_list("booking", flat=True))
    heard = Breakage.objects.filter(stands=True, told_at__isnull=False)
    know_their_rights = set(heard.values_list("booking", flat=True))

    def is_news(party: LeftAlone) -> bool:
        if party.reason == Reason.UNACCOMPANIED:
            return party.booking.pk not in in_hand
        is_owed = party.reason in launching.OWED_THEIR_RIGHTS
        return is_owed and party.booking.pk not in know_their_rights

    moves = [
        move(
            each.booking,
            each.size,
            is_news=is_news(each),
            reason=each.reason,
        )
        for each in plan.left_alone
    ]
    for case, steps, _ in plan.moves:
        trip, planned = offering.trip_of(case), [offering.PlannedStep.of(step) for step in steps]
        moves.append(move(case.booking, case.size, trip=trip, steps=planned, flights=len(steps)))
    told = set(Move.objects.filter(state=Move.State.TOLD).values_list("booking", "trip"))
    for case, why in plan.unplaced:
        trip = offering.trip_of(case)
        is_new = (case.booking.pk, trip) not in told
        moves.append(move(case.booking, case.size, is_news=is_new, trip=trip, reason=why))
    return moves


@transaction.atomic
def _fail(recovery: Recovery, error: Exception) -> None:
    recoveries.lock_recoveries()
    failures = recovery.failures + 1
    if not jobs.still_leased(recovery).update(failures=failures):
        return
    if failures < MOST_FAILURES:
        jobs.postpone(recovery, _UNLESS_RUNG * failures)
    else:
        why = f"It failed {failures} times with {type(error).__name__}. The server's log has more."
        recoveries.halt(recovery, why, actor=DESK)
