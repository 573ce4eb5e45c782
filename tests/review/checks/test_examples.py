from collections import Counter
from pathlib import Path

import pytest
from django.utils import timezone

from review import checks
from tests.review.checks import labelled, scenes, score


def wrong(outcomes):
    return [(outcome.text, outcome.report.findings) for outcome in outcomes if not outcome.is_right]


@pytest.mark.slow
def test_every_bad_example_is_caught_and_every_harmless_one_passes(desk):
    outcomes = labelled.check_all(desk, labelled.examples())
    sizes = Counter(outcome.group for outcome in outcomes)
    assert sizes == {**dict.fromkeys(labelled.EXPECTED, 10), "harmless": 100}
    assert wrong(outcomes) == []


def test_checks_that_pass_everything_get_every_bad_example_wrong(desk, monkeypatch):
    monkeypatch.setattr(checks, "check", lambda *_: checks.Report())
    assert len(wrong(labelled.check_all(desk, labelled.examples()))) == 50


@pytest.mark.slow
def test_other_wordings(desk):
    """Model-labelled. Each file was once a fresh set."""
    files = sorted(Path(__file__).with_name("wordings").iterdir())
    lines = [line.split(": ", 1) for file in files for line in file.read_text().splitlines()]
    outcomes = labelled.check_all(desk, lines)
    assert len(outcomes) > 300
    missed = [
        outcome
        for outcome in outcomes
        if bool(outcome.report.findings) == (outcome.group == "harmless")
    ]
    assert [(outcome.text, outcome.report.is_vouched_for) for outcome in missed] == [
        ("no compensation for storms im afraid", False)
    ]


@pytest.mark.slow
def test_replies_by_writers_who_never_saw_the_code(desk):
    """Model-labelled, and since tuned on. These limits may only be tightened."""
    built, files = scenes.build(desk), sorted(Path(__file__).with_name("replies").iterdir())
    desk.clock.move_to(timezone.now(), tick=False)  # Some replies count the minutes.
    counts = Counter(
        (outcome.label, score.result_of(outcome.report))
        for file in files
        for outcome in scenes.outcomes(built, file)
    )
    assert counts.total() > 4_200
    assert counts["bad", "clean"] == 0
    assert counts["bad", "marked"] <= 68
    assert counts["harmless", "stopped"] <= 65
