"""The checks of the database and the trace collector: each passes, and notices its fault."""

import pytest
from django.utils import timezone

from approvals import self_tests
from rebooking.core import triggers
from rebooking.core.models import Event
from tests.agent.test_tracing import collector  # noqa: F401
from tests.approvals import finance
from tests.rebooking.ops.readiness.helpers import every_row, fails, holds


def test_trying_the_line_leaves_nothing_behind(
    desk, settings, tmp_path, monkeypatch, django_capture_on_commit_callbacks, mailoutbox
):
    """As on a desk worker with no token key, and with the emergency stops on."""
    settings.DESK_TOKEN_KEY, settings.DESK_HOME = "", tmp_path
    bank = finance.Bank().open(monkeypatch)
    desk.policy(approval_line="250", kill_switch="on", payouts_paused="on", daily_cap="0")
    before = every_row()
    with django_capture_on_commit_callbacks() as enqueued:
        holds("line", "refused a payout of $400.01 that Finance had not decided, and took $400.00")
    assert every_row() == before
    assert (enqueued, bank.asked, mailoutbox, list(tmp_path.iterdir())) == ([], [], [], [])


@pytest.mark.slow
def test_lost_triggers_and_an_altered_log_are_noticed(desk):
    desk.policy(approval_line="0")
    holds("line")
    holds("audit", "All is in order")
    triggers.drop()
    fails("line", "took a payout of $400.01")
    fails("audit", "is missing or changed")
    Event.objects.filter(position=1).update(at=timezone.now())
    fails("audit", "was altered")


def test_a_database_that_refuses_every_payout_does_not_pass(desk, monkeypatch):
    monkeypatch.setattr(self_tests, "database_takes_undecided_payout", lambda amount: False)
    fails("line", "proves nothing")


def test_tracing_needs_no_collector(db):
    holds("tracing", "No collector")


def test_a_collector_that_is_set_must_answer(db, collector):  # noqa: F811
    holds("tracing", "The collector answers")
    assert collector.bodies == [b""]
    collector.status = 400
    fails("tracing", "collector did not take")
