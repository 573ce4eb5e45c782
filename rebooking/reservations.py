"""A booking as the reservation system reports it, and how that differs from the desk's copy."""

from dataclasses import dataclass, field

from rebooking.core.money import Money
from rebooking.models import Flight, Segment

_NOTHING = Money(0)


@dataclass(frozen=True)
class ReportedSegment:
    flight: Flight
    fare: Money
    flown: bool = False
    taxes: Money = _NOTHING
    extras: Money = _NOTHING

    @property
    def price_minor(self) -> int:
        return self.fare.minor + self.taxes.minor + self.extras.minor

    def as_fields(self) -> dict[str, int]:
        prices = (self.fare.minor, self.taxes.minor, self.extras.minor)
        return {**dict(zip(Segment.PRICE_PARTS, prices, strict=True)), "flown": self.flown}


@dataclass(frozen=True, kw_only=True)
class BookingReport:
    locator: str
    email: str
    currency: str
    passengers: list[tuple[str, str]]
    segments: list[ReportedSegment]
    payment_reference: str = ""
    payment_method: str = ""
    paid: Money | None = None

    def as_fields(self, paid_so_far: int) -> dict[str, str | int]:
        """Unless told what was paid, take the most that the trip has ever been said to cost."""
        priced = len(self.passengers) * sum(segment.price_minor for segment in self.segments)
        return {
            "email": self.email,
            "currency": self.currency,
            "payment_reference": self.payment_reference,
            "payment_method": self.payment_method,
            "paid_minor": self.paid.minor if self.paid else max(priced, paid_so_far),
        }


@dataclass
class SegmentChanges:
    added: list[ReportedSegment] = field(default_factory=list)
    amended: list[tuple[Segment, ReportedSegment]] = field(default_factory=list)
    removed: list[Segment] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.amended or self.removed)


def compare(known: list[Segment], reported: list[ReportedSegment]) -> SegmentChanges:
    """A report that still lists a flight which the desk replaced or refunded is behind the times.

    That flight stays closed and whatever replaced it stays booked. Only news that it was flown is
    taken up, since that must stop its refund. Once the airline has removed the replacement, it is
    no longer behind, and may book the old flight again.
    """
    current = {segment.flight_id: segment for segment in known if segment.state in Segment.CURRENT}
    closed_here = {segment.flight_id: segment for segment in known if _stays_closed(segment, known)}
    changes, behind = SegmentChanges(), set()
    for report in reported:
        if segment := current.pop(report.flight.pk, None):
            if any(getattr(segment, name) != new for name, new in report.as_fields().items()):
                changes.amended.append((segment, report))
        elif segment := closed_here.get(report.flight.pk):
            behind.add(report.flight.pk)
            if report.flown and not segment.flown:
                changes.amended.append((segment, report))
        else:
            changes.added.append(report)
    changes.removed = [segment for segment in current.values() if not _replaces(segment, behind)]
    return changes


def _stays_closed(segment: Segment, known: list[Segment]) -> bool:
    if segment.state != Segment.State.REPLACED:
        return segment.state == Segment.State.GIVEN_UP
    kept = (each for each in known if each.state in (*Segment.CURRENT, Segment.State.GIVEN_UP))
    return any(_replaces(each, {segment.flight_id}) for each in kept)


def _replaces(segment: Segment, flight_ids: set[int]) -> bool:
    earlier = segment.from_offer.segments.all() if segment.from_offer else []
    return any(each.flight_id in flight_ids or _replaces(each, flight_ids) for each in earlier)
