"""Template filters and tags. They are built-ins, so templates need no `{% load %}`."""

from datetime import datetime, timedelta, tzinfo

from django import template
from django.db.models import Model
from django.template.defaultfilters import truncatechars
from django.utils import timezone
from django.utils.html import format_html

from rebooking.core import history, times, veto
from rebooking.core.models import Countdown, Event, Staff
from rebooking.core.phrases import local

register = template.Library()

_DETAILS = {"role": "as {}", "status": "{}"}

register.filter("local", local)
register.filter("clock", times.clock)
register.filter("spoken", times.spoken_duration)
register.filter("day", times.day)
register.filter("day_and_year", times.day_and_year)
register.filter("full_date", times.full_date)
register.filter("roughly", times.roughly)


@register.filter
def moment(at: datetime, zone: tzinfo | None = None) -> str:
    """Format a time with its date and zone. The default zone is the desk's."""
    return times.moment(at.astimezone(zone or timezone.get_default_timezone()))


@register.filter
def age(since: datetime) -> str:
    """Format roughly how long ago a time was."""
    return times.roughly(timezone.now() - since)


@register.simple_tag
def countdown(due_at: datetime) -> str:
    """Render a timer that counts down from the seconds left, whatever the browser's clock says."""
    left = max(due_at - timezone.now(), timedelta(0))
    return format_html(
        '<span class="countdown" role="timer" data-in-hours="{}" data-seconds-left="{}">{}</span>',
        times.HOURS_AND_MINUTES,
        f"{left.total_seconds():.1f}",
        times.roughly(left),
    )


@register.simple_tag
def about(event: Event, subject: Model | None, is_brief: bool = False) -> str:
    """Describe an event's subject, as `history.with_subjects` returned it.

    A brief description truncates the text, but never the amount or the reference.
    """
    text = history.describe(event, subject)
    if subject and not text:
        text = f"{subject._meta.verbose_name} {subject.pk}".capitalize()
    text = truncatechars(text, (100 if event.amount else 42) if is_brief else 2000)
    parts = [
        text,
        *(form.format(event.data[key]) for key, form in _DETAILS.items() if event.data.get(key)),
    ]
    if event.kind == "refund.debt_changed":
        parts.append(f"{event.amount} still owed")
    elif event.amount and str(event.amount) not in text:
        is_the_rest = event.subject_type == "approvals.refundrequest"
        parts.append(f"{event.amount}{' after the part settled elsewhere' if is_the_rest else ''}")
    if event.reference not in text:
        parts.append(f"reference {event.reference}")
    return ", ".join(filter(None, parts))


@register.filter
def may_veto(staff: Staff, countdown: Countdown) -> bool:
    """Return whether someone may veto a countdown, so that the button can be hidden."""
    return not staff.roles.isdisjoint(veto.uses[countdown.use].topic.audience)
