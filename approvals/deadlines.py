"""When the money must have left. Waiting for Finance does not stop the clock."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import holidays

from approvals.models import RefundRequest
from rebooking.models import Booking, Offer

_CARD_OR_UNKNOWN = (Booking.PaymentMethod.CREDIT_CARD, "")


@dataclass(frozen=True, order=True)
class Deadline:
    at: datetime
    rule: str


def deadline(offer: Offer, accepted_at: datetime) -> Deadline:
    """The earliest that could apply. It ends with its last day, where the trip began."""
    booking = offer.booking
    start = (_first_asked(offer) or accepted_at).astimezone(booking.zone).date()

    def by(last_day: date, rule: str) -> Deadline:
        return Deadline(datetime.combine(last_day, time(23, 59), booking.zone), rule)

    if offer.kind != Offer.Kind.REFUND or offer.ground != Offer.Ground.DISRUPTION:
        return by(start + timedelta(days=30), "30 days: the desk's own target")
    flights = [segment.flight for segment in offer.segments.select_related("flight")]
    airports = [
        each for flight in flights for each in (flight.origin_airport, flight.destination_airport)
    ]
    rules = []
    if not all(airport.in_united_states for airport in airports):
        rules.append(
            by(start + timedelta(days=7), "7 days: EU261 and UK261, Article 8, in case they apply")
        )
    if any(airport.in_united_states for airport in airports):
        if booking.payment_method in _CARD_OR_UNKNOWN:
            rules.append(by(_business_days_after(start, 7), "7 business days: 14 CFR 260.2"))
        else:
            rules.append(by(start + timedelta(days=20), "20 days, not a credit card: 14 CFR 260.2"))
    return min(rules)


def _first_asked(offer: Offer) -> datetime | None:
    """A rejection does not end a legal debt, so asking again does not restart its clock."""
    rejected = offer.booking.refund_requests.filter(
        state=RefundRequest.State.REJECTED,
        offer__ground=Offer.Ground.DISRUPTION,
        offer__segments__in=offer.segments.all(),
    )
    return rejected.values_list("requested_at", flat=True).first()


def _business_days_after(day: date, count: int) -> date:
    federal_holidays = holidays.country_holidays("US", categories=("government",))
    while count:
        day += timedelta(days=1)
        count -= day.weekday() < 5 and day not in federal_holidays
    return day
