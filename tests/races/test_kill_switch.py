"""Once throwing the switch has returned, nothing that found it off is still to happen."""

from functools import partial

import pytest
from django.core.management import call_command
from django.db import transaction

from rebooking.config import periodic_jobs
from rebooking.core import policy_changes
from rebooking.core.policy import KILL_SWITCH
from review import drafts
from review.models import Message
from review.queue import decisions, intake
from tests.approvals import finance

pytestmark = pytest.mark.postgresql


def a_reply(desk):
    message = desk.write(desk.booking(), "Hello")
    with transaction.atomic():
        draft = drafts.store(message, "Hello, Ada.", [])
    intake.admit(draft.pk)
    send = partial(decisions.send, draft, text=draft.text, actor=desk.reviewer)
    return send, Message.objects.filter(role="assistant")


def an_automatic_payout(desk):
    refund = desk.refund()
    desk.clock.shift(600)
    periodic_jobs.run_every_second()
    return partial(finance.let_go, refund.payouts.get()), refund.payouts.filter(state="sent")


@pytest.fixture(params=[a_reply, an_automatic_payout])
def sent_after_the_throw(desk, race, request):
    send, sent = request.param(desk)

    def throw():
        policy_changes.turn_on_stop(KILL_SWITCH, reason="", actor=desk.lead)
        return sent.count()

    def count():
        _, by_then = race(send, throw, pause_after="rebooking.core.policy.kill_switch_is_on")
        return sent.count() - by_then

    return count


def test_the_switch_waits_for_what_is_in_flight(sent_after_the_throw):
    assert sent_after_the_throw() == 0


def test_without_its_lock_something_is_sent_after_it_was_thrown(sent_after_the_throw, unlock):
    unlock("rebooking.core.policy")
    assert sent_after_the_throw() == 1


def test_throwing_it_along_with_a_longer_window_does_not_deadlock_with_the_sweeper(
    desk, race, caplog
):
    desk.refund()
    desk.clock.shift(600)
    command = partial(call_command, "policy", "kill_switch=on", "refund_veto_window=1h")
    outcomes = race(periodic_jobs.run_every_second, command, pause_after="rebooking.core.veto._end")
    assert (outcomes, caplog.text) == ([None, None], "")
