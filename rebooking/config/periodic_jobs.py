"""Every periodic job, and how often it runs.

To add one, write a function with no arguments beside the code that it concerns, and list it here.
It must be safe to run twice at once, and take a bounded batch of rows, so that a backlog delays
no other job. One that fails is logged and tried again at the next tick.
"""

from celery import shared_task

from agent import tracing, turns
from agent.evaluation import runs as evaluation_runs
from agent.llm import spending
from agent.releases import rollouts
from approvals import alerts, debts, payouts, requests
from approvals.accounting import payment_runs, reconciliation
from rebooking.bookings import feed
from rebooking.core import alerts as core_alerts
from rebooking.core import chain, jobs, throttle, veto
from rebooking.door import confirmations
from rebooking.imports import uploads
from rebooking.integrations import api
from rebooking.integrations.webhooks import dispatcher, endpoints
from rebooking.integrations.webhooks.endpoints import keep_alarms
from rebooking.offers import lifecycle
from rebooking.ops.monitoring import metrics
from rebooking.ops.readiness import drills
from rebooking.ops.readiness import runs as readiness_runs
from rebooking.privacy import erasure
from rebooking.privacy.erasure import finish_due
from review import drafts
from review.conversations import handover, notices
from review.disruptions import automatic_refunds, breakages, recoveries, storm_profile
from review.inbox import casework, forms, ownership
from review.oversight import phases, rubber_stamping, tallies
from review.portal import mail, notifications
from review.queue import decisions, intake


def follow_disruptions() -> None:
    """Find broken trips, tell their passengers, and start the refunds that are automatic.

    The steps are one job, so that slow ones cannot run side by side and crowd out other writers.
    """
    steps = (breakages.read_the_news, breakages.recheck_some, automatic_refunds.raise_due)
    jobs.each(steps, lambda step: step())


EVERY_SECOND = [
    # agent
    turns.ring_forgotten,
    rollouts.write_again,
    # review
    intake.admit_forgotten,
    drafts.where_records_changed,
    decisions.carry_out_due,
    handover.divert_if_killed,
    phases.reconsider_after_a_miss,
    mail.ring_if_due,
    follow_disruptions,
    recoveries.ring_forgotten,
    storm_profile.end_if_due,
    ownership.release_abandoned,
    ownership.escalate_long_waits,
    casework.escalate_overdue,
    # approvals
    requests.divert_if_killed,
    requests.refer_if_approver_left,
    payouts.ring_forgotten,
    # rebooking
    lifecycle.expire_due,
    lifecycle.withdraw_where_flights_changed,
    confirmations.follow_up,
    uploads.ring_forgotten,
    veto.finish_due,
    chain.seal,
    dispatcher.ring_those_with_work,
]
"""Deadlines, and work that a lost message or a dead worker left."""

EVERY_TEN_SECONDS = [
    metrics.READER.catch_up,
    # agent
    spending.watch,
    tracing.send_new,
    evaluation_runs.ring_forgotten,
    readiness_runs.ring_forgotten,
    rollouts.reconsider,
    # review
    notices.resume_after_a_stale_feed,
    tallies.READER.catch_up,
    rubber_stamping.READER.catch_up,
    phases.reconsider,
    notifications.give_up_old,
    breakages.read_again,
    breakages.queue_the_untold,
    breakages.queue_changed_promises,
    ownership.escalate_the_review_queue,
    ownership.follow_departures,
    forms.discard_old,
    # approvals
    alerts.remind,
    debts.assess_due,
    payment_runs.discard_old,
    alerts.check_approvers,
    alerts.check_authority,
    alerts.check_unknown_outcomes,
    reconciliation.start_daily,
    reconciliation.ring_forgotten,
    # rebooking
    lifecycle.withdraw_where_seats_were_cut,
    feed.watch,
    confirmations.watch,
    uploads.discard_abandoned,
    finish_due,
    erasure.erase_lapsed,
    drills.keep_schedule,
    core_alerts.gather,
    core_alerts.ring_forgotten,
    throttle.forget_old_attempts,
    api.forget_old_responses,
    keep_alarms,
    endpoints.prune,
]
"""What can wait a little: alarms, digests, statistics and tidying.

A job that should run less often, such as daily, checks a stored time and returns at once.
"""


@shared_task(name="core.sweep")
def run_every_second() -> None:
    jobs.run_periodic(EVERY_SECOND)


@shared_task(name="core.chores")
def run_every_ten_seconds() -> None:
    jobs.run_periodic(EVERY_TEN_SECONDS)
