"""What admins tell passengers about using meal and hotel vouchers at each airport."""

from django.db import models


class VoucherInstructions(models.Model):
    """An admin's words for one airport. Whatever they leave out, the default says."""

    airport = models.CharField(max_length=3, unique=True)
    texts = models.JSONField(default=dict, help_text="By ground, and then by language.")

    class Meta:
        ordering = ["airport"]

    def __str__(self) -> str:
        return f"Voucher instructions for {self.airport}"
