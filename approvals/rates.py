"""Exchange rates, which only Finance can enter."""

import math
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from approvals.models import ExchangeRate
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.models import Role
from rebooking.core.money import USD, Money, clean_currency
from rebooking.core.policy import RATE_LIFETIME

DEAREST_UNIT = Decimal(4)
"""Dollars. No currency is worth more: the dearest, the Kuwaiti dinar, is near $3.30."""


@transaction.atomic
def enter(currency: str, dollars_per_unit: Decimal, *, actor: Actor) -> ExchangeRate:
    staff = actor.require(Role.APPROVER)
    currency = clean_currency(currency)
    if currency == USD:
        raise Invalid("Dollars need no rate.")
    if not 0 < dollars_per_unit <= DEAREST_UNIT:
        raise Invalid(
            f"Give the dollars that 1 {currency} buys: above 0, and at most {DEAREST_UNIT}."
        )
    rate = ExchangeRate.objects.create(
        currency=currency, dollars_per_unit=dollars_per_unit, entered_by=staff
    )
    events.record("rate.entered", rate, actor=actor)
    return rate


def fresh(currency: str) -> ExchangeRate | None:
    since = timezone.now() - RATE_LIFETIME.get()
    return ExchangeRate.objects.filter(currency=currency, entered_at__gt=since).last()


def in_dollars(amount: Money, dollars_per_unit: Decimal) -> Money:
    """Rounded up, so that rounding never brings a request under a limit."""
    return Money(math.ceil(amount.decimal * dollars_per_unit * 100))
