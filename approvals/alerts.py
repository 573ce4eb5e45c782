"""Periodic checks for money that is stuck: deadline reminders for Finance, and alarms."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from approvals.discrepancies import UNKNOWN_FOR
from approvals.models import NEARLY_OVERDUE, Payout, RefundRequest
from rebooking.core import approvers, jobs, times
from rebooking.core.alerts import Topic, clear_alarm, raise_alert, sound_alarm
from rebooking.core.models import Appointment, Role
from rebooking.core.policy import REMIND_FINANCE_AFTER, SECOND_APPROVER_ABOVE

Reminder = RefundRequest.Reminder


def remind_of_deadlines() -> None:
    """Alert Finance to requests that are ageing, nearly overdue or overdue, once at each stage."""
    now = timezone.now()
    ageing = Q(
        state__in=RefundRequest.FOR_FINANCE, requested_at__lte=now - REMIND_FINANCE_AFTER.get()
    )
    stages = (
        (Reminder.OVERDUE, Q(due_at__lte=now), Topic.NEARLY_OVERDUE, "is overdue: it was due"),
        (
            Reminder.NEARLY_OVERDUE,
            Q(due_at__lte=now + NEARLY_OVERDUE),
            Topic.NEARLY_OVERDUE,
            "is due",
        ),
        (Reminder.AGEING, ageing, Topic.AGEING, "is still waiting. It is due"),
    )
    for stage, reached, topic, words in stages:
        due = RefundRequest.objects.filter(reached, RefundRequest.OWED, reminded__lt=stage)
        for refund in due.select_related("booking", "offer")[: jobs.BATCH]:
            with transaction.atomic():
                if due.filter(pk=refund.pk).update(reminded=stage):
                    when = times.moment(refund.due_at.astimezone(refund.booking.zone))
                    raise_alert(topic, f"{refund.summary} {words} {when}")


def check_approvers() -> None:
    """Sound an alarm if nobody can approve.

    A desk that has never had an approver is not warned until a request needs one.
    """
    waiting = RefundRequest.objects.filter(state__in=RefundRequest.FOR_FINANCE)
    if Appointment.objects.filter(role=Role.APPROVER).exists() or waiting.exists():
        approvers.check_someone_can_approve()


def check_authority() -> None:
    """Sound an alarm while a waiting request is above what the current approvers can approve."""
    limits = approvers.in_office().order_by("-limit_cents").values_list("limit_cents", flat=True)
    if not (highest := list(limits[:2])):
        return  # `check_approvers` covers having no approver.
    # One approver can approve up to the threshold for a second. Two can approve up to the lower of
    # their limits.
    reach = max([min(highest[0], SECOND_APPROVER_ABOVE.get().minor), *highest[1:]])
    waiting = RefundRequest.objects.filter(state=RefundRequest.State.AWAITING_APPROVAL)
    if beyond := waiting.filter(usd_cents__gt=reach).first():
        problem = f"{beyond.summary} is beyond the approvers in office."
        sound_alarm("beyond approvers", f"{problem} Name another, or raise a limit.")
    else:
        clear_alarm("beyond approvers")


def check_unknown_outcomes() -> None:
    """Sound an alarm while a sent payout has had no answer from its gateway for over an hour."""
    unanswered = Payout.objects.filter(state=Payout.State.SENT, reference="").exclude(wake_at=None)
    if stuck := unanswered.filter(sent_at__lte=timezone.now() - UNKNOWN_FOR).count():
        problem = f"Payouts with no answer from the gateway for over an hour: {stuck}."
        sound_alarm("unknown outcomes", f"{problem} They are looked up before each new try.")
    else:
        clear_alarm("unknown outcomes")
