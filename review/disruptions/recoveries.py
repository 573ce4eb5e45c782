"""What a lead can do with a recovery: ask for a plan, launch it, and stop it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from rebooking.bookings import feed
from rebooking.core import events, jobs, kill_switch
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.durations import spoken_duration
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.models.jobs import soon
from review.models.storms import Move, Recovery

State = Recovery.State

TASK = "review.recover"
SHORTEST_OFFER, LONGEST_OFFER = timedelta(minutes=1), timedelta(hours=48)


def lock_recoveries() -> None:
    """One lock covers them all, since one at a time is at work. It comes before any booking's."""
    lock(Space.NAME, "recoveries")


@transaction.atomic
def ask_for_plan(*, actor: Actor) -> Recovery:
    lead = actor.require(Role.LEAD)
    lock_recoveries()
    if busy := Recovery.objects.filter(state__in=Recovery.AT_WORK).first():
        raise Stale(f"{busy} is still {busy.state}. Wait for it, or stop it.")
    for unused in Recovery.objects.filter(state=State.READY):
        halt(unused, "A newer plan took its place.", actor=actor)
    recovery = Recovery.objects.create(asked_by=lead)
    events.record("recovery.asked_for", recovery, actor=actor)
    jobs.ring(TASK, recovery.pk)
    return recovery


@transaction.atomic
def launch(recovery: Recovery, *, offers_last: timedelta | None = None, actor: Actor) -> None:
    """Start making the plan's offers, or go on from where a launch stopped."""
    lead = actor.require(Role.LEAD)
    if offers_last is not None and not SHORTEST_OFFER <= offers_last <= LONGEST_OFFER:
        least, most = spoken_duration(SHORTEST_OFFER), spoken_duration(LONGEST_OFFER)
        raise Invalid(f"Offers can last between {least} and {most}.")
    lock_recoveries()
    recovery.refresh_from_db()
    if not recovery.can_be_launched:
        is_old = recovery.state == State.STOPPED
        why = "has been replaced by a newer one" if is_old else f"is {recovery.state}"
        raise Stale(f"{recovery} {why}, so nothing changed.")
    if kill_switch.is_thrown():
        raise Refusal("The kill switch is on, so nothing can be launched.")
    feed.check()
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
    jobs.ring(TASK, recovery.pk)


@transaction.atomic
def stop(recovery: Recovery, *, actor: Actor) -> None:
    """Once this returns, no more offers are made. Those already made stand."""
    lead = actor.require(Role.LEAD)
    lock_recoveries()
    recovery.refresh_from_db()
    if not recovery.is_at_work:
        raise Stale(f"{recovery} is {recovery.state}, so there is nothing to stop.")
    halt(recovery, f"{lead} stopped it.", actor=actor)


def halt(recovery: Recovery, why: str, *, actor: Actor) -> None:
    """A launch can go on later; a plan is dropped. The caller holds the lock."""
    state = State.STOPPED if recovery.state == State.LAUNCHING else State.DROPPED
    Recovery.objects.filter(pk=recovery.pk).update(
        state=state, why_stopped=why, wake_at=None, leases=F("leases") + 1
    )
    events.record(f"recovery.{state}", recovery, actor=actor)
    if state == State.DROPPED:
        recovery.moves.all().delete()
    if recovery.state == State.LAUNCHING or actor.staff is None:
        raise_alert(Topic.STORM, f"{recovery} has stopped {recovery.state}. {why}")
