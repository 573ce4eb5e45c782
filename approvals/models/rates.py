from django.db import models
from django.utils import timezone

from rebooking.core.models import Staff


class ExchangeRate(models.Model):
    currency = models.CharField(max_length=3, db_index=True)
    dollars_per_unit = models.DecimalField(max_digits=14, decimal_places=9)
    dated = models.DateTimeField(help_text="When it was true, which is what its age counts from.")
    needs_a_second = models.BooleanField(default=False)
    jump_from = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    entered_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    entered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["dated", "id"]

    def __str__(self) -> str:
        return f"1 {self.currency} = {self.dollars_per_unit.normalize():f} USD"

    @property
    def doubt(self) -> str:
        if self.jump_from is None:
            return "a first rate, with nothing to compare"
        before = self.jump_from.dollars_per_unit
        return f"{self.dollars_per_unit / before - 1:+.1%} from {before.normalize():f}"


class RateCheck(models.Model):
    """A second approver's word on a rate that jumped, or on a first one."""

    rate = models.OneToOneField(ExchangeRate, models.PROTECT, related_name="second_look")
    approver = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    confirmed = models.BooleanField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.rate)
