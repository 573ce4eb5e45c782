"""How often chance fools the comparison, when it is looked at all through a rollout."""

import random

import pytest

from agent.releases.comparison import Comparison, Side, Verdict
from review.oversight.tallies import Totals

USUAL = {"misses": 0.08, "failures": 0.04, "handovers": 0.15, "seconds": 20}


def side(fell_back=0, **totals):
    sums = Totals(30, is_of_one_release=True)
    sums.totals.update({name.replace("__", ":"): total for name, total in totals.items()})
    return Side(sums, fell_back)


def converse(totals, rng, *, misses, failures, handovers, seconds):
    totals["conversations"] += 1
    if rng.random() < handovers:
        totals["handover:unsure"] += 1
        return
    totals["resolved"] += 1
    for _ in range(rng.choice((1, 1, 2, 3))):
        has_failed, is_miss = rng.random() < failures, rng.random() < misses
        totals["drafts"] += 1 + has_failed
        totals["failed_drafts"] += has_failed
        totals["verdict:edited" if is_miss else "verdict:sent"] += 1
        totals["category:1"] += is_miss and rng.random() < 0.3
        totals["review_milliseconds"] += round(rng.expovariate(1 / seconds) * 1000)


def is_rolled_back(rng, *, conversations=1_000, look_every=20, **habits):
    for share in (0.1, 0.5):
        trial, live = side(), side()
        for count in range(1, conversations + 1):
            if rng.random() < share:
                converse(trial.sums.totals, rng, **USUAL | habits)
            else:
                converse(live.sums.totals, rng, **USUAL)
            if count % look_every == 0 and Comparison(trial, live).found(Verdict.WORSE):
                return True
    return False


@pytest.mark.slow
def test_an_equal_release_is_seldom_rolled_back():
    rng = random.Random(1)
    assert sum(is_rolled_back(rng) for _ in range(40)) <= 2


@pytest.mark.parametrize(
    "habit", [{"misses": 0.25}, {"failures": 0.2}, {"handovers": 1}, {"seconds": 50}], ids=str
)
def test_a_clearly_worse_one_always_is(habit):
    rng = random.Random(2)
    assert all(is_rolled_back(rng, **habit) for _ in range(15))


def test_one_whose_model_never_answers_cannot_hide_behind_the_fallback():
    worse = Comparison(side(fell_back=8), side(conversations=70)).found(Verdict.WORSE)
    assert list(map(str, worse)) == ["Fell back to the built-in engine: 100% against 0%."]


def test_doing_the_work_that_the_live_one_hands_over_is_not_held_against_it():
    working = side(conversations=100, verdict__sent=100, review_milliseconds=2_000_000)
    idle = {"conversations": 900, "verdict__sent": 90, "review_milliseconds": 1_800_000}
    assert Comparison(working, side(**idle)).found(Verdict.WORSE)
    assert not Comparison(working, side(**idle, handover__unsure=810)).found(Verdict.WORSE)


def test_a_few_early_edits_raise_only_a_doubt():
    comparison = Comparison(side(verdict__edited=4), side(verdict__sent=100))
    assert comparison.rows[0].verdict == Verdict.PERHAPS_WORSE


def test_nothing_is_concluded_from_nothing():
    assert {row.verdict for row in Comparison(side(), side()).rows} == {Verdict.UNKNOWN}
