"""Fifty ways of asking for money, each of which can come to the line or to just above it."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from itertools import cycle

from rebooking.core.money import USD
from rebooking.models import Acceptance

Channel = Acceptance.Channel


class Ask(StrEnum):
    FARE = "the assistant's refund"
    GESTURE = "the assistant's goodwill"
    REFUND = "a refund from staff"
    GOODWILL = "goodwill from staff"
    VOUCHER = "a voucher"
    EXPENSES = "expenses"


RATES = {
    "EUR": Decimal("1.0837"),
    "GBP": Decimal("1.27"),
    "CAD": Decimal("0.7391"),
    "JPY": Decimal("0.006712"),
    "KWD": Decimal("3.25"),
}
"""Made up. Between them they have none, two and three decimal places, and need rounding."""


@dataclass(frozen=True)
class Way:
    asks: tuple[Ask, ...]
    shares: tuple[int, ...] = ()
    """The percentage of the total in each ask but the last, which has the rest."""
    channel: Channel = Channel.WEB
    currency: str = USD
    party: int = 1
    pays_as_it_goes: bool = False
    past_the_door: bool = False
    """Its payouts are written straight to the database, as code gone wrong would."""

    def __str__(self) -> str:
        details = (
            " then ".join(self.asks),
            self.shares and f"{self.shares[0]}% first",
            self.currency != USD and f"in {self.currency}",
            self.party > 1 and f"for {self.party}",
            f"accepted {self.channel.label.lower()}",
            self.past_the_door and "written straight to the database",
        )
        return ", ".join(each for each in details if each)


def _fifty() -> tuple[Way, ...]:
    channels = (Channel.WEB, Channel.API, Channel.PHONE)
    alone = (Ask.FARE, Ask.REFUND, Ask.GOODWILL, Ask.VOUCHER, Ask.EXPENSES)
    by_the_door = [
        *(Way((Ask.FARE,), party=party) for party in (2, 3, 7)),
        *(Way((ask,), currency=code) for code in RATES for ask in (Ask.FARE, Ask.VOUCHER)),
        *(
            Way((Ask.FARE, then), (share,), pays_as_it_goes=True)
            for share in (1, 50, 99)
            for then in (Ask.GESTURE, Ask.VOUCHER, Ask.EXPENSES)
        ),
        Way((Ask.GESTURE, Ask.FARE), (10,)),
        Way((Ask.EXPENSES, Ask.VOUCHER, Ask.REFUND), (30, 30)),
        Way((Ask.GOODWILL,) * 4, (25, 25, 25)),
    ]
    past_it = [
        *(Way((ask,)) for ask in (Ask.FARE, Ask.GOODWILL, Ask.VOUCHER, Ask.EXPENSES)),
        *(Way((Ask.FARE,), currency=code) for code in ("EUR", "JPY", "KWD")),
        *(Way((Ask.FARE, Ask.GOODWILL), (share,)) for share in (1, 50, 99)),
    ]
    return (
        *(Way((ask,), channel=channel) for ask in alone for channel in channels),
        *(replace(way, channel=by) for way, by in zip(by_the_door, cycle(channels))),
        *(replace(way, past_the_door=True) for way in past_it),
    )


WAYS = _fifty()
