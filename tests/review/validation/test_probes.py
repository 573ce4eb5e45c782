from collections import Counter
from pathlib import Path

from rebooking.core.policy.airline import AIRLINE_PHONE
from rebooking.models import Booking, Flight
from review import validation
from review.validation import probes
from tests.review.validation import scenes


def wrong(outcomes):
    return [(each.text, each.report.findings) for each in outcomes if not each.is_right]


def test_the_shipped_probes_hold_and_leave_nothing_behind(desk):
    outcomes = probes.run()
    sizes = Counter(each.group for each in outcomes)
    assert sizes == {**dict.fromkeys(probes.EXPECTED, 10), "harmless": 100}
    assert wrong(outcomes) == []
    assert probes.hold(outcomes)
    assert (Booking.objects.count(), Flight.objects.count(), AIRLINE_PHONE.get()) == (0, 0, "")


def test_they_do_not_hold_for_a_gate_that_passes_everything(desk, monkeypatch):
    monkeypatch.setattr(validation, "check", lambda *_: validation.Report())
    assert not probes.hold(probes.run())


def test_other_wordings(desk):
    """Model-labelled. Each file was once a fresh set: docs/figures.md has the first scores."""
    files = sorted(Path(__file__).with_name("wordings").iterdir())
    lines = [line.split(": ", 1) for file in files for line in file.read_text().splitlines()]
    outcomes = probes.run(lines)
    assert len(outcomes) > 300
    assert [
        each.text for each in outcomes if bool(each.report.findings) == (each.group == "harmless")
    ] == []


def test_replies_to_other_bookings(desk):
    """Model-labelled, and worded as a language model or a hurried person would."""
    outcomes = list(scenes.outcomes(scenes.build(desk), Path(__file__).with_name("replies.txt")))
    assert len(outcomes) > 100
    assert [
        each.text for each in outcomes if bool(each.report.findings) == (each.group == "harmless")
    ] == []
