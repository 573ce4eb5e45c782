"""Every periodic job, and how often it runs.

To add one, write a function with no arguments beside the code that it concerns, and list it here.
It must be safe to run twice at once, and take a bounded batch of rows, so that a backlog delays
no other job. One that fails is logged and tried again at the next tick.

A job that should run less often goes in `EVERY_TEN_SECONDS` too. It takes a named lock, and returns
at once if a stored row shows that it has already run. `reconciliation.start_daily` is an example.
"""

from celery import shared_task

from agent import tracing, turns
from agent.evaluation import runs as evaluation_runs
from agent.llm import spending
from agent.releases import rollouts
from approvals import alerts, debts, payouts, rate_source, requests, vouchers
from approvals.accounting import payment_runs, reconciliation
from rebooking.bookings import feed
from rebooking.core import chain, digests, jobs, throttle, veto
from rebooking.door import confirmations
from rebooking.imports import uploads
from rebooking.integrations import api
from rebooking.integrations.webhooks import dispatcher, endpoints
from rebooking.offers import lifecycle
from rebooking.ops.monitoring import metrics
from rebooking.ops.readiness import drills
from rebooking.ops.readiness import runs as readiness_runs
from rebooking.privacy import erasure
from review import drafts
from review.conversations import handover
from review.disruptions import automatic_refunds, breakages, recoveries, storm_profile
from review.inbox import casework, forms, group_messages, ownership
from review.oversight import phases, rubber_stamping, tallies
from review.portal import mail, notifications, texts
from review.queue import decisions, intake


def follow_disruptions() -> None:
    """Find broken trips, tell their passengers, and start the refunds that are automatic.

    The steps are one job, so that slow ones cannot run side by side and crowd out other writers.
    """
    steps = (
        breakages.queue_changed_bookings,
        breakages.recheck_queued,
        automatic_refunds.raise_due,
    )
    jobs.run_each(steps, lambda step: step())


EVERY_SECOND = [
    # agent
    turns.requeue_overdue,
    rollouts.redraft_rolled_back,
    # review
    intake.admit_overdue,
    drafts.redraft_outdated,
    decisions.carry_out_due,
    handover.divert_if_killed,
    phases.reconsider_after_a_miss,
    mail.enqueue_if_due,
    texts.enqueue_if_due,
    follow_disruptions,
    recoveries.requeue_overdue,
    storm_profile.end_if_due,
    ownership.release_abandoned,
    ownership.escalate_long_waits,
    casework.escalate_overdue_callbacks,
    group_messages.requeue_overdue,
    # approvals
    requests.refer_if_kill_switch_on,
    requests.refer_if_approver_left,
    payouts.requeue_overdue,
    # rebooking
    lifecycle.expire_due,
    lifecycle.withdraw_where_flights_changed,
    confirmations.follow_up,
    uploads.requeue_overdue,
    veto.finish_due,
    chain.seal,
    dispatcher.enqueue_due,
]
"""Deadlines, and work that a lost message or a dead worker left."""

EVERY_TEN_SECONDS = [
    metrics.READER.catch_up,
    # agent
    spending.alert_at_ceiling,
    tracing.export_new_spans,
    evaluation_runs.requeue_overdue,
    readiness_runs.requeue_overdue,
    rollouts.advance_or_roll_back,
    # review
    handover.hand_back_after_stale_feed,
    tallies.READER.catch_up,
    rubber_stamping.SECOND_LOOK_READER.catch_up,
    phases.reconsider,
    notifications.delete_expired,
    breakages.queue_late_commits,
    breakages.queue_untold,
    breakages.queue_changed_promises,
    breakages.queue_awaiting_a_hotel,
    ownership.escalate_review_queue,
    ownership.refresh_departures,
    forms.discard_old_unsent,
    group_messages.discard_old,
    # approvals
    alerts.remind_of_deadlines,
    debts.assess_due,
    vouchers.post_endings,
    payment_runs.discard_old_uploads,
    alerts.check_approvers,
    alerts.check_authority,
    alerts.check_unknown_outcomes,
    rate_source.start_due,
    reconciliation.start_daily,
    reconciliation.requeue_overdue,
    # rebooking
    lifecycle.withdraw_where_seats_were_cut,
    feed.update_alarms,
    confirmations.update_overdue_alarm,
    uploads.discard_abandoned,
    erasure.finish_due_requests,
    erasure.erase_lapsed,
    drills.keep_schedule,
    digests.queue_digests,
    digests.requeue_overdue,
    throttle.forget_old_attempts,
    api.forget_old_responses,
    endpoints.update_alarms,
    endpoints.prune_deliveries,
]
"""What can wait a little: alarms, digests, statistics and tidying."""


@shared_task(name="core.sweep")
def run_every_second() -> None:
    jobs.run_periodic(EVERY_SECOND)


@shared_task(name="core.chores")
def run_every_ten_seconds() -> None:
    jobs.run_periodic(EVERY_TEN_SECONDS)
