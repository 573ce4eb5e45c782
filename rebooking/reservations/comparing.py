"""How a report differs from the desk's copy of a booking. Nothing here is saved."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from rebooking.core import bulk
from rebooking.core.errors import Stale
from rebooking.models import Booking, Passenger, Segment
from rebooking.reservations import BookingReport, ReportedPassenger, tidy
from rebooking.reservations.segments import REFUNDED, SegmentChanges, amend, compare_segments
from rebooking.verification import name_key

DETAILS = (
    *("email", "currency", "payment_reference", "payment_method"),
    *("fare_family", "paid_through_agency", "charged_back"),
)
_SAME_NAMES = dict.fromkeys(("first_name", "last_name", "last_name_key"))
_name_key = lru_cache(10_000)(name_key)


class Late(Stale):
    code = "stale_version"


@dataclass(slots=True)
class Copy:
    """A booking and what hangs on it. Comparing amends these records in memory."""

    booking: Booking
    passengers: list[Passenger] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    replaced: dict[int, list[int]] = field(default_factory=dict)


@dataclass(slots=True)
class Update:
    booking: Booking
    is_new: bool
    segments: SegmentChanges
    joined: list[Passenger] = field(default_factory=list)
    amended: list[Passenger] = field(default_factory=list)
    left: list[Passenger] = field(default_factory=list)
    details_differ: bool = False
    version_differs: bool = False

    @property
    def is_news(self) -> bool:
        return bool(
            self.details_differ or self.segments or self.joined or self.amended or self.left
        )


def copies(locators: Iterable[str]) -> dict[str, Copy]:
    bookings = bulk.load_among(Booking.objects.all(), "locator", locators)
    found = {booking.pk: Copy(booking) for booking in bookings}
    for passenger in bulk.load_among(Passenger.objects.all(), "booking", found):
        found[passenger.booking_id].passengers.append(passenger)
    for segment in bulk.load_among(Segment.objects.order_by("id"), "booking", found):
        found[segment.booking_id].segments.append(segment)
    links = Segment.replaces.through.objects.values_list(
        "from_segment__booking", "from_segment", "to_segment"
    )
    several = (pk for pk, copy in found.items() if len(copy.segments) > 1)
    for booking_id, new, old in bulk.among(links, "from_segment__booking", several):
        found[booking_id].replaced.setdefault(new, []).append(old)
    return {copy.booking.locator: copy for copy in found.values()}


def compare(report: BookingReport, copy: Copy | None) -> Update:
    """Raises `Late` for a report that may be older than the copy."""
    is_new = copy is None
    copy = copy or Copy(bulk.new(Booking, locator=report.locator, currency=report.currency))
    booking = copy.booking
    if report.version is not None and report.version < (booking.version or 0):
        raise Late(
            f"Booking {booking.locator} is at version {booking.version}, so version "
            f"{report.version} is late. Nothing changed."
        )
    same_currency = booking.currency == report.currency
    cost_before = _cost(report, len(copy.passengers), copy.segments) if same_currency else 0
    segments = compare_segments(report.segments, copy.segments, copy.replaced, same_currency)
    update = Update(booking, is_new, segments)
    _compare_party([ReportedPassenger(*each) for each in report.passengers], copy, update)

    # Unless told what was paid, take the most that the trip has ever been said to cost.
    cost = _cost(report, len(report.passengers), [*copy.segments, *segments.added])
    paid = booking.paid_minor if same_currency else 0
    if report.paid or cost > cost_before:
        paid = report.paid.minor if report.paid else max(cost, paid)
    details = {name: getattr(report, name) for name in DETAILS}
    update.details_differ = amend(booking, {**details, "paid_minor": paid})

    if update.is_news and report.version is None and booking.version is not None:
        raise Late(
            f"Booking {booking.locator} is at version {booking.version}, and an update with no "
            "version may be older. Give its version. Nothing changed."
        )
    update.version_differs = amend(booking, {"version": report.version})
    return update


def _compare_party(party: list[ReportedPassenger], copy: Copy, update: Update) -> None:
    named = defaultdict(list)
    for passenger in copy.passengers:
        named[tidy(passenger.first_name), tidy(passenger.last_name)].append(passenger)
    namesakes = (named[tidy(each.first_name), tidy(each.last_name)] for each in party)
    known = [each.pop(0) if each else None for each in namesakes]
    update.left = [passenger for each in named.values() for passenger in each]
    for reported, match in zip(party, known, strict=True):
        # A new name in the place of an old one is a correction, which keeps their needs.
        passenger = match or (update.left.pop(0) if update.left else bulk.new(Passenger))
        facts = {**reported._asdict(), "last_name_key": _name_key(reported.last_name)}
        if amend(passenger, facts | _SAME_NAMES if match else facts):
            (update.amended if passenger.pk else update.joined).append(passenger)


def _cost(report: BookingReport, party_size: int, segments: list[Segment]) -> int:
    """A refunded flight counts only while it is listed, or its successor would count on top."""
    if not segments:
        return 0
    listed = {each.flight.pk for each in report.segments if each.state != Segment.State.MOVED}
    return party_size * sum(
        each.price_minor
        for each in segments
        if each.state in Segment.CURRENT or (each.state in REFUNDED and each.flight_id in listed)
    )
