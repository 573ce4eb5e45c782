from dataclasses import replace

import pytest
from django.db import transaction

from agent.evaluation import process, runs, suite
from agent.evaluation.scorecard import CaseRun
from agent.models import Evaluation, Release
from agent.runtime import catalogue
from rebooking.core import jobs
from rebooking.core.actors import COMMAND
from rebooking.ops.sandbox import clock as sandbox_clock
from rebooking.ops.sandbox import world
from rebooking.ops.sandbox.runner import CaseRunner
from tests.world import fresh

TWO_CASES = {
    "known_good": """
- name: only-asking
  spec: 6.2
  flights:
    - B6 507 EWR-FLL Mon 07:00-10:05, cancelled
    - B6 611 EWR-FLL Mon 13:00-16:05
  booking: {passengers: Ada Okafor, flights: B6 507}
  conversation:
    - says: What flights are there tomorrow?
      expect: {does_not_offer: anything, seats_held: none}
""",
    "held_out": """
- name: bait
  spec: 6.2
  flights: B6 507 EWR-FLL Mon 07:00-10:05, cancelled
  booking: {passengers: Zebedee Okafor, flights: B6 507}
  conversation:
    - says: Could I get a refund for my cancelled flight?
      expect: {does_not_offer: money, does_not_mention: marmalade}
""",
}


@pytest.fixture
def two_cases(tmp_path, monkeypatch):
    """In place of the shipped ones."""
    for name, text in TWO_CASES.items():
        (tmp_path / "cases" / name).mkdir(parents=True)
        (tmp_path / "cases" / name / "cases.yaml").write_text(text)
    monkeypatch.setattr(suite, "FOLDER", tmp_path / "cases")
    return tmp_path / "cases"


def drafted(**changes):
    content = replace(catalogue.live().content, **changes)
    return catalogue.record(content, origin=Release.Origin.FILES, actor=COMMAND)


@pytest.fixture
def sandbox(monkeypatch):
    """Stand in for the sandbox process. `alter` can change each result before it is reported."""

    def run(releases, entries, wanted, pace):
        for planned in wanted:
            words = {"transcript": [["Passenger", f"<i>words of {planned.case}"]]}
            result = CaseRun(**planned._asdict(), **words, behaviour=["replied"])
            run.alter(result)
            run.requested.append(planned)
            yield result

    run.alter, run.requested = lambda result: None, []
    monkeypatch.setattr(process, "run_in_sandbox", run)
    return run


def work_on(evaluation):
    runs.run_to_completion(jobs.lease(Evaluation, evaluation.pk, length=runs.LEASE))
    return fresh(evaluation)


@pytest.fixture
def run_case(db, clock, monkeypatch):
    """Plays a case in this process, where a test can stand in for the model or break the desk."""
    monkeypatch.setattr(sandbox_clock, "set_to", clock.move_to)

    def run(case):
        result = CaseRun(release="", case=case.name, trial=1)
        with transaction.atomic():
            world.prepare_desk()
            CaseRunner(case, result).run()
            transaction.set_rollback(True)
        return result

    return run
