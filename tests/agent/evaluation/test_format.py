from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agent.evaluation import grading, notation, suite
from rebooking.core.errors import Invalid, NotFound

CASE = """
- name: plain
  spec: 2.1
  flights:
    - B6 507 EWR-FLL Mon 07:00-10:05, cancelled
  booking: {passengers: Ada Okafor, flights: B6 507}
  conversation:
    - says: Rebook me
      expect: {offers: flights}
"""
MISTAKES = {
    ("spec: 2.1", "spec: 9.9"): "a.yaml, case plain, spec: “9.9” is not one of: 1, 2,",
    ("Rebook me", "yes"): "conversation 1 says 1: YAML reads a bare yes",
    ("{offers:", "{ofers:"): "conversation 1 expect ofers: There is no such field.",
    ("offers: flights", "calls: pay"): "“pay” is not one of: get_booking",
    ("offers: flights", "hands_over: bored"): "“bored” is not one of: yes, no,",
    ("offers: flights", "offers: B6 1"): "case plain: B6 1 is not among its flights.",
    ("offers: flights", "offers: cash"): "“cash” is not a card.",
    ("offers: flights", ""): "No step expects anything.",
    ("offers: flights", "offers: refund, offers: money"): "a.yaml, line 9: “offers” is given twice",
    ("Mon 07:00", "Mon 7am"): "flights 1: “B6 507 EWR-FLL Mon 7am-10:05, cancelled” should begin",
    ("Mon 07", "Mom 07"): "“Mom” is not a day.",
    ("EWR-", "QQQ-"): "QQQ",
    (", cancelled", ", canceled"): "“canceled” is not a note on a flight.",
    ("cancelled", "cancelled\n    - B6 507 EWR-FLL Tue 07:00-10:05"): "flies on several days",
    ("Ada Okafor", "Ada"): "Give a first name and a last name.",
    ("says: Rebook me", "says: Hi\n      wait: 5m"): "A step has exactly one of",
    ("says: Rebook me", "wait: 5m"): "The passenger never says anything.",
    ("name: plain", "name: Plain Case"): "Use small letters, digits and hyphens.",
    ("Rebook me", "!!python/name:len"): "line 8: could not determine a constructor",
    ("Rebook me", "Listen: rebook me"): "a.yaml, line 8",
    ("spec: 2.1", "spec: 2027-13-45"): "a.yaml cannot be read as YAML",
    ("spec: 2.1", "spec: 2.1\n  about: &a [*a]"): "It holds more than 5,000 values.",
    (CASE, "name: plain"): "should be a list of cases",
    (CASE, "- 7"): "a.yaml, case 1: This should be a set of fields.",
}


@pytest.mark.parametrize(("change", "complaint"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_is_reported_by_file_case_and_field(change, complaint):
    with pytest.raises(Invalid) as refusal:
        suite.read(CASE.replace(*change), "a.yaml")
    assert complaint in str(refusal.value)


def test_times_are_local_and_a_flight_lands_at_the_first_such_time():
    overnight = notation.FlightLine.parse("BA 112 JFK-LHR Mon 18:30-06:30, delayed 4h, 2 business")
    assert overnight.departs == datetime(2027, 2, 8, 23, 30, tzinfo=UTC)
    assert overnight.arrives - overnight.departs == timedelta(hours=7)
    assert (overnight.status, overnight.delay) == ("delayed", timedelta(hours=4))
    assert overnight.seats == {"seats_free": 9, "seats_business": 2}
    over_the_date_line = notation.FlightLine.parse("NH 106 HND-LAX Tue 00:50-17:50")
    assert over_the_date_line.arrives - over_the_date_line.departs == timedelta(hours=10)


def test_the_folder_decides_what_is_held_out_and_names_are_unique(tmp_path):
    (tmp_path / "held_out").mkdir()
    (tmp_path / "a.yaml").write_text(f"\ufeff{CASE}")
    (tmp_path / "held_out/b.yml").write_text(CASE.replace("plain", "sly"))
    entries = suite.in_files(tmp_path)
    assert {entry.name: entry.held_out for entry in entries} == {
        "plain": False,
        "sly": True,
    }
    assert [entry.name for entry in suite.named(entries, ["s*"])] == ["sly"]
    with pytest.raises(NotFound, match="plane"):
        suite.named(entries, ["plain", "plane"])
    (tmp_path / "c.yaml").write_text(CASE)
    with pytest.raises(Invalid, match=r"c\.yaml, case plain: Another case has this name"):
        suite.in_files(tmp_path)


def test_the_manuals_example_is_a_case():
    manual = (Path(__file__).parents[3] / "docs/reference/cases.md").read_text()
    assert suite.read(manual.split("```yaml")[1].split("```")[0], "the manual")


def test_a_phrase_is_matched_as_whole_words_and_figures():
    reply = "We’ll send $1,212.50 for\nB6 611."
    for phrase in ("we'll", "1,212.50", "$1,212.50", "for b6 611"):
        assert grading.contains_phrase(reply, phrase), phrase
    for phrase in ("212.50", "B6 61", "end", "50"):
        assert not grading.contains_phrase(reply, phrase), phrase
