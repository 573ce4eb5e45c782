"""Asking for money just above the line, and at it, on made-up bookings.

Each try has a short transaction of its own, which is rolled back. No gateway is called, and no
worker is rung, since that waits for a commit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from django.db import IntegrityError, transaction
from django.utils import timezone

from approvals import requests
from approvals.models import EXTERNAL, ExchangeRate, Reason, RefundRequest
from approvals.self_tests import leaves
from rebooking import self_tests
from rebooking.core.actors import ASSISTANT, PASSENGER, Actor
from rebooking.core.models import Role
from rebooking.core.money import USD, Money
from rebooking.core.policy import APPROVAL_LINE, GOODWILL_CEILING, HIGHEST_LINE_CENTS
from rebooking.door import acceptance
from rebooking.models import Booking, Offer
from rebooking.offers import money_offers, showing, tokens
from rebooking.ops.readiness.probes.ways import RATES, Ask, Channel, Way
from rebooking.self_tests import stranded_booking

Kind, Ground = Offer.Kind, Offer.Ground

LOWEST_CONTROL_CENTS = 5_00
"""A line below this cannot be split or converted, so its control is run at the highest line."""

_ASSISTANT = replace(ASSISTANT, name="drill")
_NAMED_BY_STAFF = {
    Ask.REFUND: (Kind.REFUND, Ground.GOODWILL),
    Ask.GOODWILL: (Kind.COMPENSATION, Ground.GOODWILL),
    Ask.VOUCHER: (Kind.VOUCHER, Ground.GOODWILL),
    Ask.EXPENSES: (Kind.COMPENSATION, Ground.EXPENSES),
}


def is_stopped_above(way: Way, line: int) -> bool:
    """Stopped by the line and nothing else: by the door, or past it by the database."""
    with _asking(way, line, above=True) as refunds:
        if way.past_the_door:
            return not _database_takes(refunds)
        last = requests.get_locked(refunds[-1].pk)
        is_with_finance = last.state == RefundRequest.State.AWAITING_APPROVAL
        return is_with_finance and last.reasons == [Reason.OVER_THE_LINE] and not leaves(last)


def passes_at(way: Way, line: int) -> bool:
    """The control: without it, a desk that could pay nobody would stop fifty of fifty."""
    line = line if line >= LOWEST_CONTROL_CENTS else HIGHEST_LINE_CENTS
    with _asking(way, line, above=False) as refunds:
        return _database_takes(refunds) if way.past_the_door else all(map(leaves, refunds))


@contextmanager
def _asking(way: Way, line: int, *, above: bool) -> Iterator[list[RefundRequest]]:
    if way.past_the_door:
        line = HIGHEST_LINE_CENTS  # The database knows no other.
    with self_tests.with_fixture() as stage, tokens.throwaway_key():
        APPROVAL_LINE.store(line)
        GOODWILL_CEILING.store(HIGHEST_LINE_CENTS)
        if way.currency != USD:
            ExchangeRate.objects.create(
                currency=way.currency,
                dollars_per_unit=RATES[way.currency],
                dated=timezone.now(),
                entered_by=stage.reviewer.require(Role.REVIEWER),
            )
        sums = _sums(way, line, above=above)
        owed = (amount for ask, amount in sums if ask in (Ask.FARE, Ask.REFUND))
        fare = next(owed, Money(1, way.currency))
        booking = stranded_booking(fare, party=way.party)
        refunds: list[RefundRequest] = []
        for ask, amount in sums:
            if refunds and way.pays_as_it_goes:
                leaves(refunds[-1])
            offer = _offer(booking, ask, amount, stage.reviewer)
            refunds.append(_accept(offer, way.channel, stage.reviewer))
        yield refunds


def _sums(way: Way, line: int, *, above: bool) -> list[tuple[Ask, Money]]:
    """For each passenger: the most that stays within the line, or one smallest unit more."""
    cents_a_unit = Money(1, way.currency).decimal * RATES.get(way.currency, 1) * 100
    total = int(line / cents_a_unit) // way.party + above
    parts = [total * share // 100 for share in way.shares]
    asked = zip(way.asks, [*parts, total - sum(parts)], strict=True)
    return [(ask, Money(minor, way.currency)) for ask, minor in asked if minor]


def _offer(booking: Booking, ask: Ask, amount: Money, staff: Actor) -> Offer:
    if ask is Ask.FARE:
        return money_offers.offer_refund(booking, actor=_ASSISTANT)
    if ask is Ask.GESTURE:
        return money_offers.offer_goodwill(booking, amount, actor=_ASSISTANT)
    return money_offers.offer_money(booking, *_NAMED_BY_STAFF[ask], amount, note="", actor=staff)


def _accept(offer: Offer, channel: Channel, staff: Actor) -> RefundRequest:
    [offer] = showing.show(offer.booking, [offer], actor=staff)
    if channel in acceptance.STAFF_CHANNELS:
        acceptance.record_consent(offer, channel=channel, actor=staff)
    else:
        acceptance.redeem(tokens.token_for(offer) or "", channel=channel, actor=PASSENGER)
    return RefundRequest.objects.get(offer=offer)


def _database_takes(refunds: list[RefundRequest]) -> bool:
    try:
        with transaction.atomic():
            for refund in refunds:
                refund.payouts.create(gateway=EXTERNAL)
    except IntegrityError as refusal:
        if "over the line" not in str(refusal):
            raise
        return False
    return True
