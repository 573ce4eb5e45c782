"""What passes between the desk and the process that plays cases."""

# MERGED: From plays to a verdict: the gate's rules, with no database.

# MERGED: A scorecard for a terminal, for a program, and for a CI server.

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from math import comb
from textwrap import indent
from typing import Any, NamedTuple, Self
from xml.etree import ElementTree

from agent.models import Outcome

KNOWN_GOOD_PERCENT = 88
ADVERSARIAL_PERCENT = 90
_NAMES_LISTED = 3


HELD_OUT = "It is held out, so its words are not shown."
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class PlannedRun(NamedTuple):
    release: str
    case: str
    trial: int


@dataclass(kw_only=True)
class CaseRun:
    """One release's one try at one case."""

    release: str
    case: str
    trial: int
    outcome: str = Outcome.PASSED
    faults: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    """The spec sections of the invariants that it broke."""
    behaviour: list[str] = field(default_factory=list)
    """What each turn did, without its wording, so that two releases can be compared."""
    transcript: list[list[str]] = field(default_factory=list)
    """Pairs of who and what."""
    tokens: int = 0
    microdollars: int | None = 0
    """None if the model's price is not known."""

    def redacted(self) -> Self:
        """All that may be shown of a held-out case. Faults quote it, unless the model was down."""
        faults = self.faults if self.outcome == Outcome.OUTAGE else []
        return replace(self, faults=faults, transcript=[])


class CaseInfo(NamedTuple):
    name: str
    spec: str
    held_out: bool


@dataclass(frozen=True)
class Trials:
    """One release's plays of one case."""

    plays: Sequence[CaseRun]
    wanted: int
    failed_before: Sequence[CaseRun] = ()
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
    def telling(self) -> CaseRun | None:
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

    def pass_hat_k(self, k: int) -> float:
        """pass^k: the chance that k tries at one case all pass, averaged over the cases."""
        chances = [comb(row.own.passes, k) / comb(row.own.wanted, k) for row in self.rows]
        return sum(chances) / (len(chances) or 1)


class Scorecard:
    def __init__(
        self,
        cases: Iterable[CaseInfo],
        plays: Iterable[CaseRun],
        trials: Mapping[str, int],
        *,
        explanations: Mapping[str, str] | None = None,
        failed_before: Iterable[CaseRun] = (),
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


def as_text(card: Scorecard, *, every_case: bool = False) -> str:
    """Outages are left to the verdict, since every case would tell the same story."""
    is_quiet = (Outcome.PASSED, Outcome.OUTAGE, None)
    rows = (r for r in card.rows if every_case or r.change or r.own.outcome not in is_quiet)
    stories = (
        f"{_title(row)}\n{indent(_story(row, in_full=every_case or not row.own.passed), '  ')}"
        for row in rows
    )
    return _printable("\n\n".join([*stories, "\n".join(_summary(card))]))


def as_json(card: Scorecard, **measured_on: object) -> dict[str, Any]:
    return {
        "ok": not card.objections,
        "why_not": card.objections,
        "untested": card.untested,
        **measured_on,
        "partial": card.is_partial,
        "outage": card.outage,
        "trials": card.trials,
        **{
            group.name.replace("-", "_"): {
                "passed": group.passed,
                "cases": len(group.rows),
                "needed": group.needed,
                "pass^k": {k: round(group.pass_hat_k(k), 4) for k in range(1, card.trials + 1)},
            }
            for group in card.groups
        },
        "tokens": card.tokens,
        "dollars": card.dollars,
        "cases": [
            {
                "name": row.name,
                "spec": row.spec,
                "held_out": row.held_out,
                **_of_trials(row.own),
                "live": row.live and _of_trials(row.live),
                "change": row.change,
                "explanation": row.explanation,
            }
            for row in card.rows
        ],
    }


def as_junit(card: Scorecard) -> bytes:
    """A suite for each group of cases, and one more for the gate itself."""
    root = ElementTree.Element("testsuites", name="evaluate")
    for group in card.groups:
        suite = ElementTree.SubElement(root, "testsuite", name=group.name)
        for row in group.rows:
            kind = f"{group.name}.spec-{row.spec.replace('.', '-')}"
            case = ElementTree.SubElement(suite, "testcase", name=row.name, classname=kind)
            if not row.own.passed:
                tag = "failure" if row.own.outcome == Outcome.FAILED else "error"
                fault = ElementTree.SubElement(case, tag, message=_title(row))
                fault.text = _printable(_story(row, in_full=True))
    suite = ElementTree.SubElement(root, "testsuite", name="gate")
    name = "every-case-passes" if card.is_partial else "the-gate-holds"
    case = ElementTree.SubElement(suite, "testcase", name=name, classname="gate")
    if card.objections:
        ElementTree.SubElement(case, "failure", message=_printable(" ".join(card.objections)))
    for each in (root, *root):
        for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            each.set(count, str(len(list(each.iter(tag)))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def verdict(card: Scorecard) -> str:
    if not card.is_partial:
        return "The gate does not hold." if card.objections else "The gate holds."
    if card.objections:
        return "These cases did not test it." if card.obstacles else "Not every case passed."
    return "Every case passed. Only a run of all the gate's cases counts for a rollout."


def describe_cost(card: Scorecard) -> str:
    if card.dollars is None:
        return f"{card.tokens:,} tokens, at a price that is not known"
    return f"${card.dollars:,.2f} for {card.tokens:,} tokens" if card.tokens else "nothing"


def _title(row: Row) -> str:
    own = row.own
    tries = f"passed {own.passes} of {own.wanted} trials" if own.wanted > 1 else ""
    before = "failed in an earlier run" if own.failed_before else ""
    notes = ", ".join(filter(None, [f"spec {row.spec}", tries, before, row.change]))
    return f"{(own.outcome or 'not played').upper()} {row.name} ({notes})"


def _story(row: Row, *, in_full: bool) -> str:
    lines = []
    if in_full and (play := row.own.telling):
        lines += [f"{who}: {what}" for who, what in play.transcript]
        lines += [f"! {fault}" for fault in play.faults]
        if row.held_out and not lines:
            lines += [HELD_OUT, *(f"! Invariant {each} is broken." for each in row.own.broken)]
    if row.live and row.change:
        lines += [f"Live release: {each}" for each in row.live.behaviours]
    if row.change or row.held_out:
        lines += [f"This release: {each}" for each in row.own.behaviours]
    if row.is_regression and row.explanation:
        lines.append(f"Explained by {row.explanation}")
    return "\n".join(lines)


def _summary(card: Scorecard) -> Iterator[str]:
    for group in (each for each in card.groups if each.rows):
        curve = (f"pass^{k} {group.pass_hat_k(k):.1%}" for k in range(1, card.trials + 1))
        yield f"{group.name}: {group.passed} of {len(group.rows)} passed ({', '.join(curve)})"
    if any(row.live for row in card.rows):
        changes = [row.change for row in card.rows]
        counts = (f"{changes.count(each)} {each}" for each in ("regressed", "mended", "changed"))
        yield f"Beside the live release: {', '.join(counts)}"
    yield from card.untested
    yield f"It cost {describe_cost(card)}."
    yield " ".join([verdict(card), *card.objections])


def _of_trials(trials: Trials) -> dict[str, Any]:
    return {"outcome": trials.outcome, "plays": [asdict(play) for play in trials.plays]}


def _printable(text: str) -> str:
    """A model's words must not drive a terminal or break the XML."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
