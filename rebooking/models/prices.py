"""What was paid for a flight, in the minor units of its booking's currency."""

from collections.abc import Iterable
from typing import NamedTuple


class Price(NamedTuple):
    fare: int
    taxes: int
    extras: int

    @property
    def total(self) -> int:
        return self.fare + self.taxes + self.extras

    def share(self, position: int, count: int) -> "Price":
        """One of `count` shares, counted from 0, which together lose no cent."""
        return Price(*((part + position) // count for part in self))


def add_up(prices: Iterable[Price]) -> Price:
    return Price(*map(sum, zip(Price(0, 0, 0), *prices, strict=True)))
