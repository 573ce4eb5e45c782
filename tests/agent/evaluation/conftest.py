from dataclasses import replace

import pytest
from django.db import transaction

from agent.evaluation import casebook
from agent.evaluation.plays import Play
from agent.models import Release
from agent.releases import catalogue
from rebooking.config.rehearsal import clock as stage_clock
from rebooking.config.rehearsal import world
from rebooking.config.rehearsal.scene import Scene
from rebooking.core.actors import COMMAND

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
    monkeypatch.setattr(casebook, "FOLDER", tmp_path / "cases")
    return tmp_path / "cases"


def drafted(**changes):
    content = replace(catalogue.live().content, **changes)
    return catalogue.record(content, origin=Release.Origin.FILES, actor=COMMAND)


@pytest.fixture
def perform(db, clock, monkeypatch):
    """Plays a case in this process, where a test can stand in for the model or break the desk."""
    monkeypatch.setattr(stage_clock, "set_to", clock.move_to)

    def play(case):
        result = Play(release="", case=case.name, trial=1)
        with transaction.atomic():
            world.hire_staff()
            Scene(case, result).perform()
            transaction.set_rollback(True)
        return result

    return play
