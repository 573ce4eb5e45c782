"""Deciding which booking a report is about, since airlines reuse their references.

A reference alone proves nothing, and nor does an e-mail address, which may be an agency's. A report
is about a known booking if it names one of its passengers. The less alike the names are, the more
else the two must have in common. In doubt they are two bookings, since a message that a stranger
has read cannot be taken back, and Finance decides on their money.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count

from django.utils import timezone

from rebooking.bookings import comparing, names
from rebooking.bookings.comparing import (
    REFUNDED,
    StoredBooking,
    Update,
    check_version,
    compare,
    load_bookings,
)
from rebooking.bookings.names import Likeness
from rebooking.bookings.reports import BookingReport, apply_values
from rebooking.core.errors import Invalid, Refusal
from rebooking.models import Booking, Passenger, Segment

LONG_OVER = timedelta(days=30)
"""After its last flight, a booking is no longer recognised by a name alone."""


def compare_all(reports: Collection[BookingReport]) -> list[Update | Refusal]:
    """Compare each report with the booking that it is about. Nothing is saved."""
    by_reference: dict[str, list[StoredBooking]] = {}
    for copy in load_bookings({report.reference for report in reports}, with_earlier=True).values():
        by_reference.setdefault(copy.booking.reference, []).append(copy)
    listed = {report.locator for report in reports}
    outcomes: list[Update | Refusal] = []
    for report in reports:
        try:
            outcomes.append(_compare(report, by_reference.get(report.reference, []), listed))
        except Refusal as refusal:
            outcomes.append(refusal)
    return outcomes


def may_be_duplicated(booking: Booking) -> bool:
    """Whether another booking with its reference is so like it that both may be one ticket."""
    others = list(Booking.with_reference(booking.reference).exclude(pk=booking.pk))
    return any(_traits(booking) & _traits(other) for other in others)


def unused_locator(reference: str, taken: Collection[str]) -> str:
    """The locator that a booking gets when its reference goes to another: K7QX2M-1."""
    numbered = (f"{reference}-{number}" for number in count(1))
    return next(locator for locator in numbered if locator not in taken)


def _compare(report: BookingReport, known: list[StoredBooking], listed: set[str]) -> Update:
    if not known:
        return compare(report, None)
    by_locator = {copy.booking.locator: copy for copy in known}
    holder = by_locator.get(report.locator)
    if report.locator != report.reference:
        return compare(report, holder)

    # Two bookings with one reference are never on one flight, so no earlier one can be meant.
    shares_a_flight = holder is not None and _shares_a_flight(report, holder)
    candidates = [holder] if holder and shares_a_flight else known
    likeness, _, best = max(
        (_likeness(report, copy), copy is holder, at) for at, copy in enumerate(candidates)
    )
    if likeness:
        copy = candidates[best]
        if copy is not holder and copy.booking.locator in listed:
            raise Invalid(f"{report.locator} and {copy.booking} are the same booking here.")
        return compare(report, copy)
    if holder is None:
        return compare(report, None)

    spare = unused_locator(report.reference, {*by_locator, *listed})
    if shares_a_flight:
        return _transfer(report, holder, spare)
    if _is_history(report, holder):
        return compare(replace(report, locator=spare), None)
    update = compare(report, None)
    update.displaced = _renumber(Update.unchanged(holder), spare)
    return update


def _likeness(report: BookingReport, copy: StoredBooking) -> Likeness:
    """How alike its closest passenger is, or NONE if too little else backs that up."""
    flight = _shares_a_flight(report, copy)
    if copy.passengers[0].last_name_key == Passenger.ERASED_KEY:
        return Likeness.SAME if flight else Likeness.NONE
    matches = comparing.match_passengers(report.party, copy.passengers).values()
    likeness = max((match.likeness for match in matches), default=Likeness.NONE)
    if flight and likeness >= Likeness.MISSPELT:
        return likeness
    is_recent = _ends(copy) > timezone.now() - LONG_OVER
    address, payment = _shares_the_address(report, copy), _shares_the_payment(report, copy)
    paid_otherwise = report.payment_reference and copy.booking.payment_reference and not payment
    is_backed = {
        Likeness.SAME: is_recent or address or payment,
        Likeness.MISSPELT: (is_recent and address) or payment,
        Likeness.LAST_NAME: not paid_otherwise and (flight or (address and payment)),
        Likeness.FIRST_NAME: not paid_otherwise and flight + address + payment >= 2,
    }
    return likeness if is_backed.get(likeness) else Likeness.NONE


def _transfer(report: BookingReport, holder: StoredBooking, spare: str) -> Update:
    """The ticket has passed to someone else, so only one of the two bookings may refund it."""
    old = holder.booking
    check_version(report, old)
    if _shares_the_address(report, holder) or _shares_the_payment(report, holder):
        refunded = _refunded_flights(holder)
        segments = [
            segment._replace(state=Segment.State.REFUNDED_ELSEWHERE)
            if segment.flight.pk in refunded
            else segment
            for segment in report.segments
        ]
        report = replace(report, segments=segments)
    update, emptied = compare(report, None), Update.unchanged(holder)
    for segment in holder.segments:
        if segment.state in Segment.CURRENT:
            emptied.segments.close(segment, Segment.State.REMOVED)
    update.displaced = _renumber(emptied, spare)
    return update


def _renumber(update: Update, locator: str) -> Update:
    booking = update.booking
    update.details = apply_values(
        booking, {"locator": locator, "recycled_reference": booking.locator}
    )
    return update


def _refunded_flights(copy: StoredBooking) -> set[int]:
    """Those that were refunded, and those that they had replaced."""
    ids = [segment.pk for segment in copy.segments if segment.state in REFUNDED]
    for pk in ids:
        ids += copy.replaced.get(pk, ())
    return {segment.flight_id for segment in copy.segments if segment.pk in ids}


def _traits(booking: Booking) -> set[object]:
    whole_names = (str(passenger) for passenger in booking.party())
    words = {key for name in whole_names for word in name.split() for key in names.spellings(word)}
    flights = {segment.flight for segment in booking.every_segment()}
    return {booking.email.lower(), booking.payment_reference, *words, *flights} - {""}


def _is_history(report: BookingReport, holder: StoredBooking) -> bool:
    """Whether it tells of a trip that ended before the holder's, as an old file would."""
    ended = _latest(segment.flight.arrives for segment in report.segments)
    return ended < min(timezone.now(), _ends(holder))


def _ends(copy: StoredBooking) -> datetime:
    return _latest(segment.promised_arrival for segment in copy.segments)


def _latest(times: Iterable[datetime]) -> datetime:
    return max(times, default=timezone.now())


def _shares_a_flight(report: BookingReport, copy: StoredBooking) -> bool:
    theirs = {segment.flight_id for segment in copy.segments}
    return any(segment.flight.pk in theirs for segment in report.segments)


def _shares_the_address(report: BookingReport, copy: StoredBooking) -> bool:
    return report.email.lower() == copy.booking.email.lower()


def _shares_the_payment(report: BookingReport, copy: StoredBooking) -> bool:
    reference = report.payment_reference
    return bool(reference) and reference == copy.booking.payment_reference
