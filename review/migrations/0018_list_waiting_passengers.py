"""Give those who are waiting for staff a topic, a language and a flight to be listed under."""

from typing import Any

from django.conf import settings
from django.db import migrations

TOPICS = {
    "asked_for_a_person": "person",
    "no_seats": "no_seats",
    "frustrated": "complaint",
    "above_ceiling": "goodwill",
    "rights": "ruling",
    "change_costs": "paid_change",
    "expenses": "expenses",
    "refund_rejected": "rejected",
    "change_unanswered": "unconfirmed",
    "change_failed": "unconfirmed",
    "change_disputed": "unconfirmed",
}
BY_PRIORITY = {1: "danger", 2: "child"}


def list_waiting(apps: Any, schema_editor: Any) -> None:
    served = dict(settings.LANGUAGES)
    waiting = apps.get_model("review", "Conversation").objects.filter(
        state="with_staff", waiting_since__isnull=False
    )
    for conversation in waiting.select_related("booking"):
        booking = conversation.booking
        reason = conversation.handovers.order_by("id").values_list("reason", flat=True).last()
        conversation.topic = BY_PRIORITY.get(conversation.priority) or TOPICS.get(reason, "other")
        tags = (tag.lower().partition("-")[0] for tag in (conversation.language, booking.language))
        conversation.wrote_in = next((tag for tag in tags if tag in served), "en")
        segments = booking.segments.filter(state__in=("active", "frozen")).select_related("flight")
        ahead = [segment.flight for segment in segments if not segment.flown]
        if ahead:
            flight = min(ahead, key=lambda one: (one.status != "cancelled", one.departs))
            conversation.flight_id = flight.operator_flight_id or flight.pk
        if booking.passengers.exclude(assistance="").exists():
            conversation.priority = min(conversation.priority, 2)
        conversation.save(update_fields=["topic", "wrote_in", "flight", "priority"])


class Migration(migrations.Migration):
    dependencies = [("review", "0017_inbox_triage")]

    operations = [migrations.RunPython(list_waiting, migrations.RunPython.noop)]
