"""How a report differs from the desk's copy of a booking. Nothing here is saved."""

from collections.abc import Collection
from dataclasses import dataclass, field

from rebooking.bookings.parties import PartyChanges, compare_party
from rebooking.bookings.reports import BookingReport, amend
from rebooking.bookings.segments import REFUNDED, SegmentChanges, compare_segments
from rebooking.core import bulk
from rebooking.core.errors import Stale
from rebooking.models import Booking, Passenger, Segment

DETAILS = (
    *("email", "currency", "payment_reference", "payment_method"),
    *("fare_family", "paid_through_agency", "charged_back"),
)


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
    party: PartyChanges
    details: dict[str, object] = field(default_factory=dict)
    """The booking's fields that change, each with its old value."""
    version_differs: bool = False
    displaced: "Update | None" = None
    """For a new booking, what happens to the one that had its reference."""

    @classmethod
    def unchanged(cls, copy: Copy) -> "Update":
        return cls(copy.booking, False, SegmentChanges(), PartyChanges())

    @property
    def ends_access(self) -> str:
        """Why the passengers' links and sign-ins end, if they do: `party` or `address`."""
        if self.party.left or self.party.may_be_swapped:
            return "party"
        old_address = str(self.details.get("email", self.booking.email))
        return "" if self.is_new or old_address.lower() == self.booking.email.lower() else "address"

    @property
    def is_news(self) -> bool:
        return bool(self.details or self.segments or self.party)


def copies(locators: Collection[str], *, with_earlier: bool = False) -> dict[str, Copy]:
    """By locator. `with_earlier` adds the bookings that had one of these as a reference before."""
    bookings = list(bulk.load_among(Booking.objects.all(), "locator", locators))
    if with_earlier:
        bookings += bulk.load_among(Booking.objects.all(), "recycled_reference", locators)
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
    copy = copy or Copy(_new_booking(report))
    booking = copy.booking
    check_version(report, booking)
    same_currency = booking.currency == report.currency
    cost_before = _cost(report, len(copy.passengers), copy.segments) if same_currency else 0
    party = compare_party(report.party, copy.passengers)
    segments = compare_segments(report.segments, copy.segments, copy.replaced, party, same_currency)
    update = Update(booking, is_new, segments, party)

    # Unless told what was paid, take the most that the trip has ever been said to cost.
    cost = _cost(report, len(report.passengers), [*copy.segments, *segments.added])
    paid = booking.paid_minor if same_currency else 0
    if report.paid or cost > cost_before:
        paid = report.paid.minor if report.paid else max(cost, paid)
    details = {name: getattr(report, name) for name in DETAILS}
    update.details = amend(booking, {**details, "paid_minor": paid})

    if update.is_news and report.version is None and booking.version is not None:
        raise Late(
            f"Booking {booking.locator} is at version {booking.version}, and an update with no "
            "version may be older. Give its version. Nothing changed."
        )
    update.version_differs = bool(amend(booking, {"version": report.version}))
    return update


def check_version(report: BookingReport, booking: Booking) -> None:
    if report.version is not None and report.version < (booking.version or 0):
        raise Late(
            f"Booking {booking.locator} is at version {booking.version}, so version "
            f"{report.version} is late. Nothing changed."
        )


def _new_booking(report: BookingReport) -> Booking:
    recycled = "" if report.locator == report.reference else report.reference
    return bulk.new(
        Booking, locator=report.locator, recycled_reference=recycled, currency=report.currency
    )


def _cost(report: BookingReport, party_size: int, segments: list[Segment]) -> int:
    """A refunded flight counts only while it is listed, or its successor would count on top."""
    if not segments:
        return 0
    listed = {each.flight.pk for each in report.segments if each.state != Segment.State.MOVED}
    return sum(
        price.total
        for each in segments
        if each.state in Segment.CURRENT or (each.state in REFUNDED and each.flight_id in listed)
        for price in each.prices(party_size)
    )
