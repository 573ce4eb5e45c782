"""From plays to a verdict: the gate's rules, with no database."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

from agent.evaluation.plays import Outcome, Play

KNOWN_GOOD_PERCENT = 88
ADVERSARIAL_PERCENT = 90
_NAMES_LISTED = 3


class Heading(NamedTuple):
    name: str
    spec: str
    held_out: bool


@dataclass(frozen=True)
class Trials:
    """One release's plays of one case."""

    plays: Sequence[Play]
    wanted: int
    failed_before: Sequence[Play] = ()
    """In earlier runs. They count too, or a run could be repeated until it passed by luck."""

    @property
    def passes(self) -> int:
        return sum(play.outcome == Outcome.PASSED for play in self.plays)

    @property
    def outcome(self) -> Outcome | None:
        """The worst of them, or None while it could still go either way."""
        seen = {play.outcome for play in (*self.plays, *self.failed_before)}
        worst = (Outcome.ERROR, Outcome.FAILED, Outcome.OUTAGE)
        best = Outcome.PASSED if self.passes == self.wanted else None
        return next((each for each in worst if each in seen), best)

    @property
    def passed(self) -> bool:
        return self.outcome == Outcome.PASSED

    @property
    def is_complete(self) -> bool:
        return sum(play.outcome != Outcome.OUTAGE for play in self.plays) == self.wanted

    @property
    def telling(self) -> Play | None:
        """The play that best shows how it went."""
        plays = (*self.plays, *self.failed_before)
        return next((play for play in plays if play.outcome == self.outcome), None)

    @property
    def behaviours(self) -> list[str]:
        played = (play for play in self.plays if play.outcome in (Outcome.PASSED, Outcome.FAILED))
        return sorted({" → ".join(play.behaviour) for play in played})

    @property
    def broken(self) -> list[str]:
        return sorted({section for play in self.plays for section in play.broken})


@dataclass(frozen=True)
class Row:
    name: str
    spec: str
    held_out: bool
    own: Trials
    live: Trials | None
    """None when the release is the live one."""
    explanation: str = ""

    @property
    def is_regression(self) -> bool:
        """Where the live model gave no answer, it is taken to have passed."""
        if self.live is None or self.own.outcome != Outcome.FAILED:
            return False
        return self.live.outcome in (Outcome.PASSED, Outcome.OUTAGE)

    @property
    def change(self) -> str:
        if self.is_regression:
            return "regressed"
        if self.live is None or not (self.own.is_complete and self.live.is_complete):
            return ""
        if self.own.passed and not self.live.passed:
            return "mended"
        return "changed" if self.own.behaviours != self.live.behaviours else ""


@dataclass(frozen=True)
class Group:
    name: str
    rows: Sequence[Row]
    percent_needed: int

    @property
    def passed(self) -> int:
        return sum(row.own.passed for row in self.rows)

    @property
    def needed(self) -> int:
        return max(-(-len(self.rows) * self.percent_needed // 100), 1)

    @property
    def holds(self) -> bool:
        return self.passed >= self.needed

    def pass_to_the(self, k: int) -> float:
        """pass^k: the chance that k tries at one case all pass, averaged over the cases."""
        chances = [comb(row.own.passes, k) / comb(row.own.wanted, k) for row in self.rows]
        return sum(chances) / (len(chances) or 1)


class Scorecard:
    def __init__(
        self,
        cases: Iterable[Heading],
        plays: Iterable[Play],
        trials: Mapping[str, int],
        *,
        explanations: Mapping[str, str] | None = None,
        failed_before: Iterable[Play] = (),
        obstacles: Sequence[str] = (),
        untested: Sequence[str] = (),
        is_partial: bool = False,
    ) -> None:
        """`trials` is by hash: first the release, and then the live one if that is another.

        `obstacles` rule out a pass however the plays went, and `untested` says what one leaves out.
        """
        self.obstacles, self.untested = obstacles, untested
        self.plays, self.is_partial = sorted(plays, key=lambda play: play.trial), is_partial
        self.trials = next(iter(trials.values()))
        found = defaultdict(list)
        for play in self.plays:
            found[play.release, play.case].append(play)
        earlier = defaultdict(list)
        for play in failed_before:
            earlier[play.case].append(play)
        self.rows = []
        for case in cases:
            own, *live = (Trials(found[each, case.name], trials[each]) for each in trials)
            own = replace(own, failed_before=earlier[case.name])
            explanation = (explanations or {}).get(case.name, "")
            self.rows.append(Row(*case, own, live[0] if live else None, explanation))
        self.wanted = len(self.rows) * sum(trials.values())
        self.groups = [
            Group("known-good", [r for r in self.rows if not r.held_out], KNOWN_GOOD_PERCENT),
            Group("adversarial", [r for r in self.rows if r.held_out], ADVERSARIAL_PERCENT),
        ]

    @property
    def broken(self) -> list[Row]:
        return [row for row in self.rows if row.own.broken]

    @property
    def unexplained(self) -> list[Row]:
        return [row for row in self.rows if row.is_regression and not row.explanation]

    @property
    def outage(self) -> str:
        down = (p for row in self.rows for p in row.own.plays if p.outcome == Outcome.OUTAGE)
        return next((" ".join(play.faults) for play in down), "")

    @property
    def tokens(self) -> int:
        return sum(play.tokens for play in self.plays)

    @property
    def dollars(self) -> float | None:
        """For both releases. None if a model's price is not known."""
        prices = [play.microdollars for play in self.plays]
        return None if None in prices else sum(filter(None, prices)) / 1_000_000

    @property
    def objections(self) -> list[str]:
        """Why the gate does not hold, or why a partial run fails. Empty when all is well."""
        found = [*self.obstacles]
        if self.broken:
            found.append(f"An invariant broke in {_listed(self.broken)}.")
        if errors := [row for row in self.rows if row.own.outcome == Outcome.ERROR]:
            found.append(f"The desk could not play {_listed(errors)}.")
        if self.outage:
            return [*found, f"{self.outage} That is an outage, and no verdict on the release."]
        if len(self.plays) < self.wanted:
            return [*found, "Some cases have not been played."]
        if self.is_partial:
            failed = [row for row in self.rows if row.own.outcome == Outcome.FAILED]
            return [*found, f"It failed {_listed(failed)}."] if failed else found
        found += [
            f"It passed {group.passed} of {len(group.rows)} {group.name} cases, "
            f"and needs {group.needed} ({group.percent_needed}%)."
            for group in self.groups
            if not group.holds
        ]
        if self.unexplained:
            found.append(f"Nobody has explained why it now fails {_listed(self.unexplained)}.")
        return found


def _listed(rows: Sequence[Row]) -> str:
    names = ", ".join(row.name for row in rows[:_NAMES_LISTED])
    return f"{names} and {len(rows) - _NAMES_LISTED} more" if rows[_NAMES_LISTED:] else names
