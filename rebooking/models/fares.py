from datetime import date, datetime, time, timedelta

from django.db import models
from django.urls import reverse
from django.utils import timezone

from rebooking.core.airports import Airport, airport
from rebooking.core.models import Staff
from rebooking.models.flights import Flight


class Waiver(models.Model):
    """Free changes for trips through some airports on some days. It can be ended, never edited."""

    name = models.CharField(max_length=60, help_text="Passengers see it.")
    airports = models.JSONField()
    first_day = models.DateField()
    last_day = models.DateField()
    rebook_by = models.DateField(help_text="The last day on which the new trip may begin.")
    published_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    published_at = models.DateTimeField(default=timezone.now)
    ended_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("rebooking:waiver", args=[self.pk])

    @property
    def has_run_out(self) -> bool:
        return all(self.leave_by(airport(code)) < timezone.now() for code in self.airports)

    def covers(self, flight: Flight) -> bool:
        """By its scheduled day at the airport that is named."""
        lands_on = flight.arrives.astimezone(flight.destination_airport.zone).date()
        return self._names(flight.origin, flight.date) or self._names(flight.destination, lands_on)

    def leave_by(self, origin: Airport) -> datetime:
        midnight = datetime.combine(self.rebook_by + timedelta(days=1), time.min, origin.zone)
        return midnight - timedelta(seconds=1)

    def _names(self, code: str, day: date) -> bool:
        return code in self.airports and self.first_day <= day <= self.last_day
