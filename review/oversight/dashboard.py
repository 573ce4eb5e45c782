"""Builds the oversight dashboard's text and charts, so that its template only lays them out.

Chart positions are percentages, so that the charts fit any width.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from django.db.models import Count, Min
from django.utils import timezone

from rebooking.core import times
from rebooking.core.policy import LONGEST_SAMPLE_WAIT
from rebooking.core.templatetags import moment
from rebooking.core.times import spoken_duration
from review.checks import Finding
from review.models import Category, EditReason, Handover, Phase, Tally
from review.oversight import formats, tallies
from review.oversight.phases import SLUMP_WINDOW, Eligibility
from review.oversight.tallies import REVIEW_TIMES, Measure, Metric, Totals, hour_of, start_of
from review.queue import claims

MAX_LINES = 3
"""How many releases get a line of their own on a chart. Older ones share one line."""

Formatter = Callable[[float | None], str]


# The checklist for Periodic


@dataclass(frozen=True)
class Condition:
    """One row of a checklist: what is needed, and how things stand."""

    is_met: bool
    needed: str
    now: str


def conditions(eligibility: Eligibility) -> list[Condition]:
    """Return the checklist for earning Periodic or, once it is scheduled, for keeping it."""
    counts, kind = eligibility.counts, eligibility.phase.kind
    window = spoken_duration(eligibility.window)
    day = Condition(
        eligibility.is_old_enough,
        f"Day {eligibility.first_day}, counted from the first review",
        "No review yet" if eligibility.day is None else f"Day {eligibility.day}",
    )
    so_far = f"{formats.percent(eligibility.first_pass)} of {counts.reviews:,}"
    figure = Condition(
        eligibility.meets_threshold,
        f"{eligibility.threshold}% of reviewed replies sent unchanged over the last {window}",
        so_far if counts.reviews else "",
    )
    if kind == Phase.Kind.PERIODIC:
        needed = f"{eligibility.least_sampled:,} sampled replies reviewed in that time"
        listed = [figure, Condition(eligibility.has_enough_reviews, needed, "")]
    else:
        is_afresh = kind == Phase.Kind.OUTPUT_GATE and counts.in_this_phase < counts.reviews
        reviews = counts.in_this_phase if is_afresh else counts.reviews
        when = f"since {moment(eligibility.phase.since)}" if is_afresh else "in that time"
        needed = f"{eligibility.periodic_reviews:,} reviews of this release {when}"
        listed = [
            day,
            figure,
            Condition(reviews >= eligibility.periodic_reviews, needed, f"{reviews:,}"),
        ]
    if kind != Phase.Kind.OUTPUT_GATE or eligibility.is_slumping:
        needed = f"No sharp fall in the latest {SLUMP_WINDOW} reviews"
        listed.append(Condition(not eligibility.is_slumping, needed, ""))
    if kind == Phase.Kind.PERIODIC or eligibility.has_unread_sample:
        needed = f"Every sampled reply read within {spoken_duration(LONGEST_SAMPLE_WAIT.get())}"
        listed.append(Condition(not eligibility.has_unread_sample, needed, ""))
    if beside := eligibility.phase.beside:
        trial = f"Release {formats.release(beside)} is on trial"
        listed.append(Condition(False, "The end of the rollout", trial))
    if eligibility.paused_until and kind == Phase.Kind.OUTPUT_GATE:
        until = f"Until {moment(eligibility.paused_until)}"
        listed.append(Condition(False, "The end of the pause since people refused it", until))
    return listed


# The tallies of a span


@dataclass(frozen=True)
class Span:
    """A span that the dashboard can show: the last `length` hours or days."""

    label: str
    grain: Tally.Grain
    length: int

    def periods(self) -> dict[datetime, str]:
        """Return each period's start and label, ending with the current one."""
        ago = range(self.length - 1, -1, -1)
        if self.grain == Tally.Grain.DAY:
            days = (timezone.localdate() - timedelta(days=count) for count in ago)
            return {start_of(day): times.day(day) for day in days}
        hours = (hour_of(timezone.now()) - timedelta(hours=count) for count in ago)
        return {hour: times.moment(timezone.localtime(hour)) for hour in hours}


SPANS = {
    "24h": Span("24 hours", Tally.Grain.HOUR, 24),
    "7d": Span("7 days", Tally.Grain.DAY, 7),
    "30d": Span("30 days", Tally.Grain.DAY, 30),
    "90d": Span("90 days", Tally.Grain.DAY, 90),
}


class History:
    """The tallies of one span, by period and by release."""

    def __init__(self, span: Span, *, current_release: str = "") -> None:
        self._current = current_release
        self._rate = rate = tallies.hourly_rate()
        periods = span.periods()
        self.labels = list(periods.values())
        self.whole = Totals(rate)
        self._by_period = {starts: Totals(rate) for starts in periods}
        self._cells: dict[str, dict[datetime, Totals]] = defaultdict(dict)

        rows = Tally.objects.filter(grain=span.grain, starts__in=periods)
        for starts, release, name, total in rows.values_list("starts", "of", "name", "total"):
            cells = self._cells[release]
            if starts not in cells:
                cells[starts] = Totals(rate, is_of_one_release=True)
            cells[starts].totals[name] = total
            self._by_period[starts].totals[name] += total
            self.whole.totals[name] += total

    def releases(self) -> dict[str, Totals]:
        """Return each release's totals, newest first.

        Work that involved no model belongs to no release, so it is only in the desk's totals.
        """
        return {
            release: self._added(list(self._cells[release].values()), is_of_one_release=True)
            for release in self._newest_first()
        }

    def of_the_desk(self, measure: Measure) -> list[float | None]:
        """Return the measure for each period, over all releases."""
        return [measure(sums) for sums in self._by_period.values()]

    def by_release(self, measure: Measure) -> dict[str, list[float | None]]:
        """Return the measure for each period, as one series for each line of the chart."""
        releases = self._newest_first()
        groups = {formats.release(release): [release] for release in releases[:MAX_LINES]}
        if earlier := releases[MAX_LINES:]:
            groups["Earlier releases"] = earlier
        return {
            name: [measure(self._cell(group, starts)) for starts in self._by_period]
            for name, group in groups.items()
        }

    def deepest_queue(self) -> list[float | None]:
        """Return the queue's greatest depth in each period.

        It is worked back from the current depth, so a backlog shows even in a period in which no
        draft joined or left.
        """
        depth, deepest = tallies.queue_depth(), []
        for sums in reversed(self._by_period.values()):
            depth -= sums.totals[Metric.QUEUE_GROWTH]
            deepest.append(max(depth, sums.totals[Metric.QUEUE_PEAK]))
        return [value if any(deepest) else None for value in reversed(deepest)]

    def _newest_first(self) -> list[str]:
        def age(release: str) -> tuple[bool, datetime, datetime, str]:
            periods = self._cells[release]
            return release == self._current, max(periods), min(periods), release

        return sorted(filter(None, self._cells), key=age, reverse=True)

    def _cell(self, releases: list[str], starts: datetime) -> Totals:
        found = [
            self._cells[release][starts] for release in releases if starts in self._cells[release]
        ]
        return found[0] if len(found) == 1 else self._added(found)

    def _added(self, parts: list[Totals], *, is_of_one_release: bool = False) -> Totals:
        sums = Totals(self._rate, is_of_one_release=is_of_one_release)
        for part in parts:
            sums.totals.update(part.totals)
        return sums


# Chart geometry


@dataclass(frozen=True)
class Dot:
    """A point on a line chart, with its tooltip."""

    x: str
    y: str
    says: str


@dataclass(frozen=True)
class Line:
    """One series of a line chart."""

    name: str
    path: str
    """SVG path data, with a gap wherever there is no value."""
    dots: list[Dot]


@dataclass(frozen=True)
class Chart:
    """A line chart, ready to draw."""

    lines: list[Line]
    ticks: list[str]
    """The labels of the vertical axis, from the top down."""
    first: str
    last: str
    target_y: str
    rows: list[tuple[str, list[str]]]
    """The same values for a table, latest first. Empty if there is nothing to draw."""


@dataclass(frozen=True)
class Bar:
    """One bar of a bar chart."""

    label: str
    count: str
    width: str
    key: str


def line_chart(
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    say: Formatter,
    *,
    is_share: bool = False,
    target: float | None = None,
) -> Chart:
    """Lay out `series` against `labels`, formatting values with `say`.

    `target` adds a dashed line.
    """
    figures = [value for values in series.values() for value in values if value is not None]
    low, high = _axis([*figures, *([target] if target else [])], is_share=is_share)

    def y_of(value: float) -> str:
        return f"{100 * (high - value) / (high - low):.1f}"

    def dot(index: int, value: float | None) -> Dot | None:
        if value is None:
            return None
        x = 100 * (index + 0.5) / len(labels)
        return Dot(f"{x:.1f}", y_of(value), f"{labels[index]}: {say(value)}")

    return Chart(
        lines=[
            _line(name, [dot(*point) for point in enumerate(values)])
            for name, values in series.items()
        ],
        ticks=[say(high), say((high + low) / 2), say(low)],
        first=labels[0],
        last=labels[-1],
        target_y=y_of(target) if target else "",
        rows=[
            (label, [say(value) for value in values])
            for label, *values in reversed(list(zip(labels, *series.values(), strict=True)))
            if any(value is not None for value in values)
        ],
    )


def bar_chart(
    counts: Mapping[str, int], labels: Mapping[str, object], *, in_order: bool = False
) -> list[Bar]:
    """Lay out bars, largest first or in the order of `labels`.

    A key with no label is used as its own label.
    """
    most = max(counts.values(), default=0)
    if not most:
        return []
    keys = list(labels) if in_order else sorted(counts, key=lambda key: (-counts[key], key))
    return [
        Bar(
            label=str(labels.get(key) or key.replace("_", " ").capitalize()),
            count=f"{counts.get(key, 0):,}",
            width=f"{100 * counts.get(key, 0) / most:.1f}",
            key=key,
        )
        for key in keys
    ]


def _line(name: str, dots: list[Dot | None]) -> Line:
    runs = (run for is_drawn, run in groupby(dots, key=bool) if is_drawn)
    path = "".join("M" + " ".join(f"{dot.x},{dot.y}" for dot in run if dot) for run in runs)
    return Line(name, path, [dot for dot in dots if dot])


def _axis(figures: list[float], *, is_share: bool) -> tuple[float, float]:
    """Return the vertical range: up to 100% for a share, and otherwise from 0 to a round number."""
    if is_share:
        return min(math.floor(min(figures, default=0) * 10) / 10, 0.9), 1
    most = max(figures, default=0) or 1
    power = 10.0 ** math.floor(math.log10(most))
    return 0, next(step * power for step in (2, 4, 6, 8, 10) if step * power >= most)


# The panels


@dataclass(frozen=True)
class Indicator:
    """A figure to chart: what it is called, how it is computed, and how it is formatted."""

    title: str
    means: str
    measure: Measure
    say: Formatter

    @property
    def is_share(self) -> bool:
        return self.say is formats.percent


@dataclass(frozen=True)
class Panel:
    """A chart with its heading, and its figure for the whole span."""

    title: str
    means: str
    figure: str
    chart: Chart


FIRST_PASS = Indicator(
    "First-pass validation", "Reviewed replies sent unchanged", Totals.first_pass, formats.percent
)
SIGNALS = (
    FIRST_PASS,
    Indicator(
        "Spec-gap rate",
        "Replies that were wrong for want of a good rule, per 1,000 conversations",
        Totals.spec_gap_rate,
        formats.number,
    ),
    Indicator(
        "Cost per resolved conversation",
        "The model, and reviewers' time",
        Totals.cost_per_resolved,
        formats.cost,
    ),
    Indicator(
        "Oversight load",
        "Review time per 1,000 conversations",
        Totals.oversight_load,
        formats.minutes,
    ),
)
"""The four figures that are charted for each release."""
_DESK_INDICATORS = (
    Indicator(
        "Waiting time", "Average, from message to decision", Totals.mean_wait, formats.seconds
    ),
    Indicator(
        "Review time", "Average, from opening to decision", Totals.mean_review, formats.seconds
    ),
    Indicator(
        "Cache-hit rate",
        "The share of the model's reading that was reused, and so cheaper",
        Totals.cache_hits,
        formats.percent,
    ),
)
"""The figures that are charted for the desk as a whole."""
_BLOCK_LABELS = {
    "not_owed": "No refund was owed",
    "amount": "Not a valid amount",
    "currency": "The wrong currency",
    "ceiling": "Above the goodwill ceiling",
    "rejected_before": "Finance had rejected a request",
}
"""Labels for the reasons why the assistant was stopped from offering money."""


def figures(history: History, *, threshold: int) -> dict[str, Any]:
    """Return the template context for all the dashboard's charts and tables."""
    whole = history.whole
    kinds = dict(Finding.Kind.choices)
    categories = {
        str(category.value): f"{category.label}: {category.meaning.lower()}"
        for category in Category
    }
    review_times = {str(most): label for most, label in REVIEW_TIMES.items()}
    return {
        "signals": [_release_panel(signal, history, threshold) for signal in SIGNALS],
        "releases": [
            (
                release,
                sums,
                [signal.say(signal.measure(sums)) for signal in SIGNALS],
                _count_handovers(sums),
            )
            for release, sums in history.releases().items()
        ],
        "work": [
            _queue_depth_panel(history),
            *(_desk_panel(indicator, history) for indicator in _DESK_INDICATORS),
        ],
        "queue": claims.waiting().aggregate(depth=Count("pk"), since=Min("waiting_since")),
        "whole": whole,
        "reasons": bar_chart(whole.split(Metric.REASON), dict(EditReason.choices), in_order=True),
        "categories": bar_chart(whole.split(Metric.CATEGORY), categories, in_order=True),
        "review_times": bar_chart(whole.split(Metric.REVIEW_TOOK), review_times, in_order=True),
        "handovers": bar_chart(whole.split(Metric.HANDOVER), dict(Handover.Reason.choices)),
        "failures": bar_chart(whole.split(Metric.FAILED), kinds),
        "overrules": bar_chart(whole.split(Metric.OVERRULED), kinds),
        "blocks": bar_chart(whole.split(Metric.BLOCKED), _BLOCK_LABELS),
    }


def _release_panel(signal: Indicator, history: History, threshold: int) -> Panel:
    target = threshold / 100 if signal is FIRST_PASS else None
    return _panel(signal, history, history.by_release(signal.measure), target)


def _desk_panel(indicator: Indicator, history: History) -> Panel:
    return _panel(indicator, history, {indicator.title: history.of_the_desk(indicator.measure)})


def _panel(
    indicator: Indicator,
    history: History,
    series: dict[str, list[float | None]],
    target: float | None = None,
) -> Panel:
    chart = line_chart(
        history.labels, series, indicator.say, is_share=indicator.is_share, target=target
    )
    means = indicator.means + (f". Dashed: {formats.percent(target)}" if target else "")
    return Panel(indicator.title, means, indicator.say(indicator.measure(history.whole)), chart)


def _queue_depth_panel(history: History) -> Panel:
    depths = history.deepest_queue()
    chart = line_chart(history.labels, {"Drafts": depths}, formats.number)
    most = max(filter(None, depths), default=None)
    return Panel("Queue depth", "The most drafts waiting at once", formats.number(most), chart)


def _count_handovers(sums: Totals) -> int:
    return sum(sums.split(Metric.HANDOVER).values())
