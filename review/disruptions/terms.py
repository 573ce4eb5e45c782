"""How long a launch's offers last."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Self

from django.utils import timezone

from rebooking.core.storms import LAUNCH_OFFER_TIME

NIGHT_BEGINS, MORNING = time(21), time(10)


@dataclass(frozen=True)
class Terms:
    now: datetime
    length: timedelta
    lasts_the_night: bool

    @classmethod
    def current(cls, chosen: timedelta | None) -> Self:
        return cls(timezone.now(), chosen or LAUNCH_OFFER_TIME.get(), lasts_the_night=not chosen)

    def ends(self, zone: tzinfo) -> datetime:
        """For a passenger in that zone, were check-in never to close."""
        ends, local = self.now + self.length, self.now.astimezone(zone)
        if not self.lasts_the_night:
            return ends
        day = local.date() + timedelta(days=local.time() >= NIGHT_BEGINS)
        return max(ends, datetime.combine(day, MORNING, zone).astimezone(UTC))
