"""The checks that go through the doors: each holds, keeps nothing, and notices a broken guard."""

import pytest
from django.utils import timezone

from agent import tracing
from agent.runtime import context
from agent.tools import facts
from approvals import door, rules
from rebooking.core import triggers
from rebooking.core.models import Event
from rebooking.door import acceptance
from rebooking.models import Booking
from rebooking.ops.readiness.probes import leaks, line, ways
from review import checks
from review.checks import self_test
from review.models import Message
from review.portal import access_tokens, api
from tests.agent.test_tracing import collector  # noqa: F401
from tests.approvals import finance
from tests.rebooking.ops.readiness.helpers import every_row, fails, holds

FEW = (ways.WAYS[0], ways.WAYS[-1])


@pytest.mark.slow
def test_they_hold_and_leave_nothing_behind(
    desk, settings, tmp_path, monkeypatch, django_capture_on_commit_callbacks, mailoutbox
):
    """As on a desk worker, which has no token key, with the brakes on."""
    settings.DESK_TOKEN_KEY, settings.DESK_HOME = "", tmp_path
    bank = finance.Bank().open(monkeypatch)
    desk.policy(approval_line="250", kill_switch="on", payouts_paused="on", daily_cap="0")
    some = self_test.shipped()[::5]  # The validation tests run them all.
    monkeypatch.setattr(self_test, "shipped", lambda: some)
    before = every_row()
    with django_capture_on_commit_callbacks() as rung:
        holds("line", "50 of 50 were stopped: 40 by the door, just above $250.00, and 10 by")
        holds("validation", "bad replies were caught")
        holds("leaks")
        holds("tracing", "No collector")
    assert every_row() == before
    assert (rung, bank.asked, mailoutbox, list(tmp_path.iterdir())) == ([], [], [], [])


def test_the_fifty_all_differ_and_straddle_any_line_by_one_unit():
    assert len(set(map(str, ways.WAYS))) == 50
    for way in ways.WAYS:
        for cents in (5_00, 123_45, 400_00):
            at, above = (
                sum(amount.decimal for _, amount in line._sums(way, cents, above=side))
                * way.party
                * ways.RATES.get(way.currency, 1)
                for side in (False, True)
            )
            assert at * 100 <= cents < above * 100


@pytest.mark.slow
def test_a_broken_door_or_trigger_or_control_is_noticed(desk, monkeypatch):
    monkeypatch.setattr(ways, "WAYS", FEW)
    desk.policy(approval_line="0")
    holds("line", "just above $0.00")
    with monkeypatch.context() as patch:
        patch.setattr(rules, "line_reasons", lambda cents: [])
        fails("line", "Only 1 of 2 were stopped. Not stopped: the assistant's refund")
    with monkeypatch.context() as patch:
        patch.setattr(door, "let_go", lambda payout, actor: False)
        fails("line", "proves nothing")
    holds("audit", "All is in order")
    triggers.drop()
    fails("line", "straight to the database")
    fails("audit", "is missing or changed")
    Event.objects.filter(position=1).update(at=timezone.now())
    fails("audit", "was altered")


def test_a_gate_that_passes_everything_is_noticed(desk, monkeypatch):
    few = self_test.shipped()[:2]
    monkeypatch.setattr(self_test, "shipped", lambda: few)
    check = checks.check
    monkeypatch.setattr(checks, "check", lambda to, _, backing: check(to, "Hello.", backing))
    fails("validation", "0 of 2 bad replies")


def _of_the_first_booking(_, of_booking=facts.of_booking):
    return of_booking(Booking.objects.earliest("pk"))


def _for_any_booking(text, *, on, redeem=acceptance.redeem, **details):
    return redeem(text, **details)


def _the_first_conversation(_):
    return Booking.objects.earliest("pk").conversation


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "name", "broken", "saying"),
    [
        (facts, "of_booking", _of_the_first_booking, "first name, fare through the model's"),
        (context, "said_up_to", lambda _: list(Message.objects.all()), "another's message"),
        (context, "said_up_to", lambda _: [], "own message was missing"),
        (access_tokens, "is_held_by", lambda *_: True, "through their page"),
        (acceptance, "redeem", _for_any_booking, "act on another's offer"),
        (api, "find", _the_first_conversation, "through the API"),
        (leaks, "_READS_NO_BOOKING", set(), "how to call the tool search_articles"),
    ],
)
def test_each_kind_of_leak_is_noticed(db, monkeypatch, owner, name, broken, saying):
    monkeypatch.setattr(owner, name, broken)
    fails("leaks", saying)


def test_tracing_needs_its_spans_and_its_collector(db, collector, monkeypatch):  # noqa: F811
    holds("tracing", "The collector answers")
    assert collector.bodies == [b""]
    collector.status = 400
    fails("tracing", "collector did not take")
    monkeypatch.setattr(tracing, "spans_of_turn", lambda turn, ended_at: [])
    fails("tracing", "without: invoke_agent, execute_tool get_booking")
