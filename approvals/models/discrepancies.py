from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from approvals.models.payouts import Payout
from approvals.models.requests import RefundRequest
from rebooking.core.models import Staff


class Discrepancy(models.Model):
    """Something that the outside world says and the ledger does not.

    While one is open, no money leaves for its request, nor for any other of that kind on its
    booking. Finance settles it.
    """

    class Source(models.TextChoices):
        STRIPE = "stripe", "Stripe"
        PAYMENT_SYSTEM = "payment_system", "The airline's payment system"
        RESERVATIONS = "reservations", "The reservation system"
        RESTORE = "restore", "A restore from a backup"

    class Finding(models.TextChoices):
        PAID = "paid", "The payout was paid"
        NOT_PAID = "not_paid", "The payout was not paid"
        ELSEWHERE = "elsewhere", "It was settled elsewhere"
        NO_CHANGE = "no_change", "The ledger is right"
        ANSWERED = "answered", "The gateway has since answered"

    key = models.CharField(max_length=200, help_text="The same news again has the same key.")
    request = models.ForeignKey(
        RefundRequest, models.PROTECT, null=True, related_name="discrepancies"
    )
    payout = models.ForeignKey(Payout, models.PROTECT, null=True, related_name="discrepancies")
    source = models.CharField(max_length=16, choices=Source)
    says = models.CharField(max_length=400)
    reference = models.CharField(max_length=100, blank=True, help_text="The source's own.")
    opened_at = models.DateTimeField(default=timezone.now)

    finding = models.CharField(max_length=16, choices=Finding, blank=True)
    note = models.TextField(blank=True)
    settled_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    settled_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["key", "request"], name="news_is_recorded_once"),
            models.UniqueConstraint(
                fields=["key"], condition=Q(request=None), name="unmatched_news_is_recorded_once"
            ),
        ]
        indexes = [
            models.Index(
                fields=["request"], condition=Q(settled_at=None), name="open_discrepancies"
            )
        ]

    def __str__(self) -> str:
        return self.says

    def get_absolute_url(self) -> str:
        if self.request_id is None:
            return reverse("approvals:discrepancies")
        return reverse("approvals:request", args=[self.request_id])

    @classmethod
    def unsettled(cls) -> models.QuerySet["Discrepancy"]:
        return cls.objects.filter(settled_at=None)

    @property
    def booking_id(self) -> int | None:
        return self.request.booking_id if self.request else None

    @property
    def is_from_a_payer(self) -> bool:
        return self.source in (self.Source.STRIPE, self.Source.PAYMENT_SYSTEM)

    @property
    def findings(self) -> list[Finding]:
        """What Finance may find. A recalled payout can have been paid only if its payer says so."""
        Finding, State = self.Finding, Payout.State  # noqa: N806
        changes: dict[str, list[Discrepancy.Finding]] = {
            State.SENT: [Finding.PAID, Finding.NOT_PAID],
            State.PAID: [Finding.NOT_PAID],
            State.DUPLICATE: [Finding.NOT_PAID],
            State.FAILED: [Finding.PAID],
            State.RECALLED: [Finding.PAID] if self.is_from_a_payer else [],
        }
        return [*changes.get(self.payout.state if self.payout else "", []), Finding.NO_CHANGE]
