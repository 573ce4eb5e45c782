"""Stopping, restarting and failing."""

from datetime import timedelta

import pytest

from rebooking.core import jobs
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Alert
from rebooking.models import Offer
from rebooking.recovery import planning
from review.conversations import transcript
from review.disruptions import recoveries
from review.models import Message, Move, Recovery
from tests.review.disruptions import leads
from tests.world import fresh


@pytest.fixture
def begun(desk, one_at_a_time):
    """A launch for three bookings that has done one."""
    lost = desk.cancelled_flight()
    for _ in range(3):
        desk.booking(lost)
    desk.flight()
    recovery = leads.start(desk)
    recoveries.work_on(recovery.pk)
    return recovery


def offers_and_notices():
    return Offer.objects.count(), Message.objects.count()


def test_a_launch_can_be_stopped_and_taken_up_again(desk, begun):
    in_hand = jobs.lease(Recovery, begun.pk, length=recoveries.LEASE)
    recoveries.stop(begun, actor=desk.lead)
    assert not recoveries.launch_batch(in_hand)
    assert offers_and_notices() == (1, 1)
    assert Offer.objects.get().state == "shown"

    assert leads.launch(desk, begun).state == "launched"
    assert offers_and_notices() == (3, 3)


def test_a_worker_that_dies_in_a_batch_leaves_nothing_and_the_next_goes_on(
    desk, begun, monkeypatch
):
    def die(*_, **__):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(transcript, "append_notices", die)
        recoveries.work_on(begun.pk)
    assert offers_and_notices() == (1, 1)

    enqueued = []
    monkeypatch.setattr(jobs, "enqueue", lambda *message: enqueued.append(message))
    desk.wait(seconds=61)
    assert (recoveries.TASK, begun.pk) in enqueued
    assert leads.work(begun).state == "launched"
    assert offers_and_notices() == (3, 3)


def test_the_kill_switch_stops_a_launch_and_keeps_it_stopped(desk, begun):
    desk.policy(kill_switch="on")
    assert leads.work(begun).why_stopped == "The kill switch was thrown."
    with pytest.raises(Refusal, match="kill switch is on"):
        leads.launch(desk, begun)
    assert offers_and_notices() == (1, 1)


def test_work_that_keeps_failing_stops_and_tells_the_leads(desk, begun, monkeypatch):
    monkeypatch.setattr(transcript, "append_notices", None)
    assert "failed 3 times with TypeError" in leads.work(begun).why_stopped
    assert "has stopped launching" in Alert.objects.filter(topic="STORM").latest("pk").text
    assert offers_and_notices() == (1, 1)


def test_one_recovery_works_at_a_time_and_only_the_latest_is_launched(desk, begun):
    with pytest.raises(Stale, match="still launching"):
        recoveries.ask_for_plan(actor=desk.lead)
    with pytest.raises(Stale, match="is launching"):
        leads.start(desk, begun)
    recoveries.stop(begun, actor=desk.lead)
    unused, _ = leads.plan(desk), leads.plan(desk)
    for old, why in ((begun, "replaced by a newer one"), (unused, "is dropped")):
        with pytest.raises(Stale, match=why):
            leads.start(desk, old)
    assert not unused.moves.exists()


def test_a_plan_that_is_stopped_while_it_is_solved_is_not_saved(desk, monkeypatch):
    desk.booking()
    recovery, plan = recoveries.ask_for_plan(actor=desk.lead), planning.plan

    def plan_then_stop(tell):
        made = plan(tell)
        assert fresh(recovery).stage == "solving"
        recoveries.stop(recovery, actor=desk.lead)
        return made

    monkeypatch.setattr(planning, "plan", plan_then_stop)
    assert leads.work(recovery).state == "dropped"
    assert not Move.objects.exists()


def test_only_a_lead_plans_launches_or_stops_and_within_limits(desk, begun):
    for actor in (desk.reviewer, desk.admin, desk.approver, desk.auditor):
        with pytest.raises(NotAllowed):
            recoveries.ask_for_plan(actor=actor)
        for action in (recoveries.launch, recoveries.stop):
            with pytest.raises(NotAllowed):
                action(begun, actor=actor)
    for length in (timedelta(0), timedelta(hours=49)):
        with pytest.raises(Invalid, match="between 1 minute and 48 hours"):
            leads.start(desk, begun, offers_last=length)
