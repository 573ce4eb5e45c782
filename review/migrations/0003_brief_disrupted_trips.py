"""Record what passengers of trips that are broken now have been told, from their breakages."""

from collections import defaultdict
from datetime import date

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Q

_STATUS_NOTICES = (
    "Your flight ",
    "You were denied boarding on ",
    "You can no longer make your connection to ",
    "The airline has moved you to ",
    "We are sorry that ",
)


def brief(apps: Apps, _: object) -> None:
    briefing, letter = apps.get_model("review", "Briefing"), apps.get_model("review", "Letter")
    settings = apps.get_model("core", "PolicyValue").objects.filter(name="go_live_date")
    go_live = next((date.fromordinal(row.value) for row in settings), date.max)
    unmailed = set(letter.objects.values_list("conversation__booking", flat=True))
    by_booking = defaultdict(list)
    standing = apps.get_model("rebooking", "Breakage").objects.filter(stands=True)
    for breakage in standing.select_related("flight").iterator():
        by_booking[breakage.booking_id].append(breakage)
    briefings = []
    for booking_id, theirs in by_booking.items():
        flights = {
            str(row.flight_id): [
                row.trouble,
                row.flight.estimated_departs.timestamp(),
                row.flight.estimated_arrives.timestamp(),
            ]
            for row in theirs
        }
        promised = [row.told_at for row in theirs if row.refund_at and row.day >= go_live]
        told_at = max(filter(None, promised), default=None)
        briefings.append(
            briefing(
                booking_id=booking_id,
                facts={"flights": flights, "promises_refund": bool(promised)},
                refund_is_timed=bool(promised),
                told_at=told_at,
                reached_at=None if booking_id in unmailed else told_at,
            )
        )
    briefing.objects.bulk_create(briefings, batch_size=1_000)

    is_status = Q()
    for opening in _STATUS_NOTICES:
        is_status |= Q(text__startswith=opening)
    messages = apps.get_model("review", "Message").objects.filter(is_status, role="notice")
    messages.exclude(text__startswith="Your flight was cancelled and").update(kind="status")


class Migration(migrations.Migration):
    dependencies = [("review", "0002_track_what_passengers_were_told")]
    operations = [migrations.RunPython(brief, migrations.RunPython.noop)]
