"""Exchange rates, which only Finance can enter. One that jumps needs a second approver."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.models import ExchangeRate, RateCheck
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role, Staff
from rebooking.core.money import USD, Money, clean_currency
from rebooking.core.policy import EXCHANGE_RATE_LIFETIME, approvers

DEAREST_UNIT = Decimal(4)
"""Dollars. No currency is worth more: the dearest, the Kuwaiti dinar, is near $3.30."""

LARGEST_STEP = Decimal("0.05")
_STEPS_ADD_UP_FOR = timedelta(hours=24)
_PLACES = Decimal("1e-9")


@dataclass(frozen=True)
class Quote:
    currency: str
    dollars_per_unit: Decimal
    dated: datetime


def quote(currency: str, dollars_per_unit: Decimal, dated: datetime | None = None) -> Quote:
    currency = clean_currency(currency)
    if currency == USD:
        raise Invalid("Dollars need no rate.")
    if not _PLACES <= dollars_per_unit <= DEAREST_UNIT:
        raise Invalid(
            f"Give the dollars that 1 {currency} buys: above 0, and at most {DEAREST_UNIT}."
        )
    return Quote(currency, dollars_per_unit.quantize(_PLACES), dated or timezone.now())


def enter(currency: str, dollars_per_unit: Decimal, *, actor: Actor) -> ExchangeRate:
    return enter_all([quote(currency, dollars_per_unit)], actor=actor)[0]


@transaction.atomic
def enter_all(quotes: Iterable[Quote], *, actor: Actor) -> list[ExchangeRate]:
    staff = actor.require(Role.APPROVER)
    lock(Space.NAME, "rates")
    return [_enter(each, staff, actor) for each in sorted(quotes, key=lambda each: each.dated)]


@transaction.atomic
def check(rate: ExchangeRate, *, confirmed: bool, actor: Actor) -> None:
    """Confirm a jump, or discard it. Anyone in Finance may discard, its author included."""
    staff = actor.require(Role.APPROVER)
    lock(Space.NAME, "rates")
    if not awaiting_a_second().filter(pk=rate.pk).exists():
        raise Stale("This rate is not waiting for a second approver.")
    if confirmed and rate.entered_by == staff:
        raise NotAllowed("You entered this rate, so another approver must confirm it.")
    second_look = RateCheck.objects.create(rate=rate, approver=staff, confirmed=confirmed)
    events.record("rate.confirmed" if confirmed else "rate.discarded", second_look, actor=actor)


def in_force() -> QuerySet[ExchangeRate]:
    return ExchangeRate.objects.filter(Q(needs_a_second=False) | Q(second_look__confirmed=True))


def awaiting_a_second() -> QuerySet[ExchangeRate]:
    return ExchangeRate.objects.filter(needs_a_second=True, second_look=None)


def fresh(currency: str) -> ExchangeRate | None:
    since = timezone.now() - EXCHANGE_RATE_LIFETIME.get()
    return in_force().filter(currency=currency, dated__gt=since).last()


def valued(amount: Money) -> tuple[int | None, ExchangeRate | None]:
    """Its worth in cents now, and the rate used. With no fresh rate it has none."""
    if amount.currency == USD:
        return amount.minor, None
    rate = fresh(amount.currency)
    return (in_dollars(amount, rate.dollars_per_unit).minor if rate else None), rate


def in_dollars(amount: Money, dollars_per_unit: Decimal) -> Money:
    """Rounded up, so that rounding never brings a request under a limit."""
    return Money(math.ceil(amount.decimal * dollars_per_unit * 100))


def _enter(new: Quote, staff: Staff, actor: Actor) -> ExchangeRate:
    """A first rate could be anything, so it is checked too, if there is anyone to check it."""
    jump_from, is_first = _jump_from(new), not in_force().filter(currency=new.currency).exists()
    has_a_colleague = approvers.in_office().exclude(staff=staff).exists()
    rate = ExchangeRate.objects.create(
        **vars(new),
        jump_from=jump_from,
        needs_a_second=bool(jump_from) or (is_first and has_a_colleague),
        entered_by=staff,
    )
    events.record("rate.entered", rate, actor=actor, rate=str(rate))
    if jump_from or is_first:
        raise_alert(Topic.RATE, f"{staff} entered {rate}: {rate.doubt}")
    return rate


def _jump_from(new: Quote) -> ExchangeRate | None:
    """Compare with every rate of the past day too, or small steps could add up to a jump."""
    a_day_ago = timezone.now() - _STEPS_ADD_UP_FOR
    for rate in in_force().filter(currency=new.currency).reverse().iterator():
        if abs(new.dollars_per_unit / rate.dollars_per_unit - 1) > LARGEST_STEP:
            return rate
        if rate.needs_a_second or rate.entered_at <= a_day_ago:
            break  # Two people agreed on this one, or it is where the day began.
    return None
