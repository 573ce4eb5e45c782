"""The kinds of change that a file makes to bookings, and the passengers whom each touches.

A report outlives its file and an erasure, so it gives no name, address or payment reference.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rebooking.bookings.comparing import Update
from rebooking.core.money import Money
from rebooking.imports.report import MAX_EXAMPLES, Change, Concern, Kind, counted
from rebooking.models import Flight, Segment

State = Segment.State

RECYCLED = Kind("reference_recycled", "Recycled reference, starting a new booking", Concern.HIGH)
TRANSFERRED = Kind("ticket_transferred", "Ticket passed to someone else", Concern.HIGH)
LEFT = Kind("passengers_taken_off", "Passengers taken off", Concern.HIGH)
REMOVED = Kind("flights_removed", "Flights removed", Concern.HIGH)
REFUNDED = Kind("refunded_elsewhere", "Refunded elsewhere", Concern.HIGH)
ADDRESS = Kind("address_changed", "E-mail address changed", Concern.HIGH)
PAYEE = Kind("payment_reference_changed", "Payment reference changed", Concern.HIGH)
UNMARKED = Kind("refundable_again", "Flown, charged-back or agency mark cleared", Concern.HIGH)
PRICES = Kind("prices_changed", "Prices changed", Concern.HIGH)
MOVED = Kind("moved", "Moved to other flights", Concern.MEDIUM)
RENAMED = Kind("names_changed", "Names changed", Concern.MEDIUM)
JOINED = Kind("passengers_added", "Passengers added", Concern.MEDIUM)
BOOKED = Kind("flights_added", "Flights added", Concern.MEDIUM)
MARKED = Kind("not_refundable", "Marked flown, charged back or paid by agency", Concern.MEDIUM)
BOARDING = Kind("boarding_changed", "Denied boarding or no-show changed", Concern.MEDIUM)
NEEDS = Kind("needs_changed", "Assistance or priority changed", Concern.MEDIUM)
EARLIER = Kind("earlier_booking", "Added as an earlier use of its reference", Concern.MEDIUM)
DETAILS = Kind("details_changed", "Other details changed", Concern.LOW)
_IN_ORDER = (
    *(TRANSFERRED, RECYCLED, LEFT, REMOVED, REFUNDED, ADDRESS, PAYEE, UNMARKED, PRICES),
    *(MOVED, RENAMED, JOINED, BOOKED, MARKED, BOARDING, NEEDS, EARLIER, DETAILS),
)
_BY_FIELD = {
    "email": ADDRESS,
    "payment_reference": PAYEE,
    **dict.fromkeys(("currency", "paid_minor", "own_prices", *Segment.PRICE_PARTS), PRICES),
    **dict.fromkeys(("first_name", "last_name", "last_name_key"), RENAMED),
    **dict.fromkeys(("denied_boarding", "no_show", "unflown_at"), BOARDING),
    **dict.fromkeys(("tier", "assistance", "unaccompanied"), NEEDS),
}
_BARS_TO_A_REFUND = ("flown", "charged_back", "paid_through_agency")
_WITH_THE_STATE = {"state", "removed_at"}
_BY_STATE: dict[str, Kind] = {
    State.REMOVED: REMOVED,
    State.REFUNDED_ELSEWHERE: REFUNDED,
    State.MOVED: MOVED,
}


def summarise(updates: Sequence[tuple[int, Update]]) -> list[Change]:
    """From each booking's update with its line, the kinds of change, the most worrying first."""
    by_kind = defaultdict(list)
    for line, update in updates:
        for kind in set(_kinds(update)):
            by_kind[kind].append((line, update))
    shown = (update for found in by_kind.values() for _, update in found[:MAX_EXAMPLES])
    flights = Flight.objects.in_bulk(
        {it.flight_id for each in shown for it in (*each.segments.added, *each.segments.amended)}
    )
    return [
        kind.change(
            records=[(line, (update.displaced or update).booking.pk) for line, update in found],
            passengers=sum(_passengers(kind, update) for _, update in found),
            examples=[(line, _describe(kind, it, flights)) for line, it in found[:MAX_EXAMPLES]],
        )
        for kind in _IN_ORDER
        if (found := by_kind.get(kind))
    ]


def _kinds(update: Update) -> Iterator[Kind]:
    if update.is_new:
        if update.displaced:
            yield TRANSFERRED if update.displaced.segments else RECYCLED
        elif update.booking.recycled_reference:
            yield EARLIER
        return
    party, segments = update.party, update.segments
    for kind, found in ((LEFT, party.left), (JOINED, party.joined), (BOOKED, segments.added)):
        if found:
            yield kind
    for segment in segments.amended:
        if "state" in segments.old_values[segment.pk]:
            yield _BY_STATE.get(segment.state, DETAILS)
    for old in (update.details, *party.old_values.values(), *segments.old_values.values()):
        yield from (_kind_of(name, old[name]) for name in old.keys() - _WITH_THE_STATE)


def _kind_of(field: str, old: object) -> Kind:
    if field in _BARS_TO_A_REFUND:
        return UNMARKED if old else MARKED
    return _BY_FIELD.get(field, DETAILS)


def _passengers(kind: Kind, update: Update) -> int:
    party = update.party
    if kind in (RENAMED, NEEDS):
        return sum(kind in map(_BY_FIELD.get, old) for old in party.old_values.values())
    return len(party.left if kind is LEFT else party.joined if kind is JOINED else party.places)


def _describe(kind: Kind, update: Update, flights: dict[int, Flight]) -> str:
    booking, segments = update.booking, update.segments
    facts = []
    if displaced := update.displaced:
        loses = ", and loses its flights" if displaced.segments else ""
        facts = [f"the earlier booking becomes {displaced.booking.locator}{loses}"]
    if kind is BOOKED:
        facts = [str(flights[segment.flight_id]) for segment in segments.added]
    if kind is PRICES and not update.details.keys().isdisjoint(("paid_minor", "currency")):
        old = {"paid_minor": booking.paid_minor, "currency": booking.currency} | update.details
        facts = [
            f"paid {Money(int(str(old['paid_minor'])), str(old['currency']))} → {booking.paid}"
        ]
    elif kind in (MARKED, UNMARKED, DETAILS):
        facts = _fields_of(kind, update.details)
    for segment in segments.amended:
        flight, old = flights[segment.flight_id], segments.old_values[segment.pk]
        if "state" in old and _BY_STATE.get(segment.state) is kind:
            facts.append(str(flight))
        elif kind is PRICES and _fields_of(kind, old):
            facts.append(f"{flight}, {_new_price(update, segment)}")
        elif fields := _fields_of(kind, old):
            facts.append(f"{flight}, {', '.join(fields)}")
    who = f"{booking.locator} ({counted(_passengers(kind, update), 'passenger')})"
    return f"{who}: {'; '.join(facts)}" if facts else who


def _fields_of(kind: Kind, old: dict[str, object]) -> list[str]:
    return sorted(
        name for name in old.keys() - _WITH_THE_STATE if _kind_of(name, old[name]) is kind
    )


def _new_price(update: Update, segment: Segment) -> str:
    total = Segment.paid_for([segment], len(update.party.places)).total
    return f"now {Money(total, update.booking.currency)} for the party"
