from django import template
from django.db.models import Model
from django.template.defaultfilters import truncatechars

from rebooking.core import history
from rebooking.core.models import Event

register = template.Library()

_DETAILS = {"role": "as {}", "status": "{}"}


@register.simple_tag
def about(event: Event, subject: Model | None, is_brief: bool = False) -> str:
    """Describe an event's subject, as `events.with_subjects` gave it.

    A brief description cuts quoted words short, but never the amount or the reference.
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
