"""An alarm for as long as any change is past its time.

Its conversation leaves the inbox once staff reply or close it, but its seats or money wait on.
"""

from django.template.defaultfilters import pluralize

from rebooking.core.alerts import clear_alarm, sound_alarm
from rebooking.core.models import Alarm
from rebooking.models import waiting

ALARM = "changes unanswered"


def watch() -> None:
    overdue = waiting.changes().filter(is_overdue=True).order_by()
    ringing = Alarm.objects.filter(key=ALARM)
    if not overdue.values("state").union(ringing.values("key")).exists():
        return
    if count := overdue.count():
        sound_alarm(
            ALARM,
            f"The reservation system has not answered {count:,} change{pluralize(count)} in time. "
            "Seats and refunds wait until it does, or until staff record what it shows "
            "under Confirmations.",
        )
    else:
        clear_alarm(ALARM)
