"""The wording of notices about a disrupted trip: fixed sentences, filled in from records.

The right to a refund always comes before any offer. A paragraph that is not about everyone on the
booking opens with its passengers' names. A notice has the same paragraphs in every language, so
code that cuts a stored one chooses them by their English.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache, partial

from rebooking import entitlements
from rebooking.bookings import diversions, trips
from rebooking.bookings.trips import BY_ESTIMATES, Journey, Trouble
from rebooking.core import times
from rebooking.core.airports import airport
from rebooking.core.phrases import Phrase, joined, listed, local, phrase, plural, remembered
from rebooking.core.policy_travel import Transfers
from rebooking.entitlements import Break, Debt, RefundDue, Rights, refunds
from rebooking.entitlements.results import REFUND_RIGHT
from rebooking.models import Booking, Flight, Passenger
from rebooking.models.offers import pending_rebooking
from rebooking.models.recovery import Reason
from rebooking.models.rights import Head
from rebooking.recovery.offering import ValidMove
from rebooking.recovery.planning import Step
from rebooking.recovery.stranded import StrandedBooking
from review.conversations import party_wording

_STATUS: dict[str, Phrase] = {
    Trouble.CANCELLED: phrase("Your flight {flight} is cancelled."),
    Trouble.DENIED_BOARDING: phrase("You were denied boarding on {flight}."),
    Trouble.MISSED_CONNECTION: phrase("You can no longer make your connection to {flight}."),
    Trouble.DELAYED: phrase(
        "Your flight {flight} is delayed. It now leaves on {departs}, and is due in on {arrives}."
    ),
    Trouble.EARLIER: phrase("Your flight {flight} now leaves earlier, on {departs}."),
    Trouble.MOVED: phrase("The airline has moved you to {flight}, leaving on {departs}."),
    Trouble.DIVERTED: phrase("Your flight {flight} was diverted."),
}
_STATUS_ONCE_LEFT: dict[str, Phrase] = _STATUS | {
    Trouble.DELAYED: phrase("Your flight {flight} was delayed, and left on {departs}."),
    Trouble.EARLIER: phrase("Your flight {flight} left early, on {departs}."),
    Trouble.MOVED: phrase("The airline moved you to {flight}, which left on {departs}."),
}
_DIVERTED_TO = phrase("Your flight {flight} was diverted to {airport}.")
_DIVERTED_BACK = phrase("Your flight {flight} was diverted back to {airport}.")
_NOT_ON_IT = phrase("The airline has not recorded you on it. If you were, write to us here.")
_CHOOSE = phrase("You can choose other flights here, at no cost.")
_WRITE = phrase("If you still want to travel, write to us here.")
_IF_IT_GOES_ON = phrase(
    "If the flight goes on, or the airline arranges transport, you can stay with that. Any later "
    "flights are still booked, so tell us here if you will miss one. Keep your receipts, and ask "
    "our staff here if you want any of your fare back."
)
_FROM_THERE = phrase("You can also choose flights from that airport here, at no cost.")
_THE_REST_OF_THE_WAY = phrase("If you need help with the rest of the way, write to us here.")
_ASK_STAFF = phrase("If you still want to travel, ask our staff here.")
IF_SILENT = phrase(
    "If you choose nothing, we will refund the journey that cannot be flown and take you off its "
    "flights. Any other journey stays booked."
)
_ESTIMATES = phrase(
    "The times are estimates. If they improve, a refund may not be owed, so check your trip before "
    "you give it up."
)
_LAUNCH_OPENING = "We are sorry that"
"""How every notice from a launch begins, by which `changes_in` recognises one."""
NO_AUTOMATIC_REFUND = phrase(
    "We said that we would refund you if you chose nothing. That will not happen."
)
NO_REFUND = phrase("As the trip stands, a refund for the disruption is no longer owed.")
REFUND_STANDS = phrase(
    "Your refund is still waiting, though our Finance team may have to decide on it. If you would "
    "rather fly, press Withdraw before it is paid."
)
CHANGE_STANDS = phrase(
    "You stay on the flights that you chose. If you would rather go back, write to us."
)
NEW_CAUSE = phrase("We have new information on what caused this disruption.")
CARE = phrase("You can now get a voucher for your wait on this page.")
HOTEL = phrase("You have to wait overnight, so you can have a hotel voucher on this page.")
NO_CARE = phrase("Vouchers for your wait are no longer owed.")


# Notices of a disruption, and of later changes


def notice(
    breaks: list[Break], rights: Rights, *, is_automatic: bool, only: Sequence[Passenger] = ()
) -> str:
    """Write the main notice: what is disrupted, the right to a refund, then the other choices.

    `only` are the passengers whose refund is automatic, if that is not everyone.
    """
    refund = rights.refund_right
    if due := rights.refund:
        is_for_some = any(found.only for found in breaks) and (
            len(due.passengers) < len(due.segments[0].booking.party())
        )
        refund = party_wording.for_some(due.passengers if is_for_some else (), refund_and_sum(due))
    is_paid_for = not breaks[0].segment.booking.charged_back
    choices = _CHOOSE if is_paid_for else _ASK_STAFF
    if all(map(_is_past_changing, breaks)):
        choices = _WRITE
    if diverted := next((f.segment.flight for f in breaks if f.trouble == Trouble.DIVERTED), None):
        is_near = diversions.is_near(diverted, diverted.destination, Transfers.current())
        can_choose = is_paid_for and diverted.diverted_to and not is_near
        choices = joined([_IF_IT_GOES_ON, _FROM_THERE if can_choose else _THE_REST_OF_THE_WAY])
    if rights.compensation or rights.care:
        choices = joined([choices, phrase("This page shows what else you are owed.")])
    may_improve = refund and any(
        found.trouble in BY_ESTIMATES and not found.segment.flight.has_left for found in breaks
    )
    paragraphs = [
        status(breaks),
        refund,
        remembered(choices),
        hotel(rights),
        party_wording.for_some(only, IF_SILENT) if is_automatic else "",
        _ESTIMATES if may_improve else "",
    ]
    return joined(paragraphs, "\n\n")


def hotel(rights: Rights) -> str:
    """Say that a hotel is owed, or return an empty string."""
    if rights.hotel is None:
        return ""
    is_divided = any(found.only for found in rights.breaks)
    return _for_its_passengers([rights.hotel], HOTEL) if is_divided else HOTEL


def _for_its_passengers(care: Sequence[Debt], text: str) -> str:
    whose = [passenger for debt in care for passenger in debt.passengers]
    party = whose[0].booking.party()
    owed = (passenger for passenger in party if passenger in whose)
    return party_wording.for_some(party_wording.unless_all(owed, party), text)


def refund_and_sum(due: RefundDue) -> str:
    return remembered(joined([REFUND_RIGHT, phrase("That is {amount}.", amount=due.amount)]))


def status(breaks: list[Break]) -> str:
    """Describe each disrupted flight in a sentence."""
    return party_wording.paragraphs((found.only, _status(found)) for found in breaks)


def without_the_refund_right(notice: str) -> str:
    """Remove the right to a refund from a notice, since the page already states it at the top."""

    def cut(said: str) -> str:
        return said.replace(REFUND_RIGHT, "").replace(local(REFUND_RIGHT), "").strip()

    def cut_in_every_language(said: str) -> Phrase:
        return Phrase(cut(said), lambda: cut(local(said)))

    kept = _paragraphs_but(notice, (f"{REFUND_RIGHT} That is ",))
    return joined(map(cut_in_every_language, kept), "\n\n")


def changes_in(notice: str, refund_right: str) -> list[str]:
    """Return the paragraphs of a notice that report a change, for an e-mail.

    Rights and choices are left out, since the e-mail states them as they are now. A launch's notice
    has nothing else but the disruption, which the e-mail also states.
    """
    if party_wording.without_names(notice).startswith(_LAUNCH_OPENING):
        return []
    standing = (refund_right or REFUND_RIGHT, REFUND_RIGHT, _CHOOSE, _WRITE, _ASK_STAFF, IF_SILENT)
    return _paragraphs_but(notice, (*standing, HOTEL))


def _paragraphs_but(notice: str, openings: tuple[str, ...]) -> list[str]:
    """Return a notice's paragraphs, with their translations, but for those that open like this."""
    english = notice.split("\n\n")

    def translate(at: int) -> str:
        written = local(notice).split("\n\n")
        return written[at] if len(written) == len(english) else english[at]

    return [
        Phrase(said, partial(translate, at))
        for at, said in enumerate(english)
        if not party_wording.without_names(said).startswith(openings)
    ]


def flight_name(flight: Flight) -> str:
    return phrase(
        "{flight} from {origin} to {destination} on {day}",
        flight=flight.full_name,
        origin=flight.origin_airport.label,
        destination=flight.destination_airport.label,
        day=times.day(flight.date),
    )


def cancelled(flight: Flight) -> str:
    return _filled(_STATUS[Trouble.CANCELLED], flight)


def reinstated(flight: Flight, *, is_theirs: bool = True) -> str:
    theirs = phrase("Your flight {flight} is no longer cancelled. It leaves on {departs}.")
    earlier = phrase("Your earlier flight {flight} is no longer cancelled. It leaves on {departs}.")
    return _filled(theirs if is_theirs else earlier, flight)


def ran_after_all(flight: Flight) -> str:
    return _filled(
        phrase(
            "We told you that your flight {flight} was cancelled, but the airline now reports "
            "that it left on {departs}. If you were not on it, write to us here and we will put it "
            "right."
        ),
        flight,
    )


def went_on(flight: Flight) -> str:
    return _filled(
        phrase(
            "We told you that your flight {flight} was diverted, and the airline now reports "
            "that it has gone on. Any offer of other flights has ended. If you were not on it, "
            "write to us here."
        ),
        flight,
    )


def connected_after_all(flight: Flight) -> str:
    return _filled(
        phrase(
            "We told you that you could not make your connection to {flight}, but by the "
            "airline's last times you could. If you were not on it, write to us here and we will "
            "put it right."
        ),
        flight,
    )


def mended(flight: Flight, trouble: str, *, is_theirs: bool = True) -> str:
    if trouble != Trouble.MISSED_CONNECTION:
        return retimed(flight, is_theirs=is_theirs)
    if is_theirs:
        return _filled(phrase("You can make your connection to {flight} again."), flight)
    return _filled(
        phrase("The connection to your earlier flight {flight} can be made again."), flight
    )


def retimed(flight: Flight, *, is_theirs: bool = True) -> str:
    theirs = phrase("Your flight {flight} now leaves on {departs}, and is due in on {arrives}.")
    earlier = phrase(
        "Your earlier flight {flight} now leaves on {departs}, and is due in on {arrives}."
    )
    return _filled(theirs if is_theirs else earlier, flight)


def taken_off(flight: Flight, *, is_refunded: bool) -> str:
    refunded = phrase("The airline has refunded your flight {flight}.")
    removed = phrase("The airline has taken {flight} off your booking.")
    doubt = phrase("If you did not expect that, or are still owed a refund, write to us here.")
    return joined([_filled(refunded if is_refunded else removed, flight), doubt])


def back_on(booking: Booking, passengers: Sequence[Passenger]) -> str:
    """Say what follows now that a flight which they still hold is no longer disrupted."""
    change = pending_rebooking(booking)
    if change and any(map(change.offer.is_for, passengers)):
        return phrase(
            "We are still confirming the change that you chose. To stop it, write to us at once."
        )
    return phrase(
        "You are still booked on it, and any offer of other flights has ended. "
        "If you made other plans because of what we told you, write to us here."
    )


def compensation(amount: str, is_open: bool) -> str:
    """Say what a new cause means for compensation. `is_open` means that it may still be owed."""
    if amount:
        return phrase(
            "You are owed compensation of {amount}, which you can claim on this page.",
            amount=amount,
        )
    if is_open:
        return phrase("You may be owed compensation. This page shows what that depends on.")
    return phrase("It means that no compensation is owed.")


def _is_past_changing(found: Break) -> bool:
    """Whether the flight has gone, so that the passenger must write in to get another."""
    segment = found.segment
    has_left_late = segment.flight.has_left and found.trouble == Trouble.DELAYED
    return has_left_late or segment.is_reported_unflown


def _status(found: Break) -> str:
    flight = found.segment.flight
    text = (_STATUS_ONCE_LEFT if flight.has_left else _STATUS)[found.trouble]
    if found.trouble == Trouble.DIVERTED and flight.diverted_to:
        text = _DIVERTED_BACK if flight.diverted_to == flight.origin else _DIVERTED_TO
    said = _filled(text, flight)
    return joined([said, _NOT_ON_IT]) if found.segment.is_reported_unflown else said


def _filled(text: Phrase, flight: Flight) -> str:
    """Fill in a sentence's `{flight}`, `{departs}`, `{arrives}` and `{airport}`."""
    return remembered(
        text.format(
            airport=_diverted_to(flight),
            flight=flight_name(flight),
            departs=times.moment(flight.local_departs),
            arrives=times.moment(flight.local_arrives),
        )
    )


def _diverted_to(flight: Flight) -> str:
    return airport(flight.diverted_to).label if flight.diverted_to else ""


# A launch's notices


_WHAT_HAPPENED: dict[str | None, Phrase] = {
    Trouble.CANCELLED: phrase("We are sorry that your flight {flight} is cancelled."),
    Trouble.DENIED_BOARDING: phrase("We are sorry that you could not board your flight {flight}."),
    Trouble.MISSED_CONNECTION: phrase(
        "We are sorry that your flights to {city} no longer connect."
    ),
    Trouble.DELAYED: phrase("We are sorry that your trip to {city} is delayed."),
    Trouble.DIVERTED: phrase("We are sorry that your flight {flight} was diverted."),
}
_SORRY_DIVERTED_TO = phrase("We are sorry that your flight {flight} was diverted to {airport}.")
_SORRY_DIVERTED_BACK = phrase(
    "We are sorry that your flight {flight} was diverted back to {airport}."
)
_OTHERWISE = phrase("We are sorry that your trip to {city} has changed.")
_UNTIL = phrase(
    "Nothing changes unless you accept by {deadline}. If you let this offer expire, you lose none "
    "of your rights."
)
_DIVIDED = phrase(
    "No flight had room to get you all there that soon, so your party would travel apart. The "
    "offer shows who would take which flight. To stay together, press Find flights on this page, "
    "or write to us here."
)
_RETURN_MOVES = phrase(
    "That arrives too late for the next flight on this booking, so the offer also moves that "
    "journey, at no charge, to {flights}."
)
_LOOK_YOURSELF = phrase(
    "You can look for flights on this page, or write to us here. The page also shows anything else "
    "that you are owed."
)
_AFTER_RETURN = phrase(
    "The flights that have seats arrive too late for the next flight on this booking. Press Find "
    "flights on this page to see whether both journeys can move, at no cost, or write to us here. "
    "The page also shows anything else that you are owed."
)
_CARE_CARDS: dict[frozenset[str], Phrase] = {
    frozenset([Head.MEAL]): phrase("While you wait, you can also accept a meal voucher here."),
    frozenset([Head.HOTEL]): phrase(
        "You have to wait overnight, so you can also accept a hotel voucher here."
    ),
    frozenset([Head.MEAL, Head.HOTEL]): phrase(
        "You have to wait overnight, so you can also accept a meal voucher and a hotel voucher "
        "here."
    ),
}
_FOR_A_CHILD = phrase(
    "Because a child is travelling alone, a member of staff will arrange any new flights with you "
    "here. If the child is at the airport, tell our staff there now."
)


def launch_notices(
    moves: Sequence[ValidMove], ends: Callable[[tzinfo], datetime], care: Mapping[int, list[Debt]]
) -> dict[int, str]:
    """Write a launch's notices, by booking id.

    `ends` gives the offers' expiry in a time zone, and `care` the vouchers that go with each.
    """
    rights = entitlements.refund_rights(
        [move.case.booking for move in moves if not _is_plainly_owed(move.case)]
    )
    by_booking: dict[int, list[ValidMove]] = {}
    for move in moves:
        by_booking.setdefault(move.case.booking.pk, []).append(move)
    texts: dict[int, str] = {}
    for pk, theirs in by_booking.items():
        paragraphs = [_opening([move.case for move in theirs], rights.get(pk, REFUND_RIGHT))]
        paragraphs += [_what_we_have(move, ends) for move in theirs]
        if debts := care.get(pk):
            cards = _CARE_CARDS[frozenset(debt.head for debt in debts)]
            is_divided = any(move.case.passenger_ids for move in theirs)
            paragraphs.append(_for_its_passengers(debts, cards) if is_divided else cards)
        if any(move.case.journey.diverted for move in theirs):
            paragraphs.append(_IF_IT_GOES_ON)
        texts[pk] = joined(map(remembered, paragraphs), "\n\n")
    return texts


def launch_notices_for_children(bookings: Sequence[Booking]) -> dict[int, str]:
    """Write the notices for unaccompanied children, who get staff's help in place of an offer."""
    sorry = phrase("We are sorry that this trip is disrupted.")
    return {
        pk: joined([joined([sorry, right]), _FOR_A_CHILD], "\n\n")
        for pk, right in entitlements.refund_rights(bookings).items()
    }


def _is_plainly_owed(case: StrandedBooking) -> bool:
    """Whether a refund is owed without consulting each law: a paid trip was cancelled.

    That covers nearly everyone in a storm, and consulting the laws would double a launch's time.
    """
    return (
        case.journey.trouble == Trouble.CANCELLED
        and any(segment.price_minor for segment in case.journey.segments)
        and not refunds.why_not_refundable(case.booking)
    )


def _opening(cases: Sequence[StrandedBooking], refund_right: str) -> str:
    """Say what happened to one booking's stranded passengers, and then state their right."""
    if not any(case.passenger_ids for case in cases):
        return joined([_what_happened(cases[0].journey), refund_right])
    party = cases[0].booking.party()
    news = ((filter(case.is_for, party), [_what_happened(case.journey)]) for case in cases)
    return joined([party_wording.said_once(news, party), refund_right], "\n\n")


def _what_happened(journey: Journey) -> str:
    flight = next(filter(trips.falls_short, journey.segments), journey.segments[0]).flight
    text = _WHAT_HAPPENED.get(journey.trouble, _OTHERWISE)
    if journey.trouble == Trouble.DIVERTED and flight.diverted_to:
        text = _SORRY_DIVERTED_BACK if flight.diverted_to == flight.origin else _SORRY_DIVERTED_TO
    return text.format(
        flight=party_wording.flight_list([flight]),
        city=journey.destination.city,
        airport=_diverted_to(flight),
    )


def _what_we_have(move: ValidMove, ends: Callable[[tzinfo], datetime]) -> str:
    """Describe the seats that are held for a booking, or say why there are none."""
    seats, names = move.case.seats, ""
    if move.case.passenger_ids:
        party = move.case.booking.party()
        names = party_wording.first_names(filter(move.case.is_for, party), party)
    if not move.steps and move.reason == Reason.AFTER_RETURN:
        return _AFTER_RETURN
    if not move.steps:
        return joined([_not_found(seats, names), _LOOK_YOURSELF])
    flights = joined(map(_new_flights, move.outbounds), phrase(", and on "))
    more = _DIVIDED if len(move.outbounds) > 1 else ""
    if move.homeward:
        more = _RETURN_MOVES.format(flights=_new_flights(move.homeward))
    deadline = _moment(move.expires_at(ends), move.case.journey.origin.zone)
    return joined([_held(seats, names, flights), more, _UNTIL.format(deadline=deadline)])


def _not_found(seats: int, names: str) -> str:
    if not names:
        return plural(
            "We have not yet found a seat for you on another flight.",
            "We have not yet found {count} seats for you on another flight.",
            seats,
        )
    return plural(
        "We have not yet found a seat for {names} on another flight.",
        "We have not yet found {count} seats for {names} on another flight.",
        seats,
        names=names,
    )


def _held(seats: int, names: str, flights: str) -> str:
    if not names:
        return plural(
            "If you still want to travel, we are holding a seat for you at no charge on {flights}.",
            "If you still want to travel, we are holding {count} seats for you at no charge on "
            "{flights}.",
            seats,
            flights=flights,
        )
    return plural(
        "If you still want to travel, we are holding a seat for {names} at no charge on {flights}.",
        "If you still want to travel, we are holding {count} seats for {names} at no charge on "
        "{flights}.",
        seats,
        names=names,
        flights=flights,
    )


def _new_flights(steps: Sequence[Step]) -> str:
    flights = [step.flight for step in steps if step.cabin]
    first = flights[0]
    return phrase(
        "{flights}, leaving {origin} on {departs}",
        flights=listed(flight.full_name for flight in flights),
        origin=first.origin_airport.label,
        departs=_moment(first.estimated_departs, first.origin_airport.zone),
    )


@lru_cache(maxsize=4096)
def _moment(at: datetime, zone: tzinfo) -> str:
    return times.moment(at.astimezone(zone))
