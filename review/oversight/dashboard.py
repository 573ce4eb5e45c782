"""What the dashboard shows, in words and shapes that its template only has to lay out."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Min

from rebooking.core.durations import spoken_duration
from rebooking.core.oversight import LONGEST_SAMPLE_WAIT
from rebooking.core.templatetags import moment
from review.checks import Finding
from review.models import Category, Handover
from review.models.oversight import Phase
from review.oversight import charts, formats
from review.oversight.history import History
from review.oversight.standing import LATEST, Standing
from review.oversight.sums import REVIEW_TIMES, Measure, Sum, Sums
from review.queue import claims


@dataclass(frozen=True)
class Indicator:
    title: str
    means: str
    measure: Measure
    say: charts.Wording

    @property
    def is_share(self) -> bool:
        return self.say is formats.percent


@dataclass(frozen=True)
class Panel:
    title: str
    means: str
    figure: str
    chart: charts.Chart


@dataclass(frozen=True)
class Condition:
    is_met: bool
    needed: str
    now: str


FIRST_PASS = Indicator(
    "First-pass validation", "Reviewed replies sent unchanged", Sums.first_pass, formats.percent
)
SIGNALS = (
    FIRST_PASS,
    Indicator(
        "Spec-gap rate",
        "Edits and rejections for a gap in the rules, per 1,000 conversations",
        Sums.spec_gap_rate,
        formats.number,
    ),
    Indicator(
        "Cost per resolved conversation",
        "The model, and reviewers' time",
        Sums.cost_per_resolved,
        formats.dollars,
    ),
    Indicator(
        "Oversight load",
        "Review time per 1,000 conversations",
        Sums.oversight_load,
        formats.minutes,
    ),
)
_WORK = (
    Indicator("Waiting time", "Mean, from message to decision", Sums.mean_wait, formats.seconds),
    Indicator("Review time", "Mean, from opening to decision", Sums.mean_review, formats.seconds),
    Indicator("Cache-hit rate", "Input tokens read from cache", Sums.cache_hits, formats.percent),
)
_BLOCKS = {
    "not_owed": "No refund was owed",
    "amount": "Not a valid amount",
    "currency": "The wrong currency",
    "ceiling": "Above the goodwill ceiling",
    "rejected_before": "Finance had rejected a request",
}


def conditions(standing: Standing) -> list[Condition]:
    """What earns Periodic or, once it is scheduled, what keeps it."""
    counts, kind = standing.counts, standing.phase.kind
    window = spoken_duration(standing.window)
    day = Condition(
        standing.is_old_enough,
        f"Day {standing.first_day}, counted from the first review",
        "No review yet" if standing.day is None else f"Day {standing.day}",
    )
    figure = Condition(
        standing.meets_threshold,
        f"First-pass validation of {standing.threshold}% over the last {window}",
        f"{formats.percent(standing.first_pass)} of {counts.reviews:,}" if counts.reviews else "",
    )
    if kind == Phase.Kind.PERIODIC:
        needed = f"{standing.least_sampled:,} sampled replies reviewed in that time"
        listed = [figure, Condition(standing.has_enough_reviews, needed, "")]
    else:
        is_afresh = kind == Phase.Kind.OUTPUT_GATE and counts.in_this_phase < counts.reviews
        reviews = counts.in_this_phase if is_afresh else counts.reviews
        when = f"since {moment(standing.phase.since)}" if is_afresh else "in that time"
        needed = f"{standing.periodic_reviews:,} reviews of this release {when}"
        listed = [
            day,
            figure,
            Condition(reviews >= standing.periodic_reviews, needed, f"{reviews:,}"),
        ]
    if kind != Phase.Kind.OUTPUT_GATE or standing.is_slumping:
        needed = f"No sharp fall in the latest {LATEST} reviews"
        listed.append(Condition(not standing.is_slumping, needed, ""))
    if kind == Phase.Kind.PERIODIC or standing.has_unread_sample:
        needed = f"Every sampled reply read within {spoken_duration(LONGEST_SAMPLE_WAIT.get())}"
        listed.append(Condition(not standing.has_unread_sample, needed, ""))
    if beside := standing.phase.beside:
        trial = f"Release {formats.release(beside)} is on trial"
        listed.append(Condition(False, "The end of the rollout", trial))
    if standing.paused_until and kind == Phase.Kind.OUTPUT_GATE:
        until = f"Until {moment(standing.paused_until)}"
        listed.append(Condition(False, "The end of the pause since people refused it", until))
    return listed


def figures(history: History, *, threshold: int) -> dict[str, Any]:
    whole = history.whole
    kinds = dict(Finding.Kind.choices)
    categories = {str(each.value): f"{each.label}: {each.meaning.lower()}" for each in Category}
    review_times = {str(most): label for most, label in REVIEW_TIMES.items()}
    return {
        "signals": [_signal(each, history, threshold) for each in SIGNALS],
        "releases": [
            (release, sums, [each.say(each.measure(sums)) for each in SIGNALS], _handovers(sums))
            for release, sums in history.releases().items()
        ],
        "work": [_queue_depth(history), *(_of_the_desk(each, history) for each in _WORK)],
        "queue": claims.waiting().aggregate(depth=Count("pk"), since=Min("waiting_since")),
        "whole": whole,
        "categories": charts.bars(whole.split(Sum.CATEGORY), categories, in_order=True),
        "review_times": charts.bars(whole.split(Sum.REVIEW_TOOK), review_times, in_order=True),
        "handovers": charts.bars(whole.split(Sum.HANDOVER), dict(Handover.Reason.choices)),
        "failures": charts.bars(whole.split(Sum.FAILED), kinds),
        "overrules": charts.bars(whole.split(Sum.OVERRULED), kinds),
        "blocks": charts.bars(whole.split(Sum.BLOCKED), _BLOCKS),
    }


def _signal(signal: Indicator, history: History, threshold: int) -> Panel:
    target = threshold / 100 if signal is FIRST_PASS else None
    return _panel(signal, history, history.by_release(signal.measure), target)


def _of_the_desk(indicator: Indicator, history: History) -> Panel:
    return _panel(indicator, history, {indicator.title: history.of_the_desk(indicator.measure)})


def _panel(
    indicator: Indicator,
    history: History,
    series: dict[str, list[float | None]],
    target: float | None = None,
) -> Panel:
    chart = charts.over_time(
        history.labels, series, indicator.say, is_share=indicator.is_share, target=target
    )
    means = indicator.means + (f". Dashed: {formats.percent(target)}" if target else "")
    return Panel(indicator.title, means, indicator.say(indicator.measure(history.whole)), chart)


def _queue_depth(history: History) -> Panel:
    depths = history.deepest_queue()
    chart = charts.over_time(history.labels, {"Drafts": depths}, formats.number)
    most = max(filter(None, depths), default=None)
    return Panel("Queue depth", "The most drafts waiting at once", formats.number(most), chart)


def _handovers(sums: Sums) -> int:
    return sum(sums.split(Sum.HANDOVER).values())
