from decimal import Decimal

from django.db import models
from django.utils import timezone

from rebooking.core import reference_rates
from rebooking.core.models import Staff

MAX_FACTOR = 3
"""A rate this many times above or below its reference is probably a mistake."""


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
    def reference(self) -> Decimal | None:
        return reference_rates.DOLLARS_PER_UNIT.get(self.currency)

    @property
    def is_plausible(self) -> bool:
        usual = self.reference
        return usual is None or usual / MAX_FACTOR <= self.dollars_per_unit <= usual * MAX_FACTOR

    @property
    def doubt(self) -> str:
        """How it compares with the rate before it or, failing that, with the reference."""
        if self.jump_from:
            before = self.jump_from.dollars_per_unit
            return f"{self.dollars_per_unit / before - 1:+.1%} from {before.normalize():f}"
        if (usual := self.reference) is None:
            return "no reference rate to compare"
        rounded = Decimal(f"{usual:.3g}")
        change = self.dollars_per_unit / usual - 1
        return f"{change:+.0%} from about {rounded:f} in {reference_rates.AS_OF:%B %Y}"


class RateCheck(models.Model):
    """A second approver's word on a rate that could not be used without it."""

    rate = models.OneToOneField(ExchangeRate, models.PROTECT, related_name="second_look")
    approver = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    confirmed = models.BooleanField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.rate)
