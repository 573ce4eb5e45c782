"""Moving the desk between Output Gate and Periodic oversight.

At Output Gate a person reviews every reply, and under Periodic only some (see `review.sampling`). A
release earns Periodic with good reviews. The move is then scheduled, and waits out a veto window. A
return to Output Gate takes effect at once.
"""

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
"""The roles that may see the dashboard, veto a move, and order a return to Output Gate."""
_JOB_DELAY = timedelta(seconds=5)
"""Allows for the delay between a review's time to undo ending and the next periodic job."""

Cause, Kind = Phase.Cause, Phase.Kind
SLUMP_WINDOW = 50
"""How many of the latest reviews are watched for a sharp fall, which a week's average would hide.
"""


# Eligibility


@dataclass(frozen=True)
class Counts:
    """The live release's reviews in the window: all, unchanged, and made in this phase."""

    reviews: int
    unchanged: int
    in_this_phase: int


class Eligibility:
    """Whether the live release qualifies for Periodic, as of one moment.

    It is read from the reviews themselves and not from the tallies, so it is never behind. Each
    property runs its queries only when it is used.
    """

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
        """Whether a move may be scheduled.

        After a return to Output Gate, that takes enough new reviews.
        """
        return (
            self.is_old_enough
            and not self.phase.beside
            and not self.paused_until
            and self.counts.in_this_phase >= self.periodic_reviews
            and not self.lapse
        )

    @cached_property
    def lapse(self) -> Phase.Cause | None:
        """Why Periodic may not be scheduled, begin or continue. None if it may."""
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
        """The live release or, if none has been recorded, the one that wrote the latest draft."""
        return self.phase.release or Draft.objects.values_list("release", flat=True).last() or ""

    @cached_property
    def day(self) -> int | None:
        """Whole days since the first review, so that an unused installation does not age."""
        first = final_reviews().only("at").first()
        return (self.now - first.at).days if first else None

    @property
    def is_old_enough(self) -> bool:
        return self.day is not None and self.day >= self.first_day

    @cached_property
    def paused_until(self) -> datetime | None:
        """When the pause after a veto or an ordered return ends. None if there is no pause."""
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
        """The share of reviewed replies that were sent unchanged."""
        return self.counts.unchanged / self.counts.reviews if self.counts.reviews else None

    @property
    def meets_threshold(self) -> bool:
        counts = self.counts
        return bool(counts.reviews) and counts.unchanged * 100 >= counts.reviews * self.threshold

    @property
    def least_sampled(self) -> int:
        """How many sampled reviews the window must hold for Periodic to continue."""
        return math.ceil(self.periodic_reviews * self.sample / 100)

    @cached_property
    def has_enough_reviews(self) -> bool:
        if self.phase.kind != Kind.PERIODIC:
            return self.counts.reviews >= self.periodic_reviews
        # Reviews of retries, escalations and money are not typical of the replies that go
        # unreviewed.
        typical = self._reviews.filter(draft__why__in=(Draft.Why.SAMPLE, Draft.Why.OUTPUT_GATE))
        return typical.order_by()[: self.least_sampled].count() == self.least_sampled

    @cached_property
    def is_slumping(self) -> bool:
        """Whether the latest reviews are far below the threshold.

        Far means three standard deviations, which chance rarely explains.
        """
        latest = self._reviews.order_by("-at", "-pk").values_list("verdict", flat=True)
        verdicts, share = list(latest[:SLUMP_WINDOW]), self.threshold / 100
        least = SLUMP_WINDOW * share - 3 * math.sqrt(SLUMP_WINDOW * share * (1 - share))
        return len(verdicts) == SLUMP_WINDOW and verdicts.count(Review.Verdict.SENT) < least

    @cached_property
    def has_unread_sample(self) -> bool:
        """Whether a sampled draft has waited too long for a reviewer."""
        return Draft.objects.filter(
            state=Draft.State.WAITING,
            why=Draft.Why.SAMPLE,
            waiting_since__lt=self.now - policy.LONGEST_SAMPLE_WAIT.get(),
        ).exists()

    @property
    def _reviews(self) -> QuerySet[Review]:
        return final_reviews().filter(release=self.release, at__gt=self.now - self.window)


def final_reviews() -> QuerySet[Review]:
    """Return the reviews that count, which are those that can no longer be undone."""
    return Review.objects.filter(due_at=None)


# Changing phase


@transaction.atomic
def release_started(release: str, *, beside: str = "", actor: Actor = DESK) -> None:
    """Record which release is live, and which if any is on trial `beside` it. Idempotent.

    A change returns the desk to Output Gate. Only the live release can earn Periodic, and not
    during a trial. Drafts by any other release are all reviewed.
    """
    lock(*PHASE_LOCK)
    phase = Phase.current()
    if (release, beside) == (phase.release, phase.beside):
        return
    cause = Cause.TRIAL if beside else Cause.NEW_RELEASE
    if not beside and release == phase.release:
        cause = Cause.TRIAL_ENDED
    _return_to_output_gate(cause, release, beside=beside, actor=actor)


@transaction.atomic
def order_return(*, reason: str, actor: Actor) -> None:
    """Return to Output Gate on a person's order, from Periodic or from a scheduled move to it."""
    actor.require(*OVERSEERS)
    if not reason.strip():
        raise Invalid("Give a reason for returning to Output Gate.")
    lock(*PHASE_LOCK)
    phase = Phase.current()
    if phase.kind == Kind.OUTPUT_GATE:
        raise Stale("The desk is already at Output Gate. Nothing changed.")
    _return_to_output_gate(Cause.ORDERED, phase.release, actor=actor, reason=reason.strip())


def reconsider() -> None:
    """Periodic job: schedule Periodic if it has been earned, or end it if it no longer is."""
    # The usual case, so check without the lock, which would hold up replies.
    if not _needs_a_move(Eligibility()):
        return
    with transaction.atomic():
        lock(*PHASE_LOCK)
        eligibility = Eligibility()
        if not _needs_a_move(eligibility):
            return
        if eligibility.lapse:
            _return_to_output_gate(eligibility.lapse, eligibility.release, actor=DESK)
        else:
            _schedule(eligibility)


def reconsider_after_a_miss() -> None:
    """Periodic job: run `reconsider` straight after an edit or a rejection.

    This is cheap enough to run every second, so a falling figure is acted on at once.
    """
    phase = Phase.current()
    if phase.kind == Kind.OUTPUT_GATE:
        return
    lately = timezone.now() - UNDO_TIME.get() - _JOB_DELAY
    reviews = final_reviews().filter(release=phase.release, at__gte=lately)
    if reviews.exclude(verdict=Review.Verdict.SENT).exists():
        reconsider()


def countdown() -> Countdown | None:
    """Return the running countdown to Periodic, if there is one."""
    return veto.running().filter(use=MoveToPeriodic.name).first()


class MoveToPeriodic(veto.VetoableAction):
    """The veto window for a move to Periodic. Eligibility is checked again when it ends."""

    name = "move_to_periodic"
    window = POLICY_VETO_WINDOW
    topic = Topic.OVERSIGHT_MOVE
    veto_means = "Every reply is still reviewed."

    def lock(self, countdown: Countdown) -> None:
        lock(*PHASE_LOCK)

    def go_ahead(self, countdown: Countdown) -> None:
        eligibility = Eligibility()
        if eligibility.lapse:
            _return_to_output_gate(eligibility.lapse, eligibility.release, actor=DESK)
            return
        _enter(
            Phase(kind=Kind.PERIODIC, cause=Cause.NOT_VETOED, release=eligibility.release),
            "oversight.moved_to_periodic",
            actor=DESK,
            reviews=eligibility.counts.reviews,
            unchanged=eligibility.counts.unchanged,
        )
        raise_alert(
            Topic.OVERSIGHT,
            f"The desk has moved to Periodic. People now read a random {eligibility.sample}% of "
            "replies, and every retry, escalation and offer of money.",
        )

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        _return_to_output_gate(
            Cause.VETOED, Phase.current().release, actor=actor, reason=countdown.reason
        )


def _needs_a_move(eligibility: Eligibility) -> bool:
    if eligibility.phase.kind == Kind.OUTPUT_GATE:
        return eligibility.has_earned_periodic
    return eligibility.lapse is not None


def _schedule(eligibility: Eligibility) -> None:
    """Start the countdown to Periodic."""
    counts = eligibility.counts
    phase = _enter(
        Phase(kind=Kind.SCHEDULED, cause=Cause.EARNED, release=eligibility.release),
        "oversight.move_scheduled",
        actor=DESK,
        reviews=counts.reviews,
        unchanged=counts.unchanged,
    )
    summary = (
        f"Move to Periodic oversight, where people read only a sample: "
        f"{formats.percent(eligibility.first_pass)} of "
        f"{counts.reviews:,} replies by release {formats.release(phase.release)} needed no change"
    )
    if rubber_stamping.reviewers_show_signs():
        summary += ", but there are signs of rubber-stamping"
    veto.start(MoveToPeriodic.name, phase.pk, summary=summary, actor=DESK)


def _return_to_output_gate(
    cause: Phase.Cause, release: str, *, beside: str = "", actor: Actor, reason: str = ""
) -> None:
    """Enter Output Gate, and alert people if that ends Periodic or cancels a move to it."""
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
        off = "The move to Periodic is off, so people still read every reply."
        raise_alert(Topic.OVERSIGHT, f"{off} {phase.explanation}")
    else:
        _enter(phase, "oversight.returned_to_output_gate", actor=actor)
        raise_alert(Topic.OVERSIGHT, f"Every reply is reviewed again. {phase.explanation}")


def _enter(phase: Phase, event: str, *, actor: Actor, **figures: int) -> Phase:
    phase.save()
    events.record(event, phase, actor=actor, release=phase.release, cause=phase.cause, **figures)
    return phase
