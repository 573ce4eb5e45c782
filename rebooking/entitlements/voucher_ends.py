"""Where a meal or hotel voucher is used, and when it ends: with the wait that it is for.

A meal lasts until the flight leaves. A hotel lasts until noon on the morning after, or until the
flight leaves if that is sooner. With no flight yet, both last until that noon.
"""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from django.utils import timezone

from rebooking.core.airports import airport
from rebooking.entitlements import care, histories
from rebooking.entitlements.histories import History, Wait
from rebooking.entitlements.records import Records
from rebooking.models import Offer, Segment
from rebooking.models.rights import Claim

_CHECK_OUT = time(12)
_ONE_DAY = timedelta(days=1)


class Validity(NamedTuple):
    """Where a voucher is for, for which day of the wait, and until when."""

    airport: str
    day: date
    ends_at: datetime


def at_issue(offer: Offer, records: Records) -> Validity | None:
    """Return a new voucher's validity, or None if its passengers have no journey to wait for."""
    claim, journeys = _claim_of(offer, records), _journeys_of(offer, records)
    found = _claimed_on(claim, journeys) or [one for one in journeys if one.travels is None]
    if not found:
        return None
    wait, now = care.present_wait(found[0]), timezone.now()
    code = _airport_of(wait)
    day = claim.day if claim and claim.day else care.day_at(now, airport(code).zone)
    return as_it_stands(offer, Validity(code, day, now), records)


def as_it_stands(offer: Offer, was: Validity, records: Records) -> Validity:
    """Return a voucher's validity by its passengers' flights now. The last of them to leave counts.

    It stays as it was if the booking no longer shows that journey.
    """
    journeys = _journeys_of(offer, records)
    begins = care.day_ends(was.day - _ONE_DAY, airport(was.airport).zone)
    through_it = (
        journey
        for journey in journeys
        if (leg := _leg_from(was.airport, journey, records))
        and (leg in journey.lost or leg.flight.estimated_departs >= begins)
    )
    found = _claimed_on(_claim_of(offer, records), journeys) or list(through_it)[:1]
    each = (_on_journey(journey, offer, was, records) for journey in found)
    return max(each, key=lambda validity: validity.ends_at, default=was)


def _on_journey(journey: History, offer: Offer, was: Validity, records: Records) -> Validity:
    if refunded := [segment for segment in journey.current if segment.state in histories.REFUNDED]:
        at = records.given_up_at.get(refunded[0].pk) or timezone.now()
        return was._replace(ends_at=min(was.ends_at, at))
    leg = _leg_from(was.airport, journey, records)
    leaves: datetime | None
    if leg and set(journey.lost).isdisjoint(journey.current[: journey.current.index(leg) + 1]):
        code, leaves = was.airport, leg.flight.left_by
    else:
        wait = journey.wait(journey.original)
        code, leaves = _airport_of(wait), wait.until
    noon = datetime.combine(was.day + _ONE_DAY, _CHECK_OUT, airport(code).zone)
    is_hotel = offer.ground == Offer.Ground.HOTEL
    return Validity(code, was.day, min(leaves, noon) if leaves and is_hotel else leaves or noon)


def _claim_of(offer: Offer, records: Records) -> Claim | None:
    return next((one for one in records.claims[offer.booking_id] if one.offer_id == offer.pk), None)


def _journeys_of(offer: Offer, records: Records) -> list[History]:
    every = histories.of_booking(records.bookings[offer.booking_id], records)
    return [journey for journey in every if any(map(offer.is_for, journey.group.passengers))]


def _claimed_on(claim: Claim | None, journeys: list[History]) -> list[History]:
    return [journey for journey in journeys if claim and claim.flight_id in journey.flight_ids]


def _leg_from(code: str, journey: History, records: Records) -> Segment | None:
    near = records.transfers.around(code)
    return next((segment for segment in journey.current if segment.flight.origin in near), None)


def _airport_of(wait: Wait) -> str:
    flight = wait.flight
    return (flight.is_diverted and flight.diverted_to) or flight.origin
