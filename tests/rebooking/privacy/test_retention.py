import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rebooking.core import policy, policy_changes, veto
from rebooking.core.actors import COMMAND
from rebooking.core.models import Event
from rebooking.core.policy import CONVERSATION_RETENTION
from rebooking.privacy import erasure, legal_holds
from tests.rebooking.privacy.helpers import later, said, spoken
from tests.review.helpers import drafted


@pytest.mark.slow
def test_it_counts_from_the_last_activity_which_the_feed_is_not(desk):
    quiet, active = spoken(desk), spoken(desk)
    desk.booking()  # Nobody ever wrote about this one.
    later(desk, days=60)
    desk.send(drafted(desk, active, asking="Again."))
    desk.booking(quiet.segments.get().flight, locator=quiet.locator, fare_family="Flex")

    later(desk, days=31)
    assert (said(quiet), len(said(active))) == ([], 4)

    later(desk, days=60)
    assert said(active) == []
    assert Event.objects.filter(kind=erasure.ERASED).count() == 2


@pytest.mark.slow
def test_rounds_are_bounded_and_what_must_stay_or_fails_holds_up_nothing(desk, monkeypatch):
    held, broken, *others = (spoken(desk) for _ in range(4))
    legal_holds.place(held, reason="Claim 114", actor=desk.admin)
    monkeypatch.setattr(erasure, "BOOKINGS_PER_ROUND", 1)
    monkeypatch.setattr(erasure, "EVENTS_PER_ROUND", 7)
    erase = erasure.erase

    def fail_on_one(bookings, **options):
        assert broken not in bookings
        return erase(bookings, **options)

    with monkeypatch.context() as patch:
        patch.setattr(erasure, "erase", fail_on_one)
        later(desk, days=91)
        assert all(map(said, others))
        for _ in range(12):
            erasure.erase_lapsed()
    assert [bool(said(booking)) for booking in (held, broken, *others)] == [
        True,
        True,
        False,
        False,
    ]

    later(desk, days=1, minutes=1)
    erasure.erase_lapsed()
    assert (bool(said(held)), said(broken)) == (True, [])
    assert Event.objects.filter(kind=erasure.ERASED).count() == 3


def test_each_periodic_job_costs_one_query_when_idle(desk):
    erasure.erase_lapsed()
    for chore in (erasure.erase_lapsed, erasure.finish_due_requests):
        with CaptureQueriesContext(connection) as queries:
            chore()
        assert len(queries) == 1


def test_keeping_longer_acts_at_once_and_keeping_less_waits_out_the_window(desk):
    def propose(text):
        seen = CONVERSATION_RETENTION.stored()
        policy_changes.propose(
            policy.SETTINGS["conversation_retention"], text, seen=seen, actor=desk.admin
        )

    booking = spoken(desk)
    propose("120d")
    later(desk, days=100)
    propose("30d")
    later(desk, hours=47)
    assert said(booking)
    assert veto.running().exists()

    later(desk, hours=2)
    assert said(booking) == []


def test_one_that_is_in_line_when_the_period_grows_is_still_erased_in_the_end(desk):
    booking = spoken(desk)
    hold = legal_holds.place(booking, reason="Claim 114", actor=desk.admin)
    later(desk, days=91)
    desk.policy(conversation_retention="120d")
    legal_holds.lift(hold, reason="Settled", actor=COMMAND)
    later(desk, days=1)
    assert said(booking)

    later(desk, days=30)
    assert said(booking) == []
