"""Loading the data that rights are worked out from, for many bookings at once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property
from operator import attrgetter
from typing import ClassVar, Protocol, TypeVar

from django.db.models import F, Q
from django.utils import timezone

from rebooking.core.money import Money
from rebooking.core.policy import CARE_WHEN_AT_FAULT, CARRIER_HOMES, HOTEL_VOUCHER, MEAL_VOUCHER
from rebooking.core.policy_travel import Transfers
from rebooking.entitlements.law.terms import Award, Case
from rebooking.entitlements.results import Rights
from rebooking.models import Acceptance, Booking, Flight, Leg, Offer, Passenger, Segment
from rebooking.models.bookings import once_per_snapshot
from rebooking.models.groups import Group, in_groups
from rebooking.models.rights import CauseRuling, Claim, Head, Ruling

Key = TypeVar("Key")
Row = TypeVar("Row")

_CALLED_OFF = ("rejected", "withdrawn")
"""The states in which a refund request has given its flights back."""
_CAUSES = CauseRuling.objects.filter(reported=F("flight__cause")).values_list(
    "flight__operator_flight", "flight", "cause"
)


_LARGE_CARRIERS = {
    "AE": "EK EY",
    "AT": "OS",
    "AU": "QF",
    "BE": "SN",
    "CA": "AC F8 PD QK RV TS WS",
    "CH": "LX",
    "DE": "DE EW LH",
    "ES": "IB UX VY",
    "FI": "AY",
    "FR": "AF TO",
    "GB": "BA LS VS",
    "GR": "A3",
    "HK": "CX",
    "HU": "W6",
    "IE": "EI FR",
    "IS": "FI",
    "IT": "AZ",
    "JP": "JL NH",
    "KR": "KE",
    "LV": "BT",
    "MX": "AM",
    "NL": "HV KL",
    "NO": "DY",
    "PL": "LO",
    "PT": "TP",
    "QA": "QR",
    "SE": "SK",
    "SG": "SQ",
    "TR": "TK",
    "US": "9E AA AS B6 DL F9 G4 HA MQ NK OH OO QX SY UA WN YV YX",
}


@dataclass(frozen=True)
class Carrier:
    """Where an operating carrier is licensed, and whether it is large under Canada's rules."""

    home: str | None = None
    is_large: bool | None = None


UNLISTED_CARRIER = Carrier()
_WELL_KNOWN = {
    code: Carrier(home, True) for home, codes in _LARGE_CARRIERS.items() for code in codes.split()
}


class Departures(Protocol):
    """The flights that stranded passengers could take, which only the layer above can tell."""

    def any_between(self, start: datetime, end: datetime, group: Group, lost: Segment) -> bool: ...

    def held_for(self, group: Group, lost: Segment) -> list[tuple[datetime, str]]: ...


class Records:
    """The data for some bookings. Each property is one query, run on first use.

    Dicts are keyed by booking id, unless their docstring says otherwise. `only` leaves a booking's
    other passengers out of its `groups`.
    """

    read_departures: ClassVar[Callable[["Records"], Departures]]
    """`rebooking.offers.departures.Departures`, which `apps.py` puts here."""

    def __init__(self, bookings: Iterable[Booking], only: Collection[Passenger] = ()) -> None:
        self._only = only
        self.bookings = {booking.pk: booking for booking in bookings}
        self.reroutings: dict[Hashable, set[tuple[datetime, datetime]]] = {}
        """What `reroutings` has found so far, since a whole flight's passengers ask the same."""
        self.care_awards: dict[Case, Award] = {}
        """Likewise, the law's answers about care."""
        self.rights_but_for: dict[int, Rights] = {}
        """By offer id, a booking's rights without that offer's claim, once worked out."""

    @cached_property
    def segments(self) -> dict[int, list[Segment]]:
        if booking := self._snapshot:
            # Copies, since `compensation_note` changes them to simulate an acceptance.
            return {booking.pk: sorted(map(copy, booking.every_segment()), key=attrgetter("pk"))}
        rows = Segment.objects.filter(booking__in=self.bookings).select_related(
            "flight", "from_offer"
        )
        for segment in rows:
            segment.booking = self.bookings[segment.booking_id]
        return _group((segment.booking_id, segment) for segment in rows)

    @cached_property
    def groups(self) -> dict[int, list[Group]]:
        """The groups that still have passengers."""
        found = {
            pk: in_groups(booking, self.passengers[pk], self.segments[pk], self._only)
            for pk, booking in self.bookings.items()
        }
        return {pk: [group for group in groups if group.members] for pk, groups in found.items()}

    def beside(self, segment: Segment) -> list[Segment]:
        """Return all the segments of this one's group."""
        theirs = self.segments[segment.booking_id]
        return [other for other in theirs if other.group == segment.group]

    @cached_property
    def replaced(self) -> dict[int, list[Segment]]:
        """By segment id, the segments that it replaced."""
        by_id = {segment.pk: segment for segments in self.segments.values() for segment in segments}
        if all(segment.state in Segment.CURRENT for segment in by_id.values()):
            return _group([])
        links = Segment.replaces.through.objects.filter(from_segment__booking__in=self.bookings)
        pairs = links.values_list("from_segment", "to_segment")
        return _group((new, by_id[old]) for new, old in pairs if old in by_id)

    @cached_property
    def passengers(self) -> dict[int, list[Passenger]]:
        if booking := self._snapshot:
            return {booking.pk: booking.party()}
        rows = Passenger.objects.filter(booking__in=self.bookings)
        for passenger in rows:
            passenger.booking = self.bookings[passenger.booking_id]
        return _group((passenger.booking_id, passenger) for passenger in rows)

    @cached_property
    def claims(self) -> dict[int, list[Claim]]:
        """The claims that have been requested or paid."""
        rows = Claim.objects.filter(
            offer__booking__in=self.bookings, offer__state=Offer.State.ACCEPTED, is_released=False
        )
        return _group((claim.offer.booking_id, claim) for claim in rows.select_related("offer"))

    @cached_property
    def rulings(self) -> dict[int, list[Ruling]]:
        rows = Ruling.objects.filter(booking__in=self.bookings)
        return _group((ruling.booking_id, ruling) for ruling in rows)

    @cached_property
    def causes(self) -> dict[int, str]:
        """By flight id, the cause that a lead last entered, if the reported one is the same.

        A ruling on a codeshare covers all of its numbers.
        """
        aircraft = {flight.pk: flight.aircraft_id for flight in self._flights}
        named = Q(flight__in=aircraft)
        if shared := {flight.operator_flight_id for flight in self._flights} - {None}:
            named |= Q(flight__operator_flight__in=shared)
        ruled = {operator or pk: cause for operator, pk, cause in _CAUSES.filter(named)}
        return {pk: ruled[flown] for pk, flown in aircraft.items() if flown in ruled}

    @cached_property
    def passed_over(self) -> dict[int, list[list[Leg]]]:
        """By segment id, the itineraries that were offered in its place and not accepted."""
        legs = Leg.objects.filter(offer__booking__in=self.bookings, offer__shown_at__isnull=False)
        # Moving the return too is not a plain rerouting.
        legs = legs.filter(offer__return_segments=0)
        legs = legs.exclude(offer__state__in=Offer.TAKEN_UP).select_related("flight")
        rows = legs.annotate(in_place_of=F("offer__segments"), whose=F("offer__passenger_ids"))
        groups = (group for groups in self.groups.values() for group in groups)
        aboard = {
            s.pk: {one.pk for one in group.members} for group in groups for s in group.segments
        }
        # Nor is an itinerary that would leave some of their group behind.
        itineraries: dict[tuple[int, int], list[Leg]] = _group(
            ((leg.in_place_of, leg.offer_id), leg)
            for leg in rows
            if not (ids := leg.passenger_ids or leg.whose)
            or aboard.get(leg.in_place_of, set()).issubset(ids)
        )
        return _group((segment, itinerary) for (segment, _), itinerary in itineraries.items())

    @cached_property
    def given_up_at(self) -> dict[int, datetime]:
        """By segment id, when the passenger last accepted an offer in its place."""
        links = Offer.segments.through.objects.filter(
            offer__booking__in=self.bookings, offer__state=Offer.State.ACCEPTED
        )
        return dict(links.order_by("offer").values_list("segment", "offer__acceptance__at"))

    @cached_property
    def refunded(self) -> dict[int, bool]:
        """By segment id, for those refunded or being refunded, whether the refund was automatic."""
        requested = Offer.objects.filter(booking__in=self.bookings, state=Offer.State.ACCEPTED)
        requested = requested.exclude(kind=Offer.Kind.ITINERARY)
        requested = requested.exclude(refund_request__state__in=_CALLED_OFF)
        rows = requested.values_list("segments", "acceptance__channel")
        return {segment: channel == Acceptance.Channel.LAW for segment, channel in rows}

    @cached_property
    def timetable(self) -> list[tuple[int, str, str, datetime, datetime]]:
        """Upcoming flights from or to these trips' airports, around their dates, latest first."""
        codes = {code for airport in self._airports for code in self.transfers.around(airport)}
        shifts = [timedelta(days) for days in range(-1, 3)]
        days = {flight.date + shift for flight in self._flights for shift in shifts}
        flights = Flight.objects.filter(date__in=days).exclude(status__in=Flight.CLOSED)
        flights = flights.filter(
            Q(origin__in=codes) | Q(destination__in=codes), estimated_departs__gt=timezone.now()
        )
        flights = flights.filter(Q(operator_flight=None) | Q(operator_flight=F("pk")))
        fields = ("pk", "origin", "destination", "estimated_departs", "estimated_arrives")
        return list(flights.order_by("-estimated_departs").values_list(*fields))

    @cached_property
    def departures(self) -> Departures:
        return Records.read_departures(self)

    @cached_property
    def transfers(self) -> Transfers:
        return Transfers.current()

    @cached_property
    def carriers(self) -> dict[str, Carrier]:
        return known_carriers()

    def liable_for(self, flight: Flight) -> Carrier:
        """Return the flight's carrier in law: its operator.

        In Canada, a small carrier has a large one's duties to passengers whom it carries for one.
        """
        operator = self.carriers.get(flight.operator, UNLISTED_CARRIER)
        seller = self.carriers.get(flight.carrier, UNLISTED_CARRIER)
        if operator.is_large or seller.is_large is False:
            return operator
        return Carrier(operator.home, seller.is_large)

    @cached_property
    def voucher(self) -> Callable[[Head, str], Money]:
        """Gives the amount of one voucher, for a booking that was paid in a currency."""
        settings = {Head.MEAL: MEAL_VOUCHER, Head.HOTEL: HOTEL_VOUCHER}
        return cache(lambda head, paid_in: settings[head].for_booking(paid_in))

    @cached_property
    def cares_when_at_fault(self) -> bool:
        return CARE_WHEN_AT_FAULT.get()

    @property
    def _snapshot(self) -> Booking | None:
        """The booking, if there is only one and it keeps its own segments and passengers."""
        [only] = self.bookings.values() if len(self.bookings) == 1 else [None]
        return only if only and only.reads else None

    @cached_property
    def _flights(self) -> set[Flight]:
        return {segment.flight for segments in self.segments.values() for segment in segments}

    @cached_property
    def _airports(self) -> set[str]:
        return {code for flight in self._flights for code in (flight.origin, flight.destination)}


_shared: ContextVar[Records | None] = ContextVar("shared_records", default=None)


@contextmanager
def read_together(bookings: Iterable[Booking]) -> Iterator[Records]:
    """Make `records_of` load these bookings together, so that a list takes few queries.

    Nothing in the block may change them or wait for a lock.
    """
    outside = _shared.set(records := Records(bookings))
    try:
        yield records
    finally:
        _shared.reset(outside)


@once_per_snapshot
def records_of(booking: Booking) -> Records:
    """Return one booking's `Records`. Within a snapshot of the booking, callers share them."""
    shared = _shared.get()
    return shared if shared and booking.pk in shared.bookings else Records([booking])


def known_carriers() -> dict[str, Carrier]:
    """Return the carriers by IATA code: the built-in list, overridden by `carrier_homes`."""
    listed = (entry.split() for entry in CARRIER_HOMES.get())
    return _WELL_KNOWN | {code: Carrier(home, size == "large") for code, home, size in listed}


def _group(pairs: Iterable[tuple[Key, Row]]) -> dict[Key, list[Row]]:
    lists = defaultdict(list)
    for key, row in pairs:
        lists[key].append(row)
    return lists
