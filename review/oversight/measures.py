"""The four signals, for comparing releases."""

from dataclasses import dataclass
from datetime import datetime

from django.db import models

from rebooking.core.policy.oversight import REVIEWER_HOURLY_RATE
from review.models.oversight import Tally
from review.oversight.sums import Sums, hour_of


@dataclass(frozen=True)
class Signals:
    """A signal is None when there is nothing to divide by."""

    reviews: int
    conversations: int
    first_pass: float | None
    """Replies sent unchanged, as a share of those reviewed."""
    spec_gap_rate: float | None
    """Edits and rejections of category 1, per 1,000 conversations."""
    cost_per_resolved: float | None
    """Dollars of model and reviewer time."""
    oversight_load: float | None
    """Review minutes per 1,000 conversations."""


def sums_of(release: str, *, since: datetime, until: datetime) -> Sums:
    """Over every hour of the clock that the span touches, as far as the log has been tallied."""
    hours = Tally.objects.filter(
        grain=Tally.Grain.HOUR, of=release, starts__gte=hour_of(since), starts__lt=until
    )
    sums = Sums(hourly_rate(), is_of_one_release=True)
    sums.totals.update(dict(hours.values_list("name").annotate(models.Sum("total"))))
    return sums


def signals_of(release: str, *, since: datetime, until: datetime) -> Signals:
    sums = sums_of(release, since=since, until=until)
    return Signals(
        reviews=sums.reviews,
        conversations=sums.conversations,
        first_pass=sums.first_pass(),
        spec_gap_rate=sums.spec_gap_rate(),
        cost_per_resolved=sums.cost_per_resolved(),
        oversight_load=sums.oversight_load(),
    )


def hourly_rate() -> float:
    return float(REVIEWER_HOURLY_RATE.get().decimal)
