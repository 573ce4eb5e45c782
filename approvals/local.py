"""Gateways that call nobody. Paying twice through either has the effect of paying once."""

from dateutil.relativedelta import relativedelta
from django.utils import timezone
from django.utils.crypto import get_random_string

from approvals.base import Outcome
from approvals.models import Payout, Voucher

VOUCHER_LIFE = relativedelta(years=5, days=1)  # 14 CFR 260.6(c) asks for five years at least.
_UNMISTAKABLE = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"


class Sandbox:
    """Pays nobody."""

    def pay(self, payout: Payout) -> Outcome:
        return Outcome(paid=True, reference=f"sandbox-{payout.key.hex[:12]}")

    def look_up(self, payout: Payout) -> None:
        return None


class Vouchers:
    def pay(self, payout: Payout) -> Outcome:
        new = {
            "code": "-".join(get_random_string(4, _UNMISTAKABLE) for _ in range(4)),
            "expires_on": timezone.localdate() + VOUCHER_LIFE,
        }
        voucher, _ = Voucher.objects.get_or_create(new, request=payout.request)
        return Outcome(paid=True, reference=str(voucher))

    def look_up(self, payout: Payout) -> Outcome | None:
        voucher = Voucher.objects.filter(request=payout.request).first()
        return Outcome(paid=True, reference=str(voucher)) if voucher else None
