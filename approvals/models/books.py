from django.db import models
from django.utils import timezone

from approvals.models.payouts import Payout
from approvals.models.requests import RefundRequest
from rebooking.core.models import Job, Staff


class Account(models.TextChoices):
    FARE = "fare", "Fares refunded"
    TAX = "tax", "Taxes refunded"
    EXTRAS = "extras", "Extras refunded"
    COMPENSATION = "compensation", "Compensation"
    VOUCHERS = "vouchers", "Vouchers granted"
    OVERPAID = "overpaid", "Paid twice"
    PAYABLE = "payable", "Owed to passengers"
    VOUCHER_LIABILITY = "voucher_liability", "Vouchers issued"
    CASH = "cash", "Paid out"
    ELSEWHERE = "elsewhere", "Settled elsewhere"
    WRITTEN_OFF = "written_off", "Written off"


class JournalLine(models.Model):
    """One side of an entry. It carries its own text, so that its export never changes."""

    request = models.ForeignKey(RefundRequest, models.PROTECT, related_name="journal")
    entry = models.PositiveSmallIntegerField(help_text="Counts from 1 for each request.")
    payout = models.ForeignKey(Payout, models.PROTECT, null=True, related_name="journal")
    day = models.DateField()
    month = models.DateField(db_index=True, help_text="Its first day.")
    account = models.CharField(max_length=20, choices=Account)
    currency = models.CharField(max_length=3)
    debit_minor = models.BigIntegerField(help_text="A credit is negative.")
    locator = models.CharField(max_length=16)
    memo = models.CharField(max_length=100)
    reference = models.CharField(max_length=120, blank=True)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["account", "currency", "debit_minor"], name="account_balances")
        ]

    def __str__(self) -> str:
        return f"{self.request_id}-{self.entry} {self.account}"


class ClosedMonth(models.Model):
    month = models.DateField(unique=True)
    closed_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    closed_at = models.DateTimeField(default=timezone.now)
    sha256 = models.CharField(max_length=64, help_text="Of its export.")

    def __str__(self) -> str:
        return f"{self.month:%B %Y}"


class Reconciliation(Job):
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    payouts_checked = models.PositiveIntegerField(default=0)
    problem = models.CharField(max_length=300, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Reconciliation {self.pk}"


class Difference(models.Model):
    reconciliation = models.ForeignKey(Reconciliation, models.CASCADE, related_name="differences")
    payout = models.ForeignKey(Payout, models.PROTECT, null=True, related_name="+")
    reference = models.CharField(max_length=100, blank=True)
    in_ledger = models.CharField(max_length=200)
    at_gateway = models.CharField(max_length=200)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Ledger: {self.in_ledger}. Gateway: {self.at_gateway}."
