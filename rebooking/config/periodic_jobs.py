"""Every periodic job, and how often it runs.

To add one, write a function with no arguments beside the code that it concerns, and list it here.
It must be safe to run twice at once, and take a bounded batch of rows, so that a backlog delays
no other job. One that fails is logged and tried again at the next tick.
"""

from celery import shared_task

from agent import spending, turns
from agent.evaluation import runs as evaluation_runs
from agent.readiness import runs as readiness_runs
from agent.releases import rollback, rollouts
from agent.tracing import export
from approvals import debts, payouts, requests, run_results, watch
from approvals.books import reconciliation
from rebooking import offers
from rebooking.config.monitoring import meters
from rebooking.confirming import feed, unanswered
from rebooking.core import chain, digests, drills, throttle, veto, work
from rebooking.core.api import idempotency
from rebooking.core.webhooks import courier, log
from rebooking.core.webhooks.watch import keep_alarms
from rebooking.door import confirmations
from rebooking.imports import uploads
from rebooking.privacy import retention
from rebooking.privacy.requests import finish_due
from review import confirming, handover, intake, redrafting
from review.oversight import moves, second_looks, tallies
from review.passenger import letters, mail
from review.queue import decisions
from review.rights import automatic, breakages, finding
from review.storm import profile, worker
from review.takeover import callbacks, inbox, ownership, unsent


def follow_disruptions() -> None:
    """Find broken trips, tell their passengers, and start the refunds that are automatic.

    The steps are one job, so that slow ones cannot run side by side and crowd out other writers.
    """
    steps = (finding.read_the_news, breakages.recheck_some, automatic.raise_due)
    work.each(steps, lambda step: step())


EVERY_SECOND = [
    # agent
    turns.ring_forgotten,
    rollback.write_again,
    # review
    intake.admit_forgotten,
    redrafting.where_records_changed,
    decisions.carry_out_due,
    handover.divert_if_killed,
    moves.reconsider_after_a_miss,
    mail.ring_if_due,
    follow_disruptions,
    worker.ring_forgotten,
    profile.end_if_due,
    ownership.release_abandoned,
    ownership.escalate_long_waits,
    callbacks.escalate_overdue,
    # approvals
    requests.divert_if_killed,
    requests.refer_if_approver_left,
    payouts.ring_forgotten,
    # rebooking
    offers.expire_due,
    offers.withdraw_where_flights_changed,
    confirmations.follow_up,
    uploads.ring_forgotten,
    veto.finish_due,
    chain.seal,
    courier.ring_those_with_work,
]
"""Deadlines, and work that a lost message or a dead worker left."""

EVERY_TEN_SECONDS = [
    meters.READER.catch_up,
    # agent
    spending.watch,
    export.send_new,
    evaluation_runs.ring_forgotten,
    readiness_runs.ring_forgotten,
    rollouts.reconsider,
    # review
    confirming.resume_after_a_stale_feed,
    tallies.READER.catch_up,
    second_looks.READER.catch_up,
    moves.reconsider,
    letters.give_up_old,
    finding.read_again,
    finding.queue_the_untold,
    finding.queue_changed_promises,
    ownership.escalate_the_review_queue,
    inbox.follow_departures,
    unsent.discard_old,
    # approvals
    watch.remind,
    debts.assess_due,
    run_results.discard_old,
    watch.check_approvers,
    watch.check_authority,
    watch.check_unknown_outcomes,
    reconciliation.start_daily,
    reconciliation.ring_forgotten,
    # rebooking
    offers.withdraw_where_seats_were_cut,
    feed.watch,
    unanswered.watch,
    uploads.discard_abandoned,
    finish_due,
    retention.erase_lapsed,
    drills.keep_schedule,
    digests.gather,
    digests.ring_forgotten,
    throttle.forget_old_attempts,
    idempotency.forget_old_responses,
    keep_alarms,
    log.prune,
]
"""What can wait a little: alarms, digests, statistics and tidying.

A job that should run less often, such as daily, checks a stored time and returns at once.
"""


@shared_task(name="core.sweep")
def run_every_second() -> None:
    work.run_periodic(EVERY_SECOND)


@shared_task(name="core.chores")
def run_every_ten_seconds() -> None:
    work.run_periodic(EVERY_TEN_SECONDS)
