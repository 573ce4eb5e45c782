"""Moving between Output Gate and Periodic. Less review waits out a veto; more acts at once."""

# MERGED: What the live release has earned. Read from the reviews themselves, so it is never
# MERGED: behind.

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from rebooking.core import events, policy, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.locks import lock
from rebooking.core.models import Countdown
from rebooking.core.policy import POLICY_VETO_WINDOW, UNDO_TIME
from review.models import Draft, Phase, Review
from review.oversight import formats, rubber_stamping
from review.sampling import PHASE_LOCK

OVERSEERS = Topic.OVERSIGHT_MOVE.audience
_A_FEW_SWEEPS = timedelta(seconds=5)


Cause, Kind = Phase.Cause, Phase.Kind
SLUMP_WINDOW = 50
"""How many reviews are watched for a slump, which a good week would take long to show."""


@transaction.atomic
def release_started(release: str, *, beside: str = "", actor: Actor = DESK) -> None:
    """Name the live release, and any that is on trial beside it. Saying it twice changes nothing.

    Only this release can earn Periodic, and not during a trial. Any other's drafts are all read.
    """
    lock(*PHASE_LOCK)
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
    lock(*PHASE_LOCK)
    phase = Phase.current()
    if phase.kind == Kind.OUTPUT_GATE:
        raise Stale("The desk is already at Output Gate. Nothing changed.")
    _return(Cause.ORDERED, phase.release, actor=actor, reason=reason.strip())


def reconsider() -> None:
    """Schedule Periodic if it has been earned, or end it if it no longer is."""
    if not _calls_for_a_move(Eligibility()):  # Usually so, and a read holds up no reply.
        return
    with transaction.atomic():
        lock(*PHASE_LOCK)
        standing = Eligibility()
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
    reviews = final_reviews().filter(release=phase.release, at__gte=lately)
    if reviews.exclude(verdict=Review.Verdict.SENT).exists():
        reconsider()


def countdown() -> Countdown | None:
    return veto.running().filter(use=MoveToPeriodic.name).first()


@dataclass(frozen=True)
class Counts:
    reviews: int
    unchanged: int
    in_this_phase: int


class Eligibility:
    """As of one moment. Each part costs its queries only if it is asked for."""

    def __init__(self) -> None:
        self.now = timezone.now()
        self.phase = Phase.current()
        self.first_day = policy.PERIODIC_FROM_DAY.get()
        self.threshold = policy.FIRST_PASS_THRESHOLD.get()
        self.window = policy.FIRST_PASS_WINDOW.get()
        self.periodic_reviews = policy.PERIODIC_REVIEWS.get()
        self.sample = policy.REVIEW_SAMPLE.get()

    @property
    def has_earned_periodic(self) -> bool:
        """After a return to Output Gate, only reviews made since then are evidence enough."""
        return (
            self.is_old_enough
            and not self.phase.beside
            and not self.paused_until
            and self.counts.in_this_phase >= self.periodic_reviews
            and not self.lapse
        )

    @cached_property
    def lapse(self) -> Phase.Cause | None:
        """Why Periodic may not be scheduled, begin or go on."""
        if not self.is_old_enough:
            return Cause.TOO_EARLY
        if not self.has_enough_reviews:
            return Cause.TOO_FEW
        if not self.meets_threshold:
            return Cause.FIGURE_FELL
        if self.is_slumping:
            return Cause.SLUMP
        return Cause.UNREAD if self.has_unread_sample else None

    @cached_property
    def release(self) -> str:
        """The live one or, if none has been announced, whichever wrote last."""
        return self.phase.release or Draft.objects.values_list("release", flat=True).last() or ""

    @cached_property
    def day(self) -> int | None:
        """Whole days since the first review, so that an idle installation does not age."""
        first = final_reviews().only("at").first()
        return (self.now - first.at).days if first else None

    @property
    def is_old_enough(self) -> bool:
        return self.day is not None and self.day >= self.first_day

    @cached_property
    def paused_until(self) -> datetime | None:
        refusal = Phase.objects.filter(cause__in=(Cause.VETOED, Cause.ORDERED)).last()
        until = refusal.since + policy.PERIODIC_PAUSE.get() if refusal else self.now
        return until if until > self.now else None

    @cached_property
    def counts(self) -> Counts:
        since = Q(at__gte=self.phase.since) if self.phase.pk else None
        return Counts(
            **self._reviews.aggregate(
                reviews=Count("pk"),
                unchanged=Count("pk", filter=Q(verdict=Review.Verdict.SENT)),
                in_this_phase=Count("pk", filter=since),
            )
        )

    @property
    def first_pass(self) -> float | None:
        return self.counts.unchanged / self.counts.reviews if self.counts.reviews else None

    @property
    def meets_threshold(self) -> bool:
        counts = self.counts
        return bool(counts.reviews) and counts.unchanged * 100 >= counts.reviews * self.threshold

    @property
    def least_sampled(self) -> int:
        return math.ceil(self.periodic_reviews * self.sample / 100)

    @cached_property
    def has_enough_reviews(self) -> bool:
        if self.phase.kind != Kind.PERIODIC:
            return self.counts.reviews >= self.periodic_reviews
        # Retries, escalations and money say nothing about the replies that go unread.
        typical = self._reviews.filter(draft__why__in=(Draft.Why.SAMPLE, Draft.Why.OUTPUT_GATE))
        return typical.order_by()[: self.least_sampled].count() == self.least_sampled

    @cached_property
    def is_slumping(self) -> bool:
        """Three standard deviations short of the threshold, which chance rarely explains."""
        latest = self._reviews.order_by("-at", "-pk").values_list("verdict", flat=True)
        verdicts, share = list(latest[:SLUMP_WINDOW]), self.threshold / 100
        least = SLUMP_WINDOW * share - 3 * math.sqrt(SLUMP_WINDOW * share * (1 - share))
        return len(verdicts) == SLUMP_WINDOW and verdicts.count(Review.Verdict.SENT) < least

    @cached_property
    def has_unread_sample(self) -> bool:
        return Draft.objects.filter(
            state=Draft.State.WAITING,
            why=Draft.Why.SAMPLE,
            waiting_since__lt=self.now - policy.LONGEST_SAMPLE_WAIT.get(),
        ).exists()

    @property
    def _reviews(self) -> QuerySet[Review]:
        return final_reviews().filter(release=self.release, at__gt=self.now - self.window)


def _calls_for_a_move(standing: Eligibility) -> bool:
    if standing.phase.kind == Kind.OUTPUT_GATE:
        return standing.has_earned_periodic
    return standing.lapse is not None


def _schedule(standing: Eligibility) -> None:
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
    if rubber_stamping.report_on_reviewers().has_signs:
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
        lock(*PHASE_LOCK)

    def go_ahead(self, countdown: Countdown) -> None:
        standing = Eligibility()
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


def final_reviews() -> QuerySet[Review]:
    """A review does not count while it can be undone."""
    return Review.objects.filter(due_at=None)
