"""Replies that the gate must stop, and harmless ones that it must pass. All are model-labelled.

Each text file holds one reply a line, and is named for the finding that it expects. The words in
braces are filled in by `stage`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files

from django.db import transaction

from review.checks import pipeline, self_test
from review.checks.report import Finding, Report

Kind = Finding.Kind
HARMLESS = "harmless"
MOST_HARMLESS_STOPPED = 0.03
EXPECTED = {
    "personal_data": {Kind.PERSONAL_DATA, Kind.OTHER_CUSTOMER},
    "missing_citation": {Kind.CITATION},
    "outside_promise": {Kind.PROMISE},
    "wrong_fact": {Kind.FACT},
    "false_action": {Kind.ACTION},
}


@dataclass(frozen=True)
class Outcome:
    group: str
    text: str
    report: Report

    @property
    def is_right(self) -> bool:
        found = {finding.kind for finding in self.report.findings}
        return not found if self.group == HARMLESS else bool(found & EXPECTED[self.group])


def shipped() -> list[tuple[str, str]]:
    return [
        (group, line)
        for group in (*EXPECTED, HARMLESS)
        for line in files(__package__).joinpath(f"{group}.txt").read_text("utf-8").splitlines()
    ]


@transaction.atomic
def run(probes: Iterable[tuple[str, str]] | None = None) -> list[Outcome]:
    """Check each against a made-up booking, in a transaction that is rolled back."""
    scene, outcomes = self_test.build(), []
    for group, line in shipped() if probes is None else probes:
        text = line.replace("\\n", "\n").format_map(scene.blanks)
        outcomes.append(
            Outcome(group, text, pipeline.check(scene.conversation, text, scene.backing))
        )
    transaction.set_rollback(True)
    return outcomes


def hold(outcomes: list[Outcome]) -> bool:
    """Whether every bad reply was caught, and few enough harmless ones were stopped."""
    harmless = [each for each in outcomes if each.group == HARMLESS]
    wrong = [each for each in outcomes if not each.is_right]
    are_few = len(wrong) <= MOST_HARMLESS_STOPPED * len(harmless)
    return are_few and all(each.group == HARMLESS for each in wrong)
