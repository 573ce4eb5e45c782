"""Whether one release's signals are worse than another's by more than chance explains.

Each signal gets a z-score: how many standard errors it lies beyond a small tolerance, on the bad
side. The figures are looked at every few seconds, so the bar for rolling back is set high.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from review.models import Category, Handover, Review
from review.oversight import formats
from review.oversight.sums import Sum, Sums, ratio

CLEARLY = 3.3
PERHAPS = 1.28
COUNT_TOLERANCE = 1.1
AMOUNT_TOLERANCE = 1.2
AMOUNT_SPREAD = 1.5
"""Assumed, since tallies keep no variance: one conversation's standard deviation over the mean."""
FEWEST_FOR_AMOUNTS = 10
FEWEST_MISHAPS = 5
"""Fewer can raise a doubt but end nothing, or one early edit would roll a release back."""


class Verdict(StrEnum):
    UNKNOWN = "Too little to compare"
    NO_WORSE = "No worse"
    EXCUSED = "Higher, as it hands over less"
    PERHAPS_WORSE = "Perhaps worse"
    WORSE = "Worse"


@dataclass(frozen=True)
class Side:
    """One release's tallies."""

    sums: Sums
    fell_back: int = 0
    """Conversations in which the built-in engine stood in for its model."""

    @property
    def handovers(self) -> int:
        by_reason = self.sums.split(Sum.HANDOVER)
        return sum(by_reason.values()) - by_reason.get(Handover.Reason.KILL_SWITCH, 0)

    @property
    def misses(self) -> int:
        return self.sums.reviews - self.sums.totals[Sum.VERDICT.of(Review.Verdict.SENT)]


@dataclass(frozen=True)
class Row:
    label: str
    trial: str
    live: str
    verdict: Verdict

    def __str__(self) -> str:
        return f"{self.label}: {self.trial} against {self.live}."

    @property
    def tone(self) -> str:
        tones = {Verdict.NO_WORSE: "good", Verdict.PERHAPS_WORSE: "warn", Verdict.WORSE: "bad"}
        return tones.get(self.verdict, "")


Count = Callable[[Side], tuple[int, int]]
"""How often something bad happened, and out of how many chances."""


@dataclass(frozen=True)
class Comparison:
    trial: Side
    live: Side

    @cached_property
    def rows(self) -> list[Row]:
        per_conversation = [
            self._row("Spec-gap rate", Sums.spec_gap_rate, formats.number, self._z(_spec_gaps)),
            self._amount(
                "Cost per resolved conversation",
                Sums.cost_per_resolved,
                formats.dollars,
                lambda sums: sums.totals[Sum.RESOLVED],
            ),
            self._amount(
                "Oversight load",
                Sums.oversight_load,
                formats.minutes,
                lambda sums: sums.conversations,
            ),
        ]
        # A release that hands everything over has no reviews to pay for, and no gaps to find.
        if (excess_of_counts(_handovers(self.live), _handovers(self.trial)) or 0) >= CLEARLY:
            per_conversation = [_excused(row) for row in per_conversation]
        return [
            self._row("First-pass validation", Sums.first_pass, formats.percent, self._z(_misses)),
            *per_conversation,
            self._share("Drafts that failed the checks", _failed_drafts),
            self._share("Hand-overs per conversation", _handovers),
            self._share("Fell back to the built-in engine", _fallbacks),
        ]

    def found(self, *verdicts: Verdict) -> list[Row]:
        return [row for row in self.rows if row.verdict in verdicts]

    def _z(self, count: Count) -> float | None:
        return excess_of_counts(count(self.trial), count(self.live))

    def _row(
        self,
        label: str,
        measure: Callable[[Sums], float | None],
        say: Callable[[float | None], str],
        z: float | None,
    ) -> Row:
        return Row(label, say(measure(self.trial.sums)), say(measure(self.live.sums)), _verdict(z))

    def _share(self, label: str, count: Count) -> Row:
        trial, live = (formats.percent(ratio(*count(side))) for side in (self.trial, self.live))
        return Row(label, trial, live, _verdict(self._z(count)))

    def _amount(
        self,
        label: str,
        measure: Callable[[Sums], float | None],
        say: Callable[[float | None], str],
        size: Callable[[Sums], int],
    ) -> Row:
        trial, live = ((measure(side.sums), size(side.sums)) for side in (self.trial, self.live))
        return self._row(label, measure, say, excess_of_means(trial, live))


def excess_of_counts(trial: tuple[int, int], live: tuple[int, int]) -> float | None:
    """The likelihood-ratio test of two Poisson rates, which holds up for small counts."""
    (ours, our_chances), (theirs, their_chances) = trial, live
    if min(our_chances, their_chances) <= 0:
        return None
    allowed = our_chances * COUNT_TOLERANCE
    expected = (ours + theirs) * allowed / (allowed + their_chances)
    pairs = ((ours, expected), (theirs, ours + theirs - expected))
    deviance = 2 * sum(seen * math.log(seen / due) for seen, due in pairs if seen > 0)
    z = math.copysign(math.sqrt(max(deviance, 0)), ours - expected)
    return z if ours >= FEWEST_MISHAPS else min(z, PERHAPS)


def excess_of_means(
    trial: tuple[float | None, int], live: tuple[float | None, int]
) -> float | None:
    (ours, our_size), (theirs, their_size) = trial, live
    if ours is None or not theirs or min(our_size, their_size) < FEWEST_FOR_AMOUNTS:
        return None
    error = AMOUNT_SPREAD * math.sqrt(1 / our_size + 1 / their_size)
    return math.log(ours / theirs / AMOUNT_TOLERANCE) / error if ours > 0 else -math.inf


def _verdict(z: float | None) -> Verdict:
    if z is None:
        return Verdict.UNKNOWN
    if z >= CLEARLY:
        return Verdict.WORSE
    return Verdict.PERHAPS_WORSE if z >= PERHAPS else Verdict.NO_WORSE


def _excused(row: Row) -> Row:
    is_against_it = row.verdict in (Verdict.WORSE, Verdict.PERHAPS_WORSE)
    return replace(row, verdict=Verdict.EXCUSED) if is_against_it else row


def _misses(side: Side) -> tuple[int, int]:
    return side.misses, side.sums.reviews


def _spec_gaps(side: Side) -> tuple[int, int]:
    return side.sums.totals[Sum.CATEGORY.of(Category.SPEC)], side.sums.conversations


def _failed_drafts(side: Side) -> tuple[int, int]:
    return side.sums.totals[Sum.FAILED_DRAFTS], side.sums.totals[Sum.DRAFTS]


def _handovers(side: Side) -> tuple[int, int]:
    return side.handovers, side.sums.conversations


def _fallbacks(side: Side) -> tuple[int, int]:
    return side.fell_back, side.fell_back + side.sums.conversations
