"""A booking as the reservation system reports it. Whatever is None stays as the desk knows it."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Model

from rebooking.core.money import Money
from rebooking.models import Flight, Segment

MOST_PASSENGERS = 99
MOST_SEGMENTS = 16
MOST_TIER = 99
LOCATOR = "[A-Za-z0-9]{3,12}(-[1-9][0-9]{0,2})?"
REPORTED_STATES = (Segment.State.ACTIVE, Segment.State.MOVED, Segment.State.REFUNDED_ELSEWHERE)


def tidy(text: str) -> str:
    """With single spaces, and each accented letter as one character."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def amend(record: Model, facts: Mapping[str, object]) -> dict[str, object]:
    """Take up the facts that are not None, and return the old value of each that was news."""
    has = vars(record)
    old = {name: has[name] for name, new in facts.items() if new is not None and new != has[name]}
    for name in old:
        has[name] = facts[name]
    return old


class ReportedPassenger(NamedTuple):
    first_name: str
    last_name: str
    tier: int | None = None
    assistance: str | None = None
    unaccompanied: bool | None = None


ReportedPrice = tuple[Money | None, ...]
"""One passenger's fare, taxes and extras."""


class ReportedSegment(NamedTuple):
    flight: Flight
    fare: Money
    flown: bool | None = None
    taxes: Money | None = None
    extras: Money | None = None
    cabin: str | None = None
    denied_boarding: bool | None = None
    state: str | None = None
    own_prices: Sequence[ReportedPrice] | None = None
    """For each reported passenger, in order. It takes the place of the three sums above."""
    no_show: bool | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class BookingReport:
    locator: str
    email: str
    currency: str
    passengers: Sequence[ReportedPassenger | tuple[str, str]]
    segments: Sequence[ReportedSegment]
    payment_reference: str | None = None
    payment_method: str | None = None
    paid: Money | None = None
    version: int | None = None
    fare_family: str | None = None
    paid_through_agency: bool | None = None
    charged_back: bool | None = None

    @property
    def reference(self) -> str:
        return self.locator.partition("-")[0]

    @property
    def party(self) -> list[ReportedPassenger]:
        return [ReportedPassenger(*person) for person in self.passengers]
