"""Leasing jobs, and queueing them again when a message or a worker is lost."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from celery import current_app

from approvals.models import Payout
from rebooking.config import periodic_jobs
from rebooking.core import events, jobs, locks
from rebooking.core.actors import DESK
from rebooking.core.models import Staff
from rebooking.core.once import cache_once
from tests.approvals import finance

MINUTE = timedelta(minutes=1)


@pytest.fixture
def job(desk):
    return finance.approve(desk.refund("500.00"), desk.approver).payouts.get()


def test_a_job_has_one_worker_until_its_lease_runs_out(desk, job):
    first = jobs.lease(Payout, job.pk, length=MINUTE)
    assert jobs.lease(Payout, job.pk, length=MINUTE) is None

    desk.clock.shift(MINUTE)
    second = jobs.lease(Payout, job.pk, length=MINUTE)
    assert [jobs.still_leased(job).exists() for job in (first, second)] == [False, True]


def test_a_finished_job_is_not_leased_again(desk, job):
    desk.settle()
    desk.clock.shift(10 * MINUTE)
    assert jobs.lease(Payout, job.pk, length=MINUTE) is None


def test_a_job_whose_message_was_lost_is_requeued_once(
    desk, job, monkeypatch, django_capture_on_commit_callbacks
):
    rung = []
    monkeypatch.setattr(current_app, "send_task", lambda *message, **_: rung.append(message))
    desk.clock.shift(MINUTE)
    with django_capture_on_commit_callbacks(execute=True):
        periodic_jobs.run_every_second()
        periodic_jobs.run_every_second()
    assert rung == [("approvals.pay", (job.pk,))]


def test_one_bad_row_does_not_hold_up_the_rest(caplog):
    done = []
    jobs.run_each([1, 0, 2], lambda number: done.append(2 // number))
    assert done == [2, 1]
    assert "ZeroDivisionError" in caplog.text


def test_events_and_locks_are_refused_outside_a_transaction():
    with pytest.raises(RuntimeError, match="in the transaction"):
        events.record("staff.appointed", Staff(pk=1), actor=DESK)
    with pytest.raises(RuntimeError, match="outside a transaction"):
        locks.lock(locks.Space.BOOKING, 1)


def test_a_stuck_periodic_job_is_skipped_and_the_rest_run():
    ran = []

    def stuck():
        ran.append("stuck")
        if len(ran) == 1:
            jobs.run_periodic(listed)  # As the next second's would, in another thread.

    listed = [stuck, lambda: ran.append("deadline")]
    jobs.run_periodic(listed)
    assert ran == ["stuck", "deadline", "deadline"]


def test_threads_that_ask_together_make_a_thing_once():
    made = []

    @cache_once
    def table():
        made.append(1)
        time.sleep(0.05)
        return made

    with ThreadPoolExecutor(4) as threads:
        assert [future.result() for future in [threads.submit(table) for _ in range(4)]] == [
            [1]
        ] * 4
