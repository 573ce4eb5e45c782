"""Oversight with two schedulers, and with a reply in flight."""

from functools import partial

import pytest

from rebooking.core import chain, veto
from review import door, sampling
from review.models import Message, Tally
from review.oversight import phases, tallies
from tests.review.oversight import helpers

pytestmark = pytest.mark.postgresql


@pytest.fixture
def unread_after_the_return(desk, race, monkeypatch):
    helpers.earn(desk)
    helpers.schedule()
    helpers.wait_out_the_window(desk)
    monkeypatch.setattr(sampling, "is_sampled", lambda *_, **__: False)
    send = partial(door.send_unreviewed, helpers.write(desk))
    sent = Message.objects.filter(role="assistant")

    def order_return():
        phases.order_return(reason="Complaints.", actor=desk.lead)
        return sent.count()

    def count():
        _, by_then = race(send, order_return, pause_after="review.sampling.why_reviewed")
        return sent.count() - by_then

    return count


def test_a_return_to_output_gate_waits_for_what_is_in_flight(unread_after_the_return):
    assert unread_after_the_return() == 0


def test_without_its_lock_a_reply_goes_unread_after_the_return(unread_after_the_return, unlock):
    unlock("review.oversight.phases")
    assert unread_after_the_return() == 1


@pytest.fixture
def moves_scheduled(desk, race):
    helpers.earn(desk)

    def count():
        both = (phases.reconsider, phases.reconsider)
        assert race(*both, pause_after="review.oversight.rubber_stamping.report_on_reviewers") == [
            None,
            None,
        ]
        return veto.running().count()

    return count


def test_two_schedulers_schedule_one_move(moves_scheduled):
    assert moves_scheduled() == 1


def test_without_its_lock_they_schedule_two(moves_scheduled, unlock):
    unlock("review.oversight.phases")
    assert moves_scheduled() == 2


@pytest.fixture
def drafts_tallied(desk, race):
    helpers.admitted(desk)
    chain.seal()

    def count():
        both = (tallies.READER.catch_up, tallies.READER.catch_up)
        assert race(*both, pause_after="rebooking.core.chain.last_position") == [None, None]
        return Tally.objects.get(grain="day", name="drafts").total

    return count


def test_two_schedulers_tally_an_event_once(drafts_tallied):
    assert drafts_tallied() == 1


def test_without_the_bookmark_s_condition_they_tally_it_twice(drafts_tallied, monkeypatch):
    monkeypatch.setattr(chain.Reader, "_advance", lambda *_: True)
    assert drafts_tallied() == 2
