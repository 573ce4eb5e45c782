"""What the live release has earned. Read from the reviews themselves, so it is never behind."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from rebooking.core import oversight as policy
from review.models import Draft, Review
from review.models.oversight import Phase

Cause, Kind = Phase.Cause, Phase.Kind
LATEST = 50
"""How many reviews are watched for a slump, which a good week would take long to show."""


@dataclass(frozen=True)
class Counts:
    reviews: int
    unchanged: int
    in_this_phase: int


def carried_out() -> QuerySet[Review]:
    """A review does not count while it can be undone."""
    return Review.objects.filter(due_at=None)


class Standing:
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
        first = carried_out().only("at").first()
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
        verdicts, share = list(latest[:LATEST]), self.threshold / 100
        least = LATEST * share - 3 * math.sqrt(LATEST * share * (1 - share))
        return len(verdicts) == LATEST and verdicts.count(Review.Verdict.SENT) < least

    @cached_property
    def has_unread_sample(self) -> bool:
        return Draft.objects.filter(
            state=Draft.State.WAITING,
            why=Draft.Why.SAMPLE,
            waiting_since__lt=self.now - policy.LONGEST_SAMPLE_WAIT.get(),
        ).exists()

    @property
    def _reviews(self) -> QuerySet[Review]:
        return carried_out().filter(release=self.release, at__gt=self.now - self.window)
