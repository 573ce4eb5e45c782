"""Moving between Output Gate and Periodic. Less review waits out a veto; more acts at once."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Countdown
from rebooking.core.policy import POLICY_VETO_WINDOW
from rebooking.core.reviewing import UNDO_TIME
from review.models import Review
from review.models.oversight import Phase
from review.oversight import formats, rubber_stamping
from review.oversight.standing import Standing, carried_out

Cause, Kind = Phase.Cause, Phase.Kind
OVERSEERS = Topic.OVERSIGHT_MOVE.audience

_PHASE = (Space.KILL_SWITCH, 1)
"""Taken after the kill switch's own lock, which is 0."""
_A_FEW_SWEEPS = timedelta(seconds=5)


def is_periodic_for(release: str) -> bool:
    """A yes holds until this transaction ends, so nothing goes unread after a return commits."""
    lock(*_PHASE, shared=True)
    phase = Phase.current()
    return phase.kind == Kind.PERIODIC and phase.release == release


@transaction.atomic
def release_started(release: str, *, beside: str = "", actor: Actor = DESK) -> None:
    """Name the live release, and any that is on trial beside it. Saying it twice changes nothing.

    Only this release can earn Periodic, and not during a trial. Any other's drafts are all read.
    """
    lock(*_PHASE)
    phase = Phase.current()
    if (release, beside) == (phase.release, phase.beside):
        return
    cause = Cause.TRIAL if beside else Cause.NEW_RELEASE
    if not beside and release == phase.release:
        cause = Cause.TRIAL_ENDED
    _return(cause, release, beside=beside, actor=actor)


@transaction.atomic
def order_return(*, reason: str, actor: Actor) -> None:
    actor.require(*OVERSEERS)
    if not reason.strip():
        raise Invalid("Give a reason for returning to Output Gate.")
    lock(*_PHASE)
    phase = Phase.current()
    if phase.kind == Kind.OUTPUT_GATE:
        raise Stale("The desk is already at Output Gate. Nothing changed.")
    _return(Cause.ORDERED, phase.release, actor=actor, reason=reason.strip())


def reconsider() -> None:
    """Schedule Periodic if it has been earned, or end it if it no longer is."""
    if not _calls_for_a_move(Standing()):  # Usually so, and a read holds up no reply.
        return
    with transaction.atomic():
        lock(*_PHASE)
        standing = Standing()
        if not _calls_for_a_move(standing):
            return
        if standing.lapse:
            _return(standing.lapse, standing.release, actor=DESK)
        else:
            _schedule(standing)


def reconsider_after_a_miss() -> None:
    """Cheap enough for every sweep, so that a falling figure need not wait for the chores."""
    phase = Phase.current()
    if phase.kind == Kind.OUTPUT_GATE:
        return
    lately = timezone.now() - UNDO_TIME.get() - _A_FEW_SWEEPS
    reviews = carried_out().filter(release=phase.release, at__gte=lately)
    if reviews.exclude(verdict=Review.Verdict.SENT).exists():
        reconsider()


def countdown() -> Countdown | None:
    return veto.running().filter(use=MoveToPeriodic.name).first()


def _calls_for_a_move(standing: Standing) -> bool:
    if standing.phase.kind == Kind.OUTPUT_GATE:
        return standing.has_earned_periodic
    return standing.lapse is not None


def _schedule(standing: Standing) -> None:
    counts = standing.counts
    phase = _enter(
        Phase(kind=Kind.SCHEDULED, cause=Cause.EARNED, release=standing.release),
        "oversight.move_scheduled",
        actor=DESK,
        reviews=counts.reviews,
        unchanged=counts.unchanged,
    )
    summary = (
        f"Move to Periodic oversight: {formats.percent(standing.first_pass)} of "
        f"{counts.reviews:,} replies by release {formats.release(phase.release)} needed no change"
    )
    if rubber_stamping.of_reviewers().has_signs:
        summary += ", but there are signs of rubber-stamping"
    veto.start(MoveToPeriodic.name, phase.pk, summary=summary, actor=DESK)


def _return(
    cause: Phase.Cause, release: str, *, beside: str = "", actor: Actor, reason: str = ""
) -> None:
    left = Phase.current()
    by = actor.staff if reason else None
    phase = Phase(
        kind=Kind.OUTPUT_GATE, cause=cause, release=release, beside=beside, by=by, reason=reason
    )
    if left.kind == Kind.OUTPUT_GATE:
        _enter(phase, "oversight.release_started", actor=actor)
    elif left.kind == Kind.SCHEDULED:
        veto.cancel(MoveToPeriodic.name, left.pk, actor=actor)
        _enter(phase, "oversight.move_called_off", actor=actor)
        raise_alert(Topic.OVERSIGHT, f"The move to Periodic is off. {phase.explanation}")
    else:
        _enter(phase, "oversight.returned_to_output_gate", actor=actor)
        raise_alert(Topic.OVERSIGHT, f"Every reply is reviewed again. {phase.explanation}")


def _enter(phase: Phase, event: str, *, actor: Actor, **figures: int) -> Phase:
    phase.save()
    events.record(event, phase, actor=actor, release=phase.release, cause=phase.cause, **figures)
    return phase


class MoveToPeriodic(veto.Use):
    name = "move_to_periodic"
    window = POLICY_VETO_WINDOW
    topic = Topic.OVERSIGHT_MOVE
    veto_means = "Every reply is still reviewed."

    def lock(self, countdown: Countdown) -> None:
        lock(*_PHASE)

    def go_ahead(self, countdown: Countdown) -> None:
        standing = Standing()
        if standing.lapse:
            _return(standing.lapse, standing.release, actor=DESK)
            return
        _enter(
            Phase(kind=Kind.PERIODIC, cause=Cause.NOT_VETOED, release=standing.release),
            "oversight.moved_to_periodic",
            actor=DESK,
            reviews=standing.counts.reviews,
            unchanged=standing.counts.unchanged,
        )
        raise_alert(
            Topic.OVERSIGHT,
            f"The desk has moved to Periodic. People now read a random {standing.sample}% of "
            "replies, and every retry, escalation and offer of money.",
        )

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        _return(Cause.VETOED, Phase.current().release, actor=actor, reason=countdown.reason)
