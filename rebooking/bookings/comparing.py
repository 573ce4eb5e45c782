"""How a report differs from the desk's copy of a booking. Nothing here is saved."""

# MERGED: Matching reported passengers with a booking's own.

# MERGED: Matching reported flights with a booking's segments. A report that still lists a flight
# MERGED: which has been replaced or refunded is behind the times. That flight stays closed and
# MERGED: whatever replaced it stays booked. Only news that it was flown or refunded is taken up,
# MERGED: since that must stop a payment. Once the airline has removed the replacement, it is no
# MERGED: longer behind, and may book the old flight again.

# MERGED: Working out each passenger's price on a flight, from a report and what the desk knew.

# MERGED: Working out which flights the airline booked in place of those that it calls moved.

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from rebooking.bookings import names
from rebooking.bookings.names import Likeness
from rebooking.bookings.reports import (
    BookingReport,
    ReportedPassenger,
    ReportedSegment,
    apply_values,
    normalize_text,
)
from rebooking.core import bulk
from rebooking.core.errors import Invalid, Stale
from rebooking.models import Booking, Cabin, Flight, Passenger, Segment
from rebooking.models.bookings import Price

DETAILS = (
    *("email", "currency", "payment_reference", "payment_method"),
    *("fare_family", "paid_through_agency", "charged_back"),
)


_SAME_NAMES = dict.fromkeys(("first_name", "last_name", "last_name_key"))


State = Segment.State
AMENDABLE = (
    *(*Segment.PRICE_PARTS, "own_prices", "cabin", "downgraded_from"),
    *("state", "removed_at", "flown", "no_show", "unflown_at", "denied_boarding"),
)
REFUNDED = (State.GIVEN_UP, State.REFUNDED_ELSEWHERE)
_CLOSING = (State.MOVED, State.REFUNDED_ELSEWHERE)
_SIGNIFICANT_CHANGE = timedelta(hours=3)  # The least in 14 CFR 260.2.


_NO_PRICE = Price(0, 0, 0)


_MAX_CONNECTION = timedelta(hours=24)


class StaleVersion(Stale):
    code = "stale_version"


@dataclass(slots=True)
class StoredBooking:
    """A booking and what hangs on it. Comparing amends these records in memory."""

    booking: Booking
    passengers: list[Passenger] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    replaced: dict[int, list[int]] = field(default_factory=dict)


class _Position(NamedTuple):
    """A passenger's position in the report and, unless they are new, in the party as it was."""

    reported: int
    was: int | None


@dataclass(slots=True)
class PartyChanges:
    places: list[_Position] = field(default_factory=list)
    """For the party as it will be, in its order: those who stay, and then those who join."""
    joined: list[Passenger] = field(default_factory=list)
    amended: list[Passenger] = field(default_factory=list)
    left: list[Passenger] = field(default_factory=list)
    old_values: dict[int, dict[str, object]] = field(default_factory=dict)
    """By amended passenger's id, the fields that change, each with its old value."""
    may_be_swapped: bool = False
    """Someone's name changed so much that it may now be a relative's."""

    def __bool__(self) -> bool:
        return bool(self.joined or self.amended or self.left)


@dataclass(slots=True)
class SegmentChanges:
    added: list[Segment] = field(default_factory=list)
    amended: list[Segment] = field(default_factory=list)
    vacated: list[Segment] = field(default_factory=list)
    replacements: list[tuple[Segment, Segment]] = field(default_factory=list)
    old_values: dict[int, dict[str, object]] = field(default_factory=dict)
    """By amended segment's id, its fields that change, each with its old value."""

    def __bool__(self) -> bool:
        return bool(self.added or self.amended)

    def close(self, segment: Segment, state: str) -> None:
        if segment.state in Segment.CURRENT:
            self.vacated.append(segment)
        removed_at = timezone.now() if state == State.REMOVED else None
        self.amend(segment, {"state": state, "removed_at": removed_at})

    def amend(self, segment: Segment, facts: Mapping[str, object]) -> None:
        if (old := apply_values(segment, facts)) and segment.pk:
            if segment.pk not in self.old_values:
                self.amended.append(segment)
            self.old_values[segment.pk] = old | self.old_values.get(segment.pk, {})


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
    def unchanged(cls, copy: StoredBooking) -> "Update":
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


def load_bookings(
    locators: Collection[str], *, with_earlier: bool = False
) -> dict[str, StoredBooking]:
    """By locator. `with_earlier` adds the bookings that had one of these as a reference before."""
    bookings = list(bulk.load_among(Booking.objects.all(), "locator", locators))
    if with_earlier:
        bookings += bulk.load_among(Booking.objects.all(), "recycled_reference", locators)
    found = {booking.pk: StoredBooking(booking) for booking in bookings}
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


def compare(report: BookingReport, copy: StoredBooking | None) -> Update:
    """Raises `Late` for a report that may be older than the copy."""
    is_new = copy is None
    copy = copy or StoredBooking(_new_booking(report))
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
    update.details = apply_values(booking, {**details, "paid_minor": paid})

    if update.is_news and report.version is None and booking.version is not None:
        raise StaleVersion(
            f"Booking {booking.locator} is at version {booking.version}, and an update with no "
            "version may be older. Give its version. Nothing changed."
        )
    update.version_differs = bool(apply_values(booking, {"version": report.version}))
    return update


def check_version(report: BookingReport, booking: Booking) -> None:
    if report.version is not None and report.version < (booking.version or 0):
        raise StaleVersion(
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


class Match(NamedTuple):
    position: int
    likeness: Likeness


def match_passengers(
    reported: Sequence[ReportedPassenger], known: Sequence[Passenger]
) -> dict[int, Match]:
    """By position in the report, the known passenger whom each most resembles, if any."""
    if [person[:2] for person in reported] == [(one.first_name, one.last_name) for one in known]:
        return {at: Match(at, Likeness.SAME) for at in range(len(known))}  # As nearly always.
    namesakes = defaultdict(list)
    for position, passenger in enumerate(known):
        namesakes[_name(passenger)].append(position)
    matches = {
        at: Match(positions.pop(0), Likeness.SAME)
        for at, person in enumerate(reported)
        if known and (positions := namesakes[_name(person)])
    }
    unmatched = {position for positions in namesakes.values() for position in positions}
    pairs = [
        (names.likeness(_name(known[position]), _name(person)), at, position)
        for at, person in enumerate(reported)
        if at not in matches
        for position in sorted(unmatched)
    ]
    for likeness, at, position in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness and at not in matches and position in unmatched:
            matches[at] = Match(position, likeness)
            unmatched.remove(position)
    return matches


def compare_party(reported: Sequence[ReportedPassenger], known: list[Passenger]) -> PartyChanges:
    """A corrected name keeps its passenger's needs and price. A stranger's takes neither."""
    matches, changes = match_passengers(reported, known), PartyChanges()
    staying, joining = {}, []
    for at, person in enumerate(reported):
        facts = {**person._asdict(), "last_name_key": names.name_key(person.last_name)}
        if (found := matches.get(at)) is None:
            changes.joined.append(passenger := bulk.new(Passenger))
            apply_values(passenger, facts)
            joining.append(_Position(at, None))
            continue
        passenger = known[found.position]
        staying[found.position] = _Position(at, found.position)
        changes.may_be_swapped |= found.likeness < Likeness.MISSPELT
        was = passenger.first_name, passenger.last_name
        is_renamed = was != person[:2] and _name(passenger) != _name(person)
        if old := apply_values(passenger, facts if is_renamed else facts | _SAME_NAMES):
            changes.amended.append(passenger)
            changes.old_values[passenger.pk] = old
    changes.left = [passenger for at, passenger in enumerate(known) if at not in staying]
    changes.places = [*(staying[position] for position in sorted(staying)), *joining]
    return changes


def _name(person: Passenger | ReportedPassenger) -> tuple[str, str]:
    return normalize_text(person.first_name), normalize_text(person.last_name)


def compare_segments(
    reported: Sequence[ReportedSegment],
    known: list[Segment],
    replaced: Mapping[int, list[int]],
    party: PartyChanges,
    same_currency: bool,
) -> SegmentChanges:
    """`replaced` gives, by segment, those that it came in place of."""
    changes = SegmentChanges()
    averages = {segment.pk: _average_price(segment) for segment in known}
    for uneven in (segment for segment in known if segment.own_prices):
        changes.amend(uneven, _prices_for_new_party(uneven, party))
    flight_of = {segment.pk: segment.flight_id for segment in known}
    earlier = {each.pk: set(_earlier_flights(each.pk, replaced, flight_of)) for each in known}
    current = {each.flight_id: each for each in known if each.state in Segment.CURRENT}
    closed = _closed(known, earlier, reported)
    was_moved = State.MOVED in [each.state for each in known] + [each.state for each in reported]
    behind: dict[int, str | None] = {}
    booked: list[_Leg] = []
    moved: list[_Leg] = []

    for report in reported:
        segment = current.pop(report.flight.pk, None)
        if segment is None and report.flight.pk in closed:
            _hear_of_closed(closed[report.flight.pk], report, changes)
            behind[report.flight.pk] = report.state
            continue
        if segment is None:
            segment = bulk.new(Segment, flight_id=report.flight.pk, fare_minor=0)
            segment.promised_departure = report.flight.departs
            segment.promised_arrival = report.flight.arrives
            changes.added.append(segment)
        facts = _boarding(segment, report) | _cabin(segment, report)
        if _newly_says_unflown(segment, report, was_moved=was_moved):
            facts["unflown_at"] = timezone.now()
        # A replacement that cost nothing more still carries what was paid at first.
        if not (earlier.get(segment.pk) and same_currency and _costs_nothing(report)):
            average = averages.get(segment.pk) if same_currency else None
            facts |= _prices_as_reported(report, segment, average, party)
        changes.amend(segment, facts)
        if report.state in _CLOSING:
            changes.close(segment, report.state)
        (moved if report.state == State.MOVED else booked).append(_Leg(segment, report.flight))

    for segment in current.values():
        said = {behind[flight] for flight in earlier[segment.pk] if flight in behind}
        if not said:
            changes.close(segment, State.REMOVED)
        elif State.REFUNDED_ELSEWHERE in said:
            changes.close(segment, State.REFUNDED_ELSEWHERE)
        elif said == {State.MOVED} and changes.added:
            # The airline moved them without knowing that the desk had, and has the last word.
            changes.close(segment, State.MOVED)
            moved.append(_Leg(segment, segment.flight))
    for old, new in _pair_moved_flights(moved, booked) if moved else ():
        _replace(old, new, changes)
    return changes


def _earlier_flights(
    pk: int, replaced: Mapping[int, list[int]], flight_of: dict[int, int]
) -> Iterator[int]:
    for old in replaced.get(pk, ()):
        yield flight_of[old]
        yield from _earlier_flights(old, replaced, flight_of)


def _closed(
    known: list[Segment], earlier: dict[int, set[int]], reported: Sequence[ReportedSegment]
) -> dict[int, Segment]:
    """By flight, the segments that listing that flight does not book again."""
    if all(each.state in Segment.CURRENT for each in known):
        return {}
    moving = {report.flight.pk for report in reported if report.state == State.MOVED}
    superseded = {
        flight
        for each in known
        if each.state in REFUNDED
        or (each.state in Segment.CURRENT and each.flight_id not in moving)
        for flight in earlier[each.pk]
    }
    return {
        each.flight_id: each
        for each in known
        if each.state in REFUNDED
        or (each.state in (State.REPLACED, State.MOVED) and each.flight_id in superseded | moving)
    }


def _hear_of_closed(segment: Segment, report: ReportedSegment, changes: SegmentChanges) -> None:
    flown = segment.flown or bool(report.flown)
    no_show = False if flown else report.no_show
    changes.amend(
        segment, {"flown": flown, "no_show": no_show, "denied_boarding": report.denied_boarding}
    )
    if report.state == State.REFUNDED_ELSEWHERE:
        changes.close(segment, State.REFUNDED_ELSEWHERE)


def _boarding(segment: Segment, report: ReportedSegment) -> dict[str, object]:
    flown = segment.flown if report.flown is None else report.flown
    if flown and report.no_show:
        raise Invalid(f"{report.flight} cannot be both flown and a no-show. Set one to false.")
    no_show = False if flown else report.no_show
    return {"flown": flown, "no_show": no_show, "denied_boarding": report.denied_boarding}


def _newly_says_unflown(segment: Segment, report: ReportedSegment, *, was_moved: bool) -> bool:
    """Whether this is the first bare `flown: false` since a much changed flight left.

    Many systems send it by default, so of any other flight it must not count as a change.
    """
    flight = report.flight
    if report.flown is not False or report.no_show is not None or not flight.has_left:
        return False
    if segment.unflown_at and segment.unflown_at >= flight.estimated_departs:
        return False
    late = flight.estimated_arrives - segment.promised_arrival
    early = segment.promised_departure - flight.estimated_departs
    return was_moved or max(late, early) >= _SIGNIFICANT_CHANGE


def _cabin(segment: Segment, report: ReportedSegment) -> dict[str, object]:
    """Remember the cabin that they had, for as long as they are in a lower one."""
    if not (segment.pk and report.cabin):
        return {"cabin": report.cabin}
    had = segment.downgraded_from or segment.cabin
    is_lower = Cabin.values.index(report.cabin) < Cabin.values.index(had)
    return {"cabin": report.cabin, "downgraded_from": had if is_lower else ""}


def _replace(old: list[Segment], new: list[Segment], changes: SegmentChanges) -> None:
    changes.replacements += [(each, gone) for each in new for gone in old]
    if all(segment.is_free for segment in new):
        for each, share in zip(new, Segment.price_shares(old, len(new)), strict=True):
            changes.amend(each, share)


def _average_price(segment: Segment) -> Price:
    return Price(segment.fare_minor, segment.taxes_minor, segment.extras_minor)


def _costs_nothing(report: ReportedSegment) -> bool:
    prices = report.own_prices or [(report.fare, report.taxes, report.extras)]
    return not any(part.minor for price in prices for part in price if part)


def _prices_for_new_party(segment: Segment, party: PartyChanges) -> dict[str, Any]:
    """The price fields once people have left or joined. A newcomer counts as paying the average."""
    own = segment.prices(len(segment.own_prices))
    return Segment.price_fields(
        [_average_price(segment) if place.was is None else own[place.was] for place in party.places]
    )


def _prices_as_reported(
    report: ReportedSegment, segment: Segment, old_average: Price | None, party: PartyChanges
) -> dict[str, Any]:
    """The price fields after the report. `old_average` is None if the old prices do not count.

    A sum that is left out keeps its value. So does one sum for the whole party that only repeats
    their average, since that is what reading the booking through the API gives.
    """
    size = len(party.places)
    known = segment.prices(size) if old_average else [_NO_PRICE] * size
    if report.own_prices:
        said = [report.own_prices[place.reported] for place in party.places]
    else:
        parts = zip(
            (report.fare, report.taxes, report.extras), old_average or _NO_PRICE, strict=True
        )
        said = [tuple(None if new and new.minor == old else new for new, old in parts)] * size
    return Segment.price_fields(
        [
            Price(
                fare.minor if fare else old.fare,
                taxes.minor if taxes else old.taxes,
                extras.minor if extras else old.extras,
            )
            for (fare, taxes, extras), old in zip(said, known, strict=True)
        ]
    )


class _Leg(NamedTuple):
    segment: Segment
    flight: Flight


def _pair_moved_flights(
    moved: list[_Leg], booked: list[_Leg]
) -> Iterator[tuple[list[Segment], list[Segment]]]:
    """Each stretch that was moved, with the stretch that is most like it."""
    # That one is new in this report, unless the airline booked it in an earlier one.
    journeys = _journeys([leg for leg in booked if _is_new(leg)]) + _journeys(booked)
    for old in _journeys(moved):
        stretches = (_trimmed(journey, like=old) for journey in journeys)
        likely = [each for each in stretches if _is_new(each[0]) or _shared_ends(old, each)]
        if not likely:
            raise Invalid(f"{old[0].flight} is marked as moved, but no flight takes its place.")
        _, new = min((_unlikeness(old, each), at) for at, each in enumerate(likely))
        yield [leg.segment for leg in old], [leg.segment for leg in likely[new]]


def _is_new(leg: _Leg) -> bool:
    return leg.segment.pk is None


def _shared_ends(old: list[_Leg], new: list[_Leg]) -> int:
    same_start = old[0].flight.origin == new[0].flight.origin
    return same_start + (old[-1].flight.destination == new[-1].flight.destination)


def _unlikeness(old: list[_Leg], new: list[_Leg]) -> tuple[int, bool, timedelta]:
    apart = abs(new[0].flight.departs - old[0].flight.departs)
    return -_shared_ends(old, new), not _is_new(new[0]), apart


def _journeys(legs: list[_Leg]) -> list[list[_Leg]]:
    journeys: list[list[_Leg]] = []
    for leg in sorted(legs, key=lambda leg: leg.flight.departs):
        if journeys and _continues(journeys[-1], leg.flight):
            journeys[-1].append(leg)
        else:
            journeys.append([leg])
    return journeys


def _continues(journey: list[_Leg], flight: Flight) -> bool:
    previous = journey[-1].flight
    turns_back = any(leg.flight.origin == flight.destination for leg in journey)
    connects = flight.departs - previous.arrives <= _MAX_CONNECTION
    return previous.destination == flight.origin and connects and not turns_back


def _trimmed(journey: list[_Leg], *, like: list[_Leg]) -> list[_Leg]:
    """Without the flights before and after the part that was moved."""
    origin, destination = like[0].flight.origin, like[-1].flight.destination
    rest = journey[next((at for at, leg in enumerate(journey) if leg.flight.origin == origin), 0) :]
    ends = (at for at, leg in enumerate(rest, 1) if leg.flight.destination == destination)
    return rest[: next(ends, None)]
