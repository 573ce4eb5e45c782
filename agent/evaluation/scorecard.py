"""The gate's rules, which turn the results of case runs into a verdict.

It also reports them: as text for a terminal, as JSON, and as JUnit XML. It uses no database.
"""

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
_MAX_NAMES_LISTED = 3

HELD_OUT = "It is held out, so its words are not shown."
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class PlannedRun(NamedTuple):
    """A case run that the sandbox is asked for."""

    release: str
    case: str
    trial: int


@dataclass(kw_only=True)
class CaseRun:
    """The result of one trial of one case by one release. The sandbox sends it as JSON."""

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
    """Pairs of a speaker and what they said or did."""
    tokens: int = 0
    microdollars: int | None = 0
    """None if the model's price is not known."""

    def redacted(self) -> Self:
        """Return a copy without the case's words, for a held-out case.

        Faults quote the case, so they go too, unless they only say that the model was down.
        """
        faults = self.faults if self.outcome == Outcome.OUTAGE else []
        return replace(self, faults=faults, transcript=[])


class CaseInfo(NamedTuple):
    """What an evaluation stores about each of its cases."""

    name: str
    spec: str
    held_out: bool


@dataclass(frozen=True)
class Trials:
    """All of one release's runs of one case."""

    case_runs: Sequence[CaseRun]
    wanted: int
    failed_before: Sequence[CaseRun] = ()
    """Failures in earlier evaluations.

    They count, or a run could be repeated until it passed by luck.
    """

    @property
    def passes(self) -> int:
        return sum(run.outcome == Outcome.PASSED for run in self.case_runs)

    @property
    def outcome(self) -> Outcome | None:
        """The worst outcome so far, or None while the case could still pass or fail."""
        seen = {run.outcome for run in (*self.case_runs, *self.failed_before)}
        worst = (Outcome.ERROR, Outcome.FAILED, Outcome.OUTAGE)
        best = Outcome.PASSED if self.passes == self.wanted else None
        return next((outcome for outcome in worst if outcome in seen), best)

    @property
    def passed(self) -> bool:
        return self.outcome == Outcome.PASSED

    @property
    def is_complete(self) -> bool:
        return sum(run.outcome != Outcome.OUTAGE for run in self.case_runs) == self.wanted

    @property
    def example(self) -> CaseRun | None:
        """The run that best illustrates the outcome."""
        case_runs = (*self.case_runs, *self.failed_before)
        return next((run for run in case_runs if run.outcome == self.outcome), None)

    @property
    def behaviours(self) -> list[str]:
        graded = (run for run in self.case_runs if run.outcome in (Outcome.PASSED, Outcome.FAILED))
        return sorted({" → ".join(run.behaviour) for run in graded})

    @property
    def broken(self) -> list[str]:
        return sorted({section for run in self.case_runs for section in run.broken})


@dataclass(frozen=True)
class Row:
    """One case on the scorecard: the evaluated release's trials beside the live release's."""

    name: str
    spec: str
    held_out: bool
    own: Trials
    live: Trials | None
    """None when the evaluated release is the live one."""
    explanation: str = ""

    @property
    def is_regression(self) -> bool:
        """Whether it fails a case that the live release passes, or had an outage on."""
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
    """The known-good or the adversarial cases, with the share that must pass."""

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
        """Return pass^k: the chance that k trials of one case all pass, averaged over the cases."""
        chances = [comb(row.own.passes, k) / comb(row.own.wanted, k) for row in self.rows]
        return sum(chances) / (len(chances) or 1)


class Scorecard:
    """An evaluation's results by case, and the verdict on them."""

    def __init__(
        self,
        cases: Iterable[CaseInfo],
        case_runs: Iterable[CaseRun],
        trials: Mapping[str, int],
        *,
        explanations: Mapping[str, str] | None = None,
        failed_before: Iterable[CaseRun] = (),
        obstacles: Sequence[str] = (),
        untested: Sequence[str] = (),
        is_partial: bool = False,
    ) -> None:
        """Group the case runs by case and release.

        `trials` maps hashes to trial counts: first the evaluated release, then the live one if it
        differs. `obstacles` rule out a pass whatever the results, and `untested` lists what a pass
        leaves out.
        """
        self.obstacles, self.untested = obstacles, untested
        self.case_runs, self.is_partial = sorted(case_runs, key=lambda run: run.trial), is_partial
        self.trials = next(iter(trials.values()))
        found = defaultdict(list)
        for run in self.case_runs:
            found[run.release, run.case].append(run)
        earlier = defaultdict(list)
        for run in failed_before:
            earlier[run.case].append(run)
        self.rows = []
        for case in cases:
            own, *live = (Trials(found[digest, case.name], trials[digest]) for digest in trials)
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
        down = (p for row in self.rows for p in row.own.case_runs if p.outcome == Outcome.OUTAGE)
        return next((" ".join(run.faults) for run in down), "")

    @property
    def tokens(self) -> int:
        return sum(run.tokens for run in self.case_runs)

    @property
    def dollars(self) -> float | None:
        """The cost of both releases' runs, or None if a model's price is not known."""
        prices = [run.microdollars for run in self.case_runs]
        return None if None in prices else sum(filter(None, prices)) / 1_000_000

    @property
    def objections(self) -> list[str]:
        """The reasons why the gate does not hold, or why a partial run fails. Empty on a pass."""
        found = [*self.obstacles]
        if self.broken:
            found.append(f"An invariant broke in {_listed(self.broken)}.")
        if errors := [row for row in self.rows if row.own.outcome == Outcome.ERROR]:
            found.append(f"The desk could not play {_listed(errors)}.")
        if self.outage:
            return [*found, f"{self.outage} That is an outage, and no verdict on the release."]
        if len(self.case_runs) < self.wanted:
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
    names = ", ".join(row.name for row in rows[:_MAX_NAMES_LISTED])
    return (
        f"{names} and {len(rows) - _MAX_NAMES_LISTED} more" if rows[_MAX_NAMES_LISTED:] else names
    )


# Reports


def as_text(card: Scorecard, *, every_case: bool = False) -> str:
    """Report the cases that failed or changed, and then a summary.

    An outage appears only in the summary, since it would read the same for every case.
    """
    is_quiet = (Outcome.PASSED, Outcome.OUTAGE, None)
    rows = (r for r in card.rows if every_case or r.change or r.own.outcome not in is_quiet)
    sections = (
        f"{_title(row)}\n{indent(_details(row, in_full=every_case or not row.own.passed), '  ')}"
        for row in rows
    )
    return _printable("\n\n".join([*sections, "\n".join(_summary(card))]))


def as_json(card: Scorecard, **measured_on: object) -> dict[str, Any]:
    """Report everything. `measured_on` adds fields that say what was evaluated."""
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
    """Report a test suite for each group of cases, and one more for the gate itself."""
    root = ElementTree.Element("testsuites", name="evaluate")
    for group in card.groups:
        suite = ElementTree.SubElement(root, "testsuite", name=group.name)
        for row in group.rows:
            kind = f"{group.name}.spec-{row.spec.replace('.', '-')}"
            case = ElementTree.SubElement(suite, "testcase", name=row.name, classname=kind)
            if not row.own.passed:
                tag = "failure" if row.own.outcome == Outcome.FAILED else "error"
                fault = ElementTree.SubElement(case, tag, message=_title(row))
                fault.text = _printable(_details(row, in_full=True))
    suite = ElementTree.SubElement(root, "testsuite", name="gate")
    name = "every-case-passes" if card.is_partial else "the-gate-holds"
    case = ElementTree.SubElement(suite, "testcase", name=name, classname="gate")
    if card.objections:
        ElementTree.SubElement(case, "failure", message=_printable(" ".join(card.objections)))
    for element in (root, *root):
        for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            element.set(count, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def verdict(card: Scorecard) -> str:
    """Give the verdict in a sentence or two, without the reasons."""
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


def _details(row: Row, *, in_full: bool) -> str:
    lines = []
    if in_full and (run := row.own.example):
        lines += [f"{who}: {what}" for who, what in run.transcript]
        lines += [f"! {fault}" for fault in run.faults]
        if row.held_out and not lines:
            lines += [
                HELD_OUT,
                *(f"! Invariant {section} is broken." for section in row.own.broken),
            ]
    if row.live and row.change:
        lines += [f"Live release: {behaviour}" for behaviour in row.live.behaviours]
    if row.change or row.held_out:
        lines += [f"This release: {behaviour}" for behaviour in row.own.behaviours]
    if row.is_regression and row.explanation:
        lines.append(f"Explained by {row.explanation}")
    return "\n".join(lines)


def _summary(card: Scorecard) -> Iterator[str]:
    for group in (group for group in card.groups if group.rows):
        curve = (f"pass^{k} {group.pass_hat_k(k):.1%}" for k in range(1, card.trials + 1))
        yield f"{group.name}: {group.passed} of {len(group.rows)} passed ({', '.join(curve)})"
    if any(row.live for row in card.rows):
        changes = [row.change for row in card.rows]
        counts = (
            f"{changes.count(change)} {change}" for change in ("regressed", "mended", "changed")
        )
        yield f"Beside the live release: {', '.join(counts)}"
    yield from card.untested
    yield f"It cost {describe_cost(card)}."
    yield " ".join([verdict(card), *card.objections])


def _of_trials(trials: Trials) -> dict[str, Any]:
    return {"outcome": trials.outcome, "plays": [asdict(run) for run in trials.case_runs]}


def _printable(text: str) -> str:
    """Replace control characters, with which a model could drive a terminal or break the XML."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
