"""Each automatic total against its cap."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import Count, Max, Sum
from django.db.models.functions import TruncDate
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from approvals import caps
from approvals.models import RefundRequest
from rebooking.core.alerts import STEWARDS
from rebooking.core.money import Money
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.models import Booking

_DAYS_CHARTED = 30
_CUSTOMERS_SHOWN = 5


@dataclass(frozen=True)
class Gauge:
    label: object
    used: int
    cap: int
    is_money: bool = True

    @property
    def percent(self) -> int:
        return min(100 * self.used // self.cap, 100) if self.cap else 100

    @property
    def is_nearly_used(self) -> bool:
        return self.used >= self.cap * caps.WARN_AT

    def __str__(self) -> str:
        used, cap = (Money(self.used), Money(self.cap)) if self.is_money else (self.used, self.cap)
        return f"{used} of {cap}"


@for_roles(*STEWARDS)
def caps_page(request: StaffRequest) -> HttpResponse:
    now, allowed = timezone.now(), caps.Totals.allowed()
    by_release = dict(caps.counting_today(now).values_list("release").annotate(Sum("usd_cents")))
    days = _past_days(allowed.daily_cap)
    tallest = max(allowed.daily_cap, *(day.used for day in days), 1)
    context = {
        "desk": Gauge("The whole desk", sum(by_release.values()), allowed.daily_cap),
        "releases": [
            Gauge(f"Assistant release {release}", cents, allowed.release_cap)
            for release, cents in by_release.items()
            if release
        ],
        "customers": _closest_customers(allowed),
        "bars": [(day, f"{100 * day.used / tallest:.1f}") for day in days],
        "cap_height": f"{100 * allowed.daily_cap / tallest:.1f}",
        "warning_height": f"{100 * caps.WARN_AT * allowed.daily_cap / tallest:.1f}",
        "daily_cap": Money(allowed.daily_cap),
    }
    return render(request, "approvals/caps.html", context)


def _past_days(cap: int) -> list[Gauge]:
    now, today = timezone.now(), timezone.localdate()
    lately = RefundRequest.objects.filter(left_by_itself_at__gte=now - timedelta(_DAYS_CHARTED))
    by_day: dict[date, int] = dict(
        lately.order_by().values_list(TruncDate("left_by_itself_at")).annotate(Sum("usd_cents"))
    )
    days = (today - timedelta(ago) for ago in reversed(range(_DAYS_CHARTED)))
    return [Gauge(day, by_day.get(day, 0), cap) for day in days]


def _closest_customers(allowed: caps.Totals) -> list[tuple[Booking, Gauge, Gauge]]:
    totals = (
        caps.counting_for_customers(timezone.now())
        .values("customer")
        .annotate(cents=Sum("usd_cents"), requests=Count("id"), latest=Max("booking"))
    )
    closest = sorted(
        totals,
        key=lambda row: (
            -max(
                row["cents"] / (allowed.customer_cap or 1),
                row["requests"] / (allowed.customer_requests or 1),
            )
        ),
    )[:_CUSTOMERS_SHOWN]
    bookings = Booking.objects.in_bulk([row["latest"] for row in closest])
    return [
        (
            bookings[row["latest"]],
            Gauge("Money", row["cents"], allowed.customer_cap),
            Gauge("Requests", row["requests"], allowed.customer_requests, is_money=False),
        )
        for row in closest
    ]
