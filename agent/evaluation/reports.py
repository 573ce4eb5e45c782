"""A scorecard for a terminal, for a program, and for a CI server."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from textwrap import indent
from typing import Any
from xml.etree import ElementTree

from agent.evaluation.plays import Outcome
from agent.evaluation.scorecard import Row, Scorecard, Trials

HELD_OUT = "It is held out, so its words are not shown."
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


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
                "pass^k": {k: round(group.pass_to_the(k), 4) for k in range(1, card.trials + 1)},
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


def cost(card: Scorecard) -> str:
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
        curve = (f"pass^{k} {group.pass_to_the(k):.1%}" for k in range(1, card.trials + 1))
        yield f"{group.name}: {group.passed} of {len(group.rows)} passed ({', '.join(curve)})"
    if any(row.live for row in card.rows):
        changes = [row.change for row in card.rows]
        counts = (f"{changes.count(each)} {each}" for each in ("regressed", "mended", "changed"))
        yield f"Beside the live release: {', '.join(counts)}"
    yield from card.untested
    yield f"It cost {cost(card)}."
    yield " ".join([verdict(card), *card.objections])


def _of_trials(trials: Trials) -> dict[str, Any]:
    return {"outcome": trials.outcome, "plays": [asdict(play) for play in trials.plays]}


def _printable(text: str) -> str:
    """A model's words must not drive a terminal or break the XML."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
