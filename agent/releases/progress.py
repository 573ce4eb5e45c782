"""How the present step of a rollout is going."""

from collections import Counter
from datetime import datetime, timedelta
from functools import cached_property

from django.utils import timezone

from agent.evaluation import gate
from agent.models import Rollout
from agent.releases.comparison import Comparison, Side, Verdict
from agent.runtime import assignment
from rebooking.core.durations import spoken_duration
from rebooking.core.releases import ROLLOUT_REVIEWS, ROLLOUT_STEP_TIME
from rebooking.core.templatetags import roughly
from review.oversight import measures
from review.oversight.dashboard import Condition
from review.oversight.sums import Sums

_A_MOMENT = timedelta(seconds=1)


def tallied_so_far(rollout: Rollout, now: datetime) -> dict[str, dict[str, int]]:
    """Tallies go by the hour, so a step notes what its first hour held before it began."""
    digests = (rollout.release_id, rollout.against_id or "")
    return {
        name: dict(measures.sums_of(name, since=now, until=now + _A_MOMENT).totals)
        for name in (*digests, *map(assignment.as_fallback, digests))
    }


class Progress:
    """Both releases are judged over the same span, so that a storm falls on both alike."""

    def __init__(self, rollout: Rollout) -> None:
        self.rollout = rollout
        self.until = rollout.judged_until or timezone.now()

    @cached_property
    def comparison(self) -> Comparison:
        rollout = self.rollout
        return Comparison(self._side(rollout.release_id), self._side(rollout.against_id or ""))

    @cached_property
    def conditions(self) -> list[Condition]:
        """What the next step needs."""
        return [*self._signal_conditions, self._gate_condition]

    @property
    def is_ready(self) -> bool:
        """The gate is asked last, since that reads a whole evaluation."""
        return all(each.is_met for each in self._signal_conditions) and self._gate_condition.is_met

    @cached_property
    def _gate_condition(self) -> Condition:
        why = gate.why_not_further(self.rollout.release)
        return Condition(not why, "Its latest full evaluation passed", why)

    @cached_property
    def _signal_conditions(self) -> list[Condition]:
        trial, live = self.comparison.trial, self.comparison.live
        length, least = ROLLOUT_STEP_TIME.get(), ROLLOUT_REVIEWS.get()
        so_far = self.until - self.rollout.step_began_at
        # Hand-overs count here, or a live release that is broken could never be replaced.
        yardstick = live.sums.reviews + live.handovers + live.fell_back
        doubts = self.comparison.found(Verdict.PERHAPS_WORSE, Verdict.WORSE)
        return [
            Condition(
                so_far >= length,
                f"{spoken_duration(length)} at {self.rollout.percent}%",
                roughly(so_far),
            ),
            Condition(
                trial.sums.reviews >= least,
                f"{least:,} reviews of the new release",
                f"{trial.sums.reviews:,}",
            ),
            Condition(
                yardstick >= least,
                f"{least:,} reviews or hand-overs of the live one",
                f"{yardstick:,}",
            ),
            Condition(not doubts, "No signal worse", ", ".join(row.label for row in doubts)),
        ]

    def _side(self, digest: str) -> Side:
        return Side(self._sums(digest), self._sums(assignment.as_fallback(digest)).conversations)

    def _sums(self, name: str) -> Sums:
        since = self.rollout.step_began_at
        sums = measures.sums_of(name, since=since, until=self.until + _A_MOMENT)
        sums.totals -= Counter(self.rollout.tallied_before.get(name, {}))
        return sums
