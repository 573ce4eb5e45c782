"""Every signal receiver, in the order in which they run.

The desk uses a signal only where a lower layer must tell a higher one, which it may not import.
Each is sent inside the sender's transaction, so a receiver that raises undoes the whole change.
"""

from collections.abc import Callable

from celery import signals as celery_signals
from django.apps import apps
from django.contrib.auth.signals import user_logged_in
from django.core.signals import request_started
from django.db.models.signals import post_migrate, pre_migrate
from django.dispatch import Signal

from agent import turns
from agent.releases import rollouts
from agent.runtime import questions, screening
from approvals import discrepancies, requests, vouchers
from approvals.requests import refund_changed
from rebooking.accounts import sessions
from rebooking.accounts.roster import roles_lost
from rebooking.bookings.signals import (
    addresses_changed,
    booking_changed,
    change_disputed,
    change_overdue,
    change_settled,
    offer_accepted,
    offers_ended,
)
from rebooking.core import triggers
from rebooking.integrations import api
from rebooking.ops import agent_role
from rebooking.ops.monitoring import heartbeats, logs
from review import drafts
from review.articles import editing
from review.conversations import notices, self_served
from review.disruptions import briefings
from review.portal import notifications
from review.queue import claims
from review.signals import left_to_staff, messages_added, reply_wanted, sending, topic_wanted

RECEIVERS: dict[Signal, list[Callable[..., object]]] = {
    # A message and its reply
    reply_wanted: [turns.begin],
    topic_wanted: [questions.read],
    left_to_staff: [screening.watch_for_danger],
    sending: [rollouts.refuse_rolled_back_draft],
    messages_added: [notifications.notify_of_messages],
    # Offers and bookings
    offer_accepted: [
        notices.confirm_rebooking,
        drafts.redraft_after_acceptance,
        requests.create_for_accepted_offer,
        self_served.note_acceptance,
    ],
    offers_ended: [briefings.notify_of_ended_offers],
    booking_changed: [
        requests.refer_after_booking_change,
        discrepancies.record_booking_change,
        vouchers.follow_booking,
    ],
    addresses_changed: [notifications.resend_to_new_addresses],
    # The reservation system's answers
    change_settled: [
        notices.report_settled_change,
        discrepancies.pay_or_refer,
        self_served.note_confirmed_change,
    ],
    change_overdue: [notices.report_overdue_change],
    change_disputed: [notices.report_disputed_change, discrepancies.refer_unless_paid],
    # Money
    refund_changed: [
        vouchers.follow_requests,
        notices.report_refunds,
        drafts.redraft_after_refund_change,
        notifications.notify_of_decision,
        self_served.forget_withdrawn_refund,
    ],
    # Staff and requests
    roles_lost: [claims.release_after_role_loss],
    user_logged_in: [sessions.begin],
    request_started: [api.drop_charset],
}


def connect() -> None:
    for signal, receivers in RECEIVERS.items():
        for receiver in receivers:
            signal.connect(receiver)

    # Django sends these once for each app that has models, so each receiver listens to one app.
    core, review = apps.get_app_config("core"), apps.get_app_config("review")
    pre_migrate.connect(agent_role.revoke_before_migrating, sender=core)
    pre_migrate.connect(triggers.before_migrating, sender=core)
    post_migrate.connect(editing.install_starter_articles, sender=review)
    post_migrate.connect(agent_role.grant_after_migrating, sender=core)
    post_migrate.connect(triggers.after_migrating, sender=core)

    celery_signals.setup_logging.connect(logs.keep_our_handlers)
    celery_signals.worker_init.connect(heartbeats.watch_worker)
    celery_signals.beat_init.connect(heartbeats.watch_scheduler)
