"""When a passenger would like to leave, by the clock at the airport that they leave from."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.db.models import TextChoices
from django.utils import timezone

from rebooking.bookings.trips import Journey
from rebooking.core import times
from rebooking.core.errors import Invalid
from rebooking.offers.wishes import Wishes

FURTHEST = timedelta(days=365)
_DAYS_TRIED = 3
_EARLIER_UNASKED = timedelta(hours=24)


class TimeOfDay(TextChoices):
    MORNING = "morning", "Morning, before noon"
    AFTERNOON = "afternoon", "Afternoon, noon to 6 pm"
    EVENING = "evening", "Evening, from 6 pm"


_HOURS: dict[str, tuple[time, time]] = {
    "": (time.min, time.max),
    TimeOfDay.MORNING: (time.min, time(11, 59, 59)),
    TimeOfDay.AFTERNOON: (time(12), time(17, 59, 59)),
    TimeOfDay.EVENING: (time(18), time.max),
}


@dataclass(frozen=True)
class When:
    day: date | None = None
    time_of_day: str = ""

    def __str__(self) -> str:
        day = f"on {times.day(self.day)}" if self.day else ""
        return f"{day} {self.time_of_day and f'in the {self.time_of_day}'}".strip()

    def searches(self, journey: Journey) -> Iterator[Wishes]:
        """To try in turn. With no day given, they stay near the day that was booked."""
        zone, now = journey.origin.zone, timezone.now()
        today = now.astimezone(zone).date()
        if self.day and not today <= self.day <= today + FURTHEST:
            raise Invalid(f"Choose a day from today, {times.day(today)}, up to a year ahead.")
        booked = journey.departs.astimezone(zone).date()
        if not (self.day or self.time_of_day):
            that_day = datetime.combine(booked, time.min, zone)
            earliest = journey.departs - _EARLIER_UNASKED if journey.is_broken else that_day
            yield Wishes(leave_after=earliest if earliest > now else None)
            return
        first = self.day or max(today, booked)
        for later in range(1 if self.day else _DAYS_TRIED):
            day = first + timedelta(days=later)
            after, before = (datetime.combine(day, at, zone) for at in _HOURS[self.time_of_day])
            yield Wishes(leave_after=after, leave_before=before)
