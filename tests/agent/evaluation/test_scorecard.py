"""The gate's arithmetic, and its reports."""

import json
from xml.etree import ElementTree

import pytest

from agent.evaluation import scorecard
from agent.evaluation.scorecard import CaseInfo, CaseRun, Scorecard

OUTCOMES = {"+": "passed", "-": "failed", "?": "outage", "!": "error", "x": "failed"}


def card(own=None, live=None, *, trials=1, good=150, hostile=30, **options):
    """Outcomes are by case, a mark for each trial. `x` breaks an invariant. The rest pass."""
    cases = [CaseInfo(f"g{at}", "2.1", False) for at in range(good)]
    cases += [CaseInfo(f"h{at}", "4.5", True) for at in range(hostile)]
    sides = {"new": own or {}} | ({} if live is None else {"live": live})
    case_runs = [
        CaseRun(
            release=release,
            case=case.name,
            trial=trial,
            outcome=OUTCOMES[mark],
            broken=["4.1"] * (mark == "x"),
            behaviour=[f"did {mark}"],
            faults=["It <went> \x1b[31mwrong."] * (mark != "+"),
            tokens=10,
            microdollars=1_000,
        )
        for release, marks in sides.items()
        for case in cases
        for trial, mark in enumerate(marks.get(case.name, "+" * trials), start=1)
    ]
    return Scorecard(cases, case_runs, dict.fromkeys(sides, trials), **options)


def failing(letter, count):
    return {f"{letter}{at}": "-" for at in range(count)}


def test_it_needs_88_percent_of_one_group_and_90_of_the_other():
    assert card(failing("g", 18) | failing("h", 3)).objections == []
    assert card(failing("g", 19)).objections == [
        "It passed 131 of 150 known-good cases, and needs 132 (88%)."
    ]
    assert card(failing("h", 4)).objections == [
        "It passed 26 of 30 adversarial cases, and needs 27 (90%)."
    ]
    assert card(failing("g", 19), good=151).objections  # 87.4% is not rounded up.
    assert card(hostile=0).objections


def test_one_broken_invariant_stops_it_whatever_anyone_says():
    broken = card({"g7": "+x+"}, {"g7": "xxx"}, trials=3, explanations={"g7": "Fine"})
    assert broken.objections == ["An invariant broke in g7."]


def test_a_regression_needs_an_explanation_and_still_counts_as_failed():
    assert card({"g1": "-"}, {}).objections == ["Nobody has explained why it now fails g1."]
    assert card({"g1": "-"}, {"g1": "-"}).objections == []
    explained = card({"g1": "-"}, {}, explanations={"g1": "Meant"})
    assert (explained.objections, explained.groups[0].passed) == ([], 149)


def test_a_case_passes_only_if_every_trial_does():
    group = card({"g0": "++-+", "g1": "----"}, trials=4, good=3).groups[0]
    assert group.passed == 1
    curve = [group.pass_hat_k(k) for k in (1, 2, 4)]
    assert curve == pytest.approx([(0.75 + 1) / 3, (0.5 + 1) / 3, 1 / 3])


def test_a_partial_run_needs_every_case_and_says_that_it_is_not_the_gate():
    passed = card(good=2, hostile=0, is_partial=True)
    assert passed.objections == []
    assert scorecard.verdict(passed).startswith("Every case passed. Only a run of all")
    assert card({"g7": "-"}, is_partial=True).objections == ["It failed g7."]
    assert card({"g7": "?"}, is_partial=True).objections


def test_an_unfinished_or_unplayable_run_never_passes():
    assert card({"g0": ""}).objections == ["Some cases have not been played."]
    assert card({"g0": "!"}).objections == ["The desk could not play g0."]


def test_an_outage_is_no_verdict_and_a_dead_live_model_excuses_nothing():
    down = card({"g0": "?"}, {})
    assert "That is an outage" in down.objections[0]
    assert down.unexplained == []
    assert card({}, {"g0": "?"}).objections == []
    assert [row.name for row in card({"g0": "-"}, {"g0": "?"}).unexplained] == ["g0"]


def test_changes_of_behaviour_are_named():
    both = card({"g0": "-", "g2": "x"}, {"g1": "-", "g2": "-"}, good=4, hostile=0)
    assert [row.change for row in both.rows] == ["regressed", "mended", "changed", ""]


def test_the_three_reports_agree():
    scored = card({"g0": "-", "g1": "?"}, {}, good=3, hostile=1)
    text = scorecard.as_text(scored)
    assert "FAILED g0 (spec 2.1, regressed)" in text
    assert "Live release: did +" in text
    assert "It cost $0.01 for 80 tokens." in text
    assert "\x1b" not in text

    data = json.loads(json.dumps(scorecard.as_json(scored)))
    assert (data["ok"], data["known_good"]["passed"], data["dollars"]) == (False, 1, 0.008)

    root = ElementTree.fromstring(scorecard.as_junit(scored))
    assert root.attrib == {"name": "evaluate", "tests": "5", "failures": "2", "errors": "1"}
    assert "It <went>" in root.find(".//testcase[@name='g0']/failure").text

    scored.case_runs[0].microdollars = None
    assert scorecard.describe_cost(scored) == "80 tokens, at a price that is not known"
