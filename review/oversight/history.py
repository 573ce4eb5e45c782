"""The tallies of a recent span, arranged by period and by release."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from rebooking.core import times
from review.models.oversight import Tally
from review.oversight import formats, measures, tallies
from review.oversight.sums import Measure, Sum, Sums, hour_of, start_of

MOST_LINES = 3
"""Releases with a line of their own. Any before them share one."""


@dataclass(frozen=True)
class Span:
    label: str
    grain: Tally.Grain
    length: int

    def periods(self) -> dict[datetime, str]:
        """When each starts and what it is called, ending with the present one."""
        ago = range(self.length - 1, -1, -1)
        if self.grain == Tally.Grain.DAY:
            days = (timezone.localdate() - timedelta(days=each) for each in ago)
            return {start_of(day): times.day(day) for day in days}
        hours = (hour_of(timezone.now()) - timedelta(hours=each) for each in ago)
        return {hour: times.moment(timezone.localtime(hour)) for hour in hours}


SPANS = {
    "24h": Span("24 hours", Tally.Grain.HOUR, 24),
    "7d": Span("7 days", Tally.Grain.DAY, 7),
    "30d": Span("30 days", Tally.Grain.DAY, 30),
    "90d": Span("90 days", Tally.Grain.DAY, 90),
}


class History:
    def __init__(self, span: Span, *, current_release: str = "") -> None:
        self._current = current_release
        self._rate = rate = measures.hourly_rate()
        periods = span.periods()
        self.labels = list(periods.values())
        self.whole = Sums(rate)
        self._by_period = {starts: Sums(rate) for starts in periods}
        self._cells: dict[str, dict[datetime, Sums]] = defaultdict(dict)

        rows = Tally.objects.filter(grain=span.grain, starts__in=periods)
        for starts, release, name, total in rows.values_list("starts", "of", "name", "total"):
            cells = self._cells[release]
            if starts not in cells:
                cells[starts] = Sums(rate, is_of_one_release=True)
            cells[starts].totals[name] = total
            self._by_period[starts].totals[name] += total
            self.whole.totals[name] += total

    def releases(self) -> dict[str, Sums]:
        """Newest first. Work that reached no model is in the desk's figures only."""
        return {
            release: self._added(list(self._cells[release].values()), is_of_one_release=True)
            for release in self._newest_first()
        }

    def of_the_desk(self, measure: Measure) -> list[float | None]:
        return [measure(sums) for sums in self._by_period.values()]

    def by_release(self, measure: Measure) -> dict[str, list[float | None]]:
        releases = self._newest_first()
        groups = {formats.release(release): [release] for release in releases[:MOST_LINES]}
        if earlier := releases[MOST_LINES:]:
            groups["Earlier releases"] = earlier
        return {
            name: [measure(self._cell(group, starts)) for starts in self._by_period]
            for name, group in groups.items()
        }

    def deepest_queue(self) -> list[float | None]:
        """Worked back from the present, so that a backlog shows while nothing joins or leaves."""
        depth, deepest = tallies.queue_depth(), []
        for sums in reversed(self._by_period.values()):
            depth -= sums.totals[Sum.QUEUE_GROWTH]
            deepest.append(max(depth, sums.totals[Sum.QUEUE_PEAK]))
        return [value if any(deepest) else None for value in reversed(deepest)]

    def _newest_first(self) -> list[str]:
        def age(release: str) -> tuple[bool, datetime, datetime, str]:
            periods = self._cells[release]
            return release == self._current, max(periods), min(periods), release

        return sorted(filter(None, self._cells), key=age, reverse=True)

    def _cell(self, releases: list[str], starts: datetime) -> Sums:
        found = [self._cells[each][starts] for each in releases if starts in self._cells[each]]
        return found[0] if len(found) == 1 else self._added(found)

    def _added(self, parts: list[Sums], *, is_of_one_release: bool = False) -> Sums:
        sums = Sums(self._rate, is_of_one_release=is_of_one_release)
        for part in parts:
            sums.totals.update(part.totals)
        return sums
