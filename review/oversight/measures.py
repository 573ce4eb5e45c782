"""One release's tallies over a span, for comparing releases."""

from datetime import datetime

from django.db import models

from rebooking.core.oversight import REVIEWER_HOURLY_RATE
from review.models.oversight import Tally
from review.oversight.sums import Sums, hour_of


def sums_of(release: str, *, since: datetime, until: datetime) -> Sums:
    """Over every hour of the clock that the span touches, as far as the log has been tallied."""
    hours = Tally.objects.filter(
        grain=Tally.Grain.HOUR, of=release, starts__gte=hour_of(since), starts__lt=until
    )
    sums = Sums(hourly_rate(), is_of_one_release=True)
    sums.totals.update(dict(hours.values_list("name").annotate(models.Sum("total"))))
    return sums


def hourly_rate() -> float:
    return float(REVIEWER_HOURLY_RATE.get().decimal)
