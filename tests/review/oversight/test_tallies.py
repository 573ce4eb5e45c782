"""The dashboard's figures, against sums worked out by hand."""

from dataclasses import make_dataclass
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from agent.models import Turn
from rebooking.core import chain, events
from rebooking.core.actors import DESK, Actor
from rebooking.core.models import ActorKind
from review.checks.objections import Overruling, Stopped
from review.conversations import handover
from review.models import Category, Handover, Tally
from review.oversight import tallies
from review.oversight.dashboard import SPANS, History
from review.oversight.tallies import Metric
from review.queue import decisions
from tests.review.helpers import drafted
from tests.review.oversight.helpers import (
    NEXT_RELEASE,
    RELEASE,
    admitted,
    catch_up,
    passenger,
    review,
)
from tests.world import START

Signals = make_dataclass(
    "Signals",
    [
        "reviews",
        "conversations",
        "first_pass",
        "spec_gap_rate",
        "cost_per_resolved",
        "oversight_load",
    ],
)


def signals(release=RELEASE, since=START, until=None):
    catch_up()
    sums = tallies.totals_of(release, since=since, until=until or timezone.now())
    four = (sums.first_pass, sums.spec_gap_rate, sums.cost_per_resolved, sums.oversight_load)
    return Signals(sums.reviews, sums.conversations, *(signal() for signal in four))


def history(span="7d"):
    catch_up()
    return History(SPANS[span])


def stored():
    return set(Tally.objects.exclude(total=0).values_list("grain", "starts", "of", "name", "total"))


@transaction.atomic
def log_for(draft, kind, **data):
    turn = Turn.objects.filter(message=draft.answers).first()
    events.record(kind, turn, actor=Actor(ActorKind.ASSISTANT, draft.release), **data)


@pytest.fixture
def a_morning(desk):
    """Four conversations of one release, reviewed for 30 s each, and one of the next."""
    four = [admitted(desk) for _ in range(4)]
    for draft in four:
        log_for(draft, "turn.ended", input_tokens=1000, cache_read_tokens=750, microdollars=50_000)
    log_for(four[0], "guardian.blocked", blocked_by="ceiling")
    review(desk, four[0], seconds=30)
    review(desk, four[1], seconds=30)
    review(desk, four[2], seconds=30, text="Hello, Ada.", category=Category.SPEC)
    review(desk, four[3], seconds=30, text=None, category=Category.SCOPE)
    review(desk, admitted(desk, release=NEXT_RELEASE), seconds=6)


def test_the_four_signals_are_counted_for_each_release(a_morning):
    assert vars(signals()) == pytest.approx(
        {
            "reviews": 4,
            "conversations": 4,
            "first_pass": 0.5,
            "spec_gap_rate": 250,
            "cost_per_resolved": (0.20 + 1.00) / 3,  # Two minutes at $30 an hour.
            "oversight_load": 500,
        },
        rel=0.05,  # The clock runs on while the test does.
    )
    assert (signals(NEXT_RELEASE).reviews, signals(NEXT_RELEASE).first_pass) == (1, 1)


def test_a_span_with_nothing_in_it_has_no_signals(a_morning):
    hour = timedelta(hours=1)
    nothing = Signals(0, 0, None, None, None, None)

    assert signals(since=START - hour, until=START) == nothing
    assert signals(since=START + hour, until=START + 2 * hour) == nothing


def test_the_desk_s_other_figures(a_morning):
    for span in SPANS:
        whole = history(span).whole
        assert whole.split(Metric.CATEGORY) == {"1": 1, "3": 1}
        assert whole.split(Metric.HANDOVER) == {"draft_rejected": 1}
        assert whole.split(Metric.BLOCKED) == {"ceiling": 1}
        assert whole.cache_hits() == 0.75
        assert whole.mean_wait() == pytest.approx((30 + 60 + 90 + 120 + 6) / 5, abs=8)


def test_failed_and_overruled_checks_are_counted_by_kind(desk):
    false_sum = "Your refund is $9,999.00."
    booking = passenger(desk)
    drafted(desk, booking, text=false_sum)
    draft = admitted(desk)
    with pytest.raises(Stopped) as stopped:
        decisions.send(draft, text=false_sum, category=1, actor=desk.reviewer)
    overruling = Overruling(
        "Agreed by phone.", [objection["key"] for objection in stopped.value.objections]
    )
    decisions.send(draft, text=false_sum, category=1, overruling=overruling, actor=desk.reviewer)

    whole = history().whole

    assert (whole.split(Metric.FAILED)["fact"], whole.split(Metric.OVERRULED)["fact"]) == (1, 1)
    assert (whole.totals[Metric.FAILED_DRAFTS], whole.totals[Metric.DRAFTS]) == (1, 2)


def test_batches_of_any_size_and_a_rebuild_give_the_same_tallies(a_morning, monkeypatch, capsys):
    catch_up()
    catch_up()
    at_once = stored()
    Tally.objects.update(total=99)
    monkeypatch.setattr(chain, "READ_BATCH", 3)

    call_command("rebuild_tallies")

    assert stored() == at_once
    assert capsys.readouterr().out.startswith("Tallied ")


def test_a_batch_that_fails_is_read_again(a_morning, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tallies._Batch, "save", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            catch_up()
    assert signals().reviews == 4


def test_a_conversation_is_resolved_once_and_not_while_it_is_open_again(desk):
    def resolved():
        return history().of_the_desk(lambda sums: sums.totals[Metric.RESOLVED])[-2:]

    booking = passenger(desk)
    review(desk, admitted(desk, booking))
    desk.clock.shift(timedelta(days=1))
    assert resolved() == [1, 0]

    admitted(desk, booking)
    conversation = desk.conversation(booking)
    handover.hand_over(conversation, Handover.Reason.UNSURE, actor=DESK)
    assert resolved() == [0, 0]

    handover.close(conversation, seen=conversation.last_spoken, actor=desk.lead)
    assert resolved() == [0, 1]


def test_a_conversation_counts_for_each_release_but_once_for_the_desk(desk):
    booking = passenger(desk)
    for release in (RELEASE, NEXT_RELEASE, RELEASE):
        admitted(desk, booking, release=release)

    assert (signals().conversations, signals(NEXT_RELEASE).conversations) == (1, 1)
    assert history().whole.conversations == 1


def test_a_backlog_shows_on_days_when_nothing_joins_or_leaves(desk):
    booking = passenger(desk)
    admitted(desk, booking)
    first, second = admitted(desk, booking), admitted(desk)  # The first supersedes one.
    review(desk, second)
    desk.clock.shift(timedelta(days=2))
    review(desk, first)
    desk.clock.shift(timedelta(days=1))

    assert history().deepest_queue() == [0, 0, 0, 2, 1, 1, 0]


def test_a_real_turn_is_tallied(desk):
    desk.flight()
    desk.write(desk.booking(), "My flight was cancelled. Please rebook me.")
    desk.settle()
    release = desk.send().draft.release

    assert (signals(release).conversations, signals(release).first_pass) == (1, 1)
    assert list(history().releases()) == [release]


def test_older_releases_share_a_line(desk):
    for release in "abcde":
        review(desk, admitted(desk, release=release))
        desk.clock.shift(timedelta(days=1))

    lines = history().by_release(lambda sums: sums.reviews)

    assert list(lines) == ["e", "d", "c", "Earlier releases"]
    assert lines["Earlier releases"] == [0, 1, 1, 0, 0, 0, 0]
