"""Filters and tags for times. Registered as built-ins, so templates need not load them."""

from datetime import datetime, timedelta, tzinfo

from django import template
from django.utils import timezone
from django.utils.html import format_html

from rebooking.core import durations, times

register = template.Library()

register.filter("clock", times.clock)
register.filter("spoken", durations.spoken_duration)
register.filter("day", times.day)


@register.filter
def moment(at: datetime, zone: tzinfo | None = None) -> str:
    return times.moment(at.astimezone(zone or timezone.get_default_timezone()))


@register.filter
def roughly(span: timedelta) -> str:
    """A rough length of time: 45 s, 12 min, 3 h 5 min, 2 d 4 h."""
    seconds = int(abs(span).total_seconds())
    minutes, hours, days = seconds // 60 % 60, seconds // 3600 % 24, seconds // 86_400
    if days:
        return f"{days} d {hours} h" if hours else f"{days} d"
    if hours:
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{minutes} min" if minutes else f"{seconds} s"


@register.filter
def age(since: datetime) -> str:
    return roughly(timezone.now() - since)


@register.simple_tag
def countdown(due_at: datetime) -> str:
    """Ticks from the seconds left, so that a phone with the wrong time still counts true."""
    left = max(due_at - timezone.now(), timedelta(0))
    return format_html(
        '<span class="countdown" role="timer" data-seconds-left="{}">{}</span>',
        f"{left.total_seconds():.1f}",
        roughly(left),
    )
