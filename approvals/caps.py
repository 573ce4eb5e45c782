"""Caps on automatic money across bookings: per customer, per day, and per assistant release.

Money counts against a cap from when it is reserved for automatic payment until the cap's period
has passed since it left. What Finance approves does not count.
"""

import hashlib
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Self

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from approvals.models import Reason, RefundRequest
from rebooking.core import policy
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.locks import Space, lock
from rebooking.core.money import Money

CUSTOMER_PERIOD = timedelta(hours=24)
WARN_AT = 0.8


@dataclass(frozen=True)
class Totals:
    """Either the caps themselves, or how much of each is used. The names are the settings'."""

    customer_cap: int
    customer_requests: int
    daily_cap: int
    release_cap: int

    @classmethod
    def allowed(cls) -> Self:
        return cls(*(policy.SETTINGS[name].in_force() for name in cls.__dataclass_fields__))

    def over(self, caps: "Totals") -> list[Reason]:
        return [Reason(name) for name, used in vars(self).items() if used > getattr(caps, name)]


def customer_key(email: str) -> str:
    return hashlib.sha256(email.strip().casefold().encode()).hexdigest()


def day_began(at: datetime) -> datetime:
    zone = timezone.get_default_timezone()
    return datetime.combine(at.astimezone(zone).date(), time.min, zone)


def counting_today(now: datetime) -> QuerySet[RefundRequest]:
    return _counting(Q(left_by_itself_at__gte=day_began(now)))


def counting_for_customers(now: datetime) -> QuerySet[RefundRequest]:
    return _counting(Q(left_by_itself_at__gt=now - CUSTOMER_PERIOD))


def used_with(refund: RefundRequest) -> Totals:
    """The lock makes requests on different bookings take turns, so that each sees the last."""
    lock(Space.CAPS, 0)
    return foreseen_with(refund)


def foreseen_with(refund: RefundRequest) -> Totals:
    """The totals if this request were paid, behind those that were reserved before it."""
    now, cents = timezone.now(), refund.usd_cents or 0
    others = ~Q(pk=refund.pk) & ~Q(left_by_itself_at=None, pk__gt=refund.pk)
    theirs = counting_for_customers(now).filter(others, customer=refund.customer)
    customer = theirs.aggregate(cents=Sum("usd_cents", default=0), requests=Count("id"))
    today = (
        counting_today(now)
        .filter(others)
        .aggregate(
            desk=Sum("usd_cents", default=0),
            release=Sum("usd_cents", default=0, filter=Q(release=refund.release)),
        )
    )
    return Totals(
        customer_cap=customer["cents"] + cents,
        customer_requests=customer["requests"] + 1,
        daily_cap=today["desk"] + cents,
        release_cap=today["release"] + cents if refund.release else 0,
    )


def warn_if_nearly_used(refund: RefundRequest) -> None:
    """Alert when this request is the one that takes a daily total to 80% of its cap."""
    used = used_with(refund)
    for setting in (policy.DAILY_CAP, policy.RELEASE_CAP):
        total, cap = getattr(used, setting.name), setting.get()
        if total and total - (refund.usd_cents or 0) < cap.minor * WARN_AT <= total:
            raise_alert(Topic.CAP_WARNING, f"{setting.label}: {Money(total)} of {cap} is used")


def _counting(left_lately: Q) -> QuerySet[RefundRequest]:
    return RefundRequest.objects.filter(Q(is_reserved=True) | left_lately).order_by()
