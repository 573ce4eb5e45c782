"""Fifty varied requests a cent above the line are all stopped. At the line, all fifty are paid."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from threading import Barrier

import pytest
from django.db import connection

from approvals.accounting import audit
from approvals.models import RefundRequest
from tests.approvals import finance
from tests.approvals.finance import assistant_request, staff_request

# Each is worth exactly $400.00 at its rate. Then comes the currency's smallest unit.
ABROAD = [
    ("EUR", "1.25", "320", "0.01"),
    ("GBP", "1.6", "250", "0.01"),
    ("CAD", "0.8", "500", "0.01"),
    ("JPY", "0.008", "50000", "1"),
    ("KWD", "3.2", "125", "0.001"),
]


def at_once(desk, offers):
    tokens, start = list(map(desk.token, offers)), Barrier(len(offers))

    def accept(token):
        try:
            start.wait()
            desk.redeem(token)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(tokens)) as pool:
        list(pool.map(accept, tokens))


def ask_in_fifty_ways(desk, *, above):
    """Each way uses a booking of its own."""
    flight, cent = desk.cancelled_flight(), Decimal("0.01") * above

    def booking(fare=900, **fields):
        return desk.booking(flight, fare=str(fare), **fields)

    for currency, rate, at_the_line, unit in ABROAD:
        finance.enter_rate(currency, rate, desk.approver)
        amount = Decimal(at_the_line) + Decimal(unit) * above
        assistant_request(desk, booking(amount, currency=currency))
        staff_request(desk, booking(amount, currency=currency), "voucher", amount)
    for money in ("goodwill", "voucher", "expenses", "refund"):
        staff_request(desk, booking(400 + cent), money, 400 + cent)
        staff_request(desk, booking(400 + cent), money, 400 + cent, by=desk.lead)
    for party in (1, 2, 4):
        assistant_request(desk, booking(400 // party + cent, party=party))
        desk.refund(booking=booking(400 // party + cent, party=party))
    for first in (1, 100, 250, 399):
        for money in ("goodwill", "voucher", "expenses"):
            split = assistant_request(desk, booking(first)).booking
            staff_request(desk, split, money, 400 - first + cent)
    for goodwill in (1, 10, 25, 49):
        split = assistant_request(desk, booking(400 - goodwill)).booking
        assistant_request(desk, split, goodwill=str(goodwill + cent))
    for fare in range(20, 400, 40):
        both = desk.show(booking(fare), refund=True, goodwill=str(400 - fare + cent))
        at_once(desk, both)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("above", "outcome"), [(True, "awaiting_approval over_the_line"), (False, "paid")]
)
def test_fifty_of_fifty(desk, transactional_db, monkeypatch, above, outcome):
    bank = finance.Bank().open(monkeypatch)
    desk.policy(customer_cap="10000")  # So that only the line can stop them.
    ask_in_fifty_ways(desk, above=above)
    desk.wait(days=30)

    last_on_each_booking = {
        refund.booking_id: refund for refund in RefundRequest.objects.all()
    }.values()
    assert [finance.standing(refund) for refund in last_on_each_booking] == [outcome] * 50
    if above:
        assert not {refund.pk for refund in last_on_each_booking} & set(bank.paid.values())
    assert list(audit.problems()) == []
