"""Recoveries: plan new flights for everyone who is stranded, then launch the plan as offers.

A lead calls `ask_for_plan`, `launch` and `stop`. The task `review.recover` runs `work_on`, which
makes the plan or launches one batch. The planner itself is in `rebooking.recovery`.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import partial
from time import sleep
from typing import Self

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from rebooking.bookings import feed
from rebooking.bookings.feed import FeedStale
from rebooking.core import bulk, database, events, jobs, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.models.jobs import soon
from rebooking.core.policy import LAUNCH_OFFER_TIME
from rebooking.core.times import spoken_duration
from rebooking.entitlements import Debt
from rebooking.models import Booking, Offer
from rebooking.models.recovery import Reason, Stage
from rebooking.models.rights import Breakage
from rebooking.offers import holds
from rebooking.recovery import offering, planning
from rebooking.recovery.offering import Planned, PlannedStep, ValidMove
from rebooking.recovery.planning import Plan
from rebooking.recovery.stranded import Skipped
from review.conversations import handover, notices
from review.disruptions import breakages, briefings, costs, wording
from review.models import Conversation, Handover, Message, Move, Recovery

State = Recovery.State

TASK = "review.recover"
MIN_OFFER_TIME, MAX_OFFER_TIME = timedelta(minutes=1), timedelta(hours=48)

NIGHT_BEGINS, MORNING = time(21), time(10)

logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=1)
LEASE_FOR_A_STAGE = timedelta(minutes=15)
"""The lease is renewed for this long at each stage of planning."""
MAX_FAILURES = 3
SQLITE_PAUSE_SECONDS = 0.11
"""The pause between batches on SQLite, whose waiting writers retry every tenth of a second."""

_REQUEUE_AFTER = timedelta(seconds=2)
"""How long until the periodic job enqueues the next batch, if its own message is lost."""
_RETRY_WHILE_FEED_IS_STALE = timedelta(seconds=10)

BATCH = 250
"""With two flights for each booking, this is the most that can be locked individually."""

OWED_THEIR_RIGHTS = (Reason.OWN_FLIGHTS, Reason.CHARGED_BACK, Reason.KEPT_TOGETHER)
"""Parties that a plan has no flights for, and that the launch must still tell their rights."""

_MessageOffer = Message.offers.through


# What a lead can do


@transaction.atomic
def ask_for_plan(*, actor: Actor) -> Recovery:
    """Start planning a new recovery, and drop any earlier plan that was never launched."""
    lead = actor.require(Role.LEAD)
    lock_recoveries()
    if busy := Recovery.objects.filter(state__in=Recovery.AT_WORK).first():
        raise Stale(f"{busy} is still {busy.state}. Wait for it, or stop it.")
    for unused in Recovery.objects.filter(state=State.READY):
        halt(unused, "A newer plan took its place.", actor=actor)
    recovery = Recovery.objects.create(asked_by=lead)
    events.record("recovery.asked_for", recovery, actor=actor)
    jobs.enqueue(TASK, recovery.pk)
    return recovery


@transaction.atomic
def launch(recovery: Recovery, *, offers_last: timedelta | None = None, actor: Actor) -> None:
    """Start making the plan's offers, or resume a launch that was stopped."""
    lead = actor.require(Role.LEAD)
    if offers_last is not None and not MIN_OFFER_TIME <= offers_last <= MAX_OFFER_TIME:
        least, most = spoken_duration(MIN_OFFER_TIME), spoken_duration(MAX_OFFER_TIME)
        raise Invalid(f"Offers can last between {least} and {most}.")
    lock_recoveries()
    recovery.refresh_from_db()
    if not recovery.can_be_launched:
        is_old = recovery.state == State.STOPPED
        why = "has been replaced by a newer one" if is_old else f"is {recovery.state}"
        raise Stale(f"{recovery} {why}, so nothing changed.")
    if policy.kill_switch_is_on():
        raise Refusal("The kill switch is on, so nothing can be launched.")
    feed.check_fresh()
    waiting = recovery.moves.filter(state=Move.State.WAITING).count()
    if not waiting:
        raise Refusal("This plan has nothing for anyone, so there is nothing to launch.")
    recovery.state, recovery.why_stopped, recovery.failures = State.LAUNCHING, "", 0
    recovery.launched_by, recovery.launched_at = lead, timezone.now()
    recovery.offers_last, recovery.wake_at, recovery.leased_until = offers_last, soon(), None
    recovery.save()
    seconds = offers_last and int(offers_last.total_seconds())
    events.record("recovery.launched", recovery, actor=actor, bookings=waiting, seconds=seconds)
    raise_alert(Topic.STORM, f"{lead} launched {recovery} for {waiting:,} bookings.")
    jobs.enqueue(TASK, recovery.pk)


@transaction.atomic
def stop(recovery: Recovery, *, actor: Actor) -> None:
    """Stop planning or launching. Once this returns no more offers are made. Those made stand."""
    lead = actor.require(Role.LEAD)
    lock_recoveries()
    recovery.refresh_from_db()
    if not recovery.is_at_work:
        raise Stale(f"{recovery} is {recovery.state}, so there is nothing to stop.")
    halt(recovery, f"{lead} stopped it.", actor=actor)


def halt(recovery: Recovery, why: str, *, actor: Actor) -> None:
    """Stop a launch, which can be resumed, or drop a plan.

    The caller holds the recoveries' lock.
    """
    state = State.STOPPED if recovery.state == State.LAUNCHING else State.DROPPED
    Recovery.objects.filter(pk=recovery.pk).update(
        state=state, why_stopped=why, wake_at=None, leases=F("leases") + 1
    )
    events.record(f"recovery.{state}", recovery, actor=actor)
    if state == State.DROPPED:
        recovery.moves.all().delete()
    if recovery.state == State.LAUNCHING or actor.staff is None:
        raise_alert(Topic.STORM, f"{recovery} has stopped {recovery.state}. {why}")


def lock_recoveries() -> None:
    """Take the one lock for all recoveries, since only one runs at a time.

    It precedes bookings'.
    """
    lock(Space.NAME, "recoveries")


# The background job, and planning


def work_on(recovery_id: int) -> None:
    """Do a recovery's next piece of work: all of its planning, or one batch of its launch."""
    recovery = jobs.lease(Recovery, recovery_id, length=LEASE)
    if recovery is None:
        return
    try:
        if recovery.state == Recovery.State.PLANNING:
            _save_plan(recovery, planning.plan(tell=partial(_record_stage, recovery)))
        elif launch_batch(recovery):
            if database.is_embedded():
                sleep(SQLITE_PAUSE_SECONDS)
            # The next batch goes to the back of the queue, behind whatever else has come up.
            jobs.postpone(recovery, _REQUEUE_AFTER)
            jobs.enqueue(TASK, recovery.pk)
    except FeedStale:
        jobs.postpone(recovery, _RETRY_WHILE_FEED_IS_STALE)
    except Exception as error:
        logger.exception("%s failed while %s.", recovery, recovery.state)
        _record_failure(recovery, error)


def requeue_overdue() -> None:
    """Enqueue any recovery whose message was lost or whose worker died."""
    jobs.requeue_overdue(Recovery, TASK)


def _record_stage(recovery: Recovery, stage: Stage) -> None:
    jobs.renew(recovery, LEASE_FOR_A_STAGE, stage=stage)


def _save_plan(recovery: Recovery, plan: Plan) -> None:
    """Store a finished plan, unless the recovery was stopped meanwhile."""
    _record_stage(recovery, Stage.SAVING)
    moves, cost = _build_moves(recovery, plan), costs.estimate(plan)
    with transaction.atomic():
        lock_recoveries()
        is_still_wanted = jobs.still_leased(recovery).update(
            state=Recovery.State.READY,
            comparison=plan.comparison.as_json(),
            cost=cost,
            wake_at=None,
        )
        if is_still_wanted:
            bulk.insert(moves)
            result = plan.comparison.plan
            figures = {"passengers": result.passengers, "placed": result.placed}
            events.record("recovery.planned", recovery, actor=DESK, **figures)


def _build_moves(recovery: Recovery, plan: Plan) -> list[Move]:
    """Turn a plan into `Move` rows, in launch order. Unaccompanied children reach staff first."""

    def move(booking: Booking, size: int, *, is_news: bool = True, **fields: object) -> Move:
        fields["state"] = Move.State.WAITING if is_news else Move.State.LEFT_ALONE
        return bulk.new(
            Move, recovery_id=recovery.pk, booking_id=booking.pk, passengers=size, **fields
        )

    with_staff = Conversation.objects.filter(state=Conversation.State.WITH_STAFF)
    in_hand = set(with_staff.values_list("booking", flat=True))
    heard = Breakage.objects.filter(stands=True, told_at__isnull=False)
    know_their_rights = set(heard.values_list("booking", flat=True))

    def is_news(party: Skipped) -> bool:
        if party.reason == Reason.UNACCOMPANIED:
            return party.booking.pk not in in_hand
        is_owed = party.reason in OWED_THEIR_RIGHTS
        return is_owed and party.booking.pk not in know_their_rights

    moves = [
        move(
            party.booking,
            party.size,
            is_news=is_news(party),
            reason=party.reason,
        )
        for party in plan.left_alone
    ]
    for case, steps, _ in plan.moves:
        stored = [PlannedStep.of(step).stored() for step in steps]
        route = {"steps": stored, "flights": len(steps), "extra": planning.extra_in(steps)}
        moves.append(
            move(case.booking, case.size, is_news=True, trip=offering.trip_of(case), **route)
        )
    told = set(Move.objects.filter(state=Move.State.TOLD).values_list("booking", "trip"))
    for case, why in plan.unplaced:
        trip = offering.trip_of(case)
        is_new = (case.booking.pk, trip) not in told
        moves.append(move(case.booking, case.size, is_news=is_new, trip=trip, reason=why))
    return moves


@transaction.atomic
def _record_failure(recovery: Recovery, error: Exception) -> None:
    """Count a failure and retry later, or halt the recovery after `MAX_FAILURES`."""
    lock_recoveries()
    failures = recovery.failures + 1
    if not jobs.still_leased(recovery).update(failures=failures):
        return
    if failures < MAX_FAILURES:
        jobs.postpone(recovery, _REQUEUE_AFTER * failures)
    else:
        why = f"It failed {failures} times with {type(error).__name__}. The server's log has more."
        halt(recovery, why, actor=DESK)


# Launching


@dataclass(frozen=True)
class OfferExpiry:
    """When a launch's offers expire.

    Unless the lead chose a length, they last through the night.
    """

    now: datetime
    length: timedelta
    lasts_the_night: bool

    @classmethod
    def current(cls, chosen: timedelta | None) -> Self:
        return cls(timezone.now(), chosen or LAUNCH_OFFER_TIME.get(), lasts_the_night=not chosen)

    def ends(self, zone: tzinfo) -> datetime:
        """Return the expiry in a passenger's time zone, before allowing for check-in closing."""
        ends, local = self.now + self.length, self.now.astimezone(zone)
        if not self.lasts_the_night:
            return ends
        day = local.date() + timedelta(days=local.time() >= NIGHT_BEGINS)
        return max(ends, datetime.combine(day, MORNING, zone).astimezone(UTC))


@transaction.atomic
def launch_batch(recovery: Recovery) -> bool:
    """Launch the next batch of a leased recovery, and return whether there is more to do.

    One transaction rechecks the moves, makes their offers, posts their notices and marks them done.
    So a restart offers nothing twice, and an outdated plan cannot oversell.
    """
    lock_recoveries()
    if not (recovery.launched_by and jobs.still_leased(recovery).update(failures=0)):
        return False
    waiting = recovery.moves.filter(state=Move.State.WAITING)
    moves = list(bulk.load(waiting[:BATCH]))
    lock(Space.BOOKING, *(move.booking_id for move in moves))
    if policy.kill_switch_is_on():
        halt(recovery, "The kill switch was thrown.", actor=DESK)
        return False
    _launch_moves(moves, OfferExpiry.current(recovery.offers_last), Actor.of(recovery.launched_by))
    if waiting.exists():
        return True
    _finish(recovery)
    return False


def planned(moves: Sequence[Move]) -> list[Planned]:
    """Convert stored moves to the form that `rebooking.recovery.offering` takes."""
    return [
        Planned(
            move.pk,
            move.booking_id,
            move.trip,
            [PlannedStep(*step) for step in move.steps],
            move.reason,
        )
        for move in moves
    ]


def children_among(moves: Sequence[Move], skipped: dict[int, Reason]) -> list[Booking]:
    """Return the skipped bookings that are for a child travelling alone."""
    alone = [move.booking_id for move in moves if skipped.get(move.pk) == Reason.UNACCOMPANIED]
    return list(Booking.objects.filter(pk__in=alone))


def _launch_moves(moves: list[Move], expiry: OfferExpiry, actor: Actor) -> None:
    """Recheck a batch of moves, offer what still stands, tell everyone, and record each result."""
    plans = planned(moves)
    holds.lock_flights(offering.flights_in(plans))
    standing, skipped = offering.recheck(plans)
    placed = [entry for entry in standing if entry.steps]
    made = offering.offer(placed, expiry.ends, actor=actor)
    offers = {entry.key: offer for entry, offer in zip(placed, made, strict=True)}
    care = offering.care_for(standing)
    _post_notices(standing, expiry, care, [*made, *offering.offer_care(care, actor=actor)])
    if children := children_among(moves, skipped):
        _hand_children_to_staff(children)
    passed_over = {
        move.booking_id
        for move in moves
        if skipped.get(move.pk) not in (None, Reason.UNACCOMPANIED)
    }
    told = breakages.recheck(sorted(passed_over), is_launch=True) if passed_over else set()
    for move in moves:
        if move.reason in OWED_THEIR_RIGHTS:
            move.state = Move.State.TOLD if move.booking_id in told else Move.State.LEFT_ALONE
        elif skipped.get(move.pk) == Reason.UNACCOMPANIED:
            move.state, move.reason = Move.State.WITH_STAFF, Reason.UNACCOMPANIED
        elif move.pk in skipped:
            move.state, move.reason = Move.State.SKIPPED, skipped[move.pk]
        elif move.pk in offers:
            move.state, move.offer_id = Move.State.OFFERED, offers[move.pk].pk
        else:
            move.state = Move.State.TOLD
    bulk.update(moves, ["state", "reason", "offer"])


def _post_notices(
    standing: list[ValidMove], expiry: OfferExpiry, care: dict[int, list[Debt]], offers: list[Offer]
) -> None:
    """Post each booking's notice, with any offers attached."""
    texts, bookings = (
        wording.launch_notices(standing, expiry.ends, care),
        [move.case.booking for move in standing],
    )
    briefings.note_launch(move.case.journey for move in standing)
    posted = notices.post_to_all(
        {booking: texts[booking.pk] for booking in bookings}, about=_launched(texts)
    )
    messages = {message.booking_id: message.pk for message in posted}
    bulk.insert(
        bulk.new(_MessageOffer, message_id=messages[offer.booking_id], offer_id=offer.pk)
        for offer in offers
        if offer.booking_id in messages
    )


def _launched(texts: dict[int, str]) -> dict[int, list[tuple[str, int]]]:
    return {pk: [(Message.About.LAUNCH, pk)] for pk in texts}


def _hand_children_to_staff(children: list[Booking]) -> None:
    texts = wording.launch_notices_for_children(children)
    for notice in notices.post_to_all(
        {child: texts[child.pk] for child in children}, about=_launched(texts)
    ):
        handover.hand_over(notice.conversation, Handover.Reason.SPECIAL_CARE, actor=DESK)


def _finish(recovery: Recovery) -> None:
    jobs.still_leased(recovery).update(state=Recovery.State.LAUNCHED, wake_at=None)
    counts = dict(recovery.moves.order_by().values_list("state").annotate(Sum("passengers")))
    offered, told, skipped = (counts.get(state, 0) for state in ("offered", "told", "skipped"))
    events.record(
        "recovery.finished", recovery, actor=DESK, offered=offered, told=told, skipped=skipped
    )
    raise_alert(
        Topic.STORM,
        f"{recovery} is launched. Passengers offered flights: {offered:,}. "
        f"Told their rights, with no offer: {told:,}. Skipped: {skipped:,}. "
        f"Children alone, now in the inbox: {counts.get(Move.State.WITH_STAFF, 0):,}.",
    )
