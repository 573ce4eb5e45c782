"""The sentences that report one record's news away from the trip page.

Each describes its record as it is now, so news that was overtaken before it left is never sent.
Nothing here reads what a passenger, a member of staff or a model wrote, or a voucher's code.
The context "news" tells translators to be brief, since most of these must fit a text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from enum import IntEnum, auto

from django.utils import timezone

from approvals.models import RefundRequest
from rebooking.bookings.trips import Trouble
from rebooking.core.airports import airport
from rebooking.core.phrases import phrase_in
from rebooking.entitlements import Debt
from rebooking.models import Flight, Leg, Offer, Passenger
from review.conversations import party_wording
from review.models import Message
from review.portal.phrasing import Fact, Sentence

About, State = Message.About, RefundRequest.State

SOON = timedelta(hours=24)
"""A flight or a deadline this near cannot be left until the morning."""


class Rank(IntEnum):
    """The order in which several pieces of news are told."""

    CHANGE_FAILED = auto()
    FLIGHT = auto()
    CHANGE = auto()
    OFFER_ENDED = auto()
    MONEY = auto()
    REPLY = auto()
    OTHER = auto()


@dataclass(frozen=True)
class News:
    """One thing that happened."""

    rank: Rank
    headline: Sentence
    """What happened, for a subject or a text."""
    details: Sequence[Sentence] = ()
    """What an e-mail says after the headline."""
    is_urgent: bool = False
    """Whether it is urgent even for someone who is not about to travel."""


# Flights

_FLIGHTS: dict[str, str] = {
    Trouble.CANCELLED: phrase_in("news", "{flight} is cancelled."),
    Trouble.DENIED_BOARDING: phrase_in("news", "You were denied boarding on {flight}."),
    Trouble.MISSED_CONNECTION: phrase_in(
        "news", "You can no longer make your connection to {flight}."
    ),
    Trouble.DELAYED: phrase_in("news", "{flight} is delayed to {departs}."),
    Trouble.EARLIER: phrase_in("news", "{flight} now leaves earlier, on {departs}."),
    Trouble.MOVED: phrase_in("news", "You were moved to {flight}, leaving {departs}."),
    Trouble.DIVERTED: phrase_in("news", "{flight} was diverted."),
    About.REINSTATED: phrase_in("news", "{flight} is no longer cancelled. It leaves {departs}."),
    About.RETIMED: phrase_in("news", "{flight} now leaves {departs}."),
    About.CONNECTS: phrase_in("news", "Your connection to {flight} can be made after all."),
    About.WENT_ON: phrase_in("news", "{flight} has gone on after its diversion."),
    About.TAKEN_OFF: phrase_in("news", "The airline has taken {flight} off your booking."),
}
_FLIGHTS_ONCE_LEFT = _FLIGHTS | {
    Trouble.DELAYED: phrase_in("news", "{flight} was delayed, and is due in {arrives}."),
    Trouble.EARLIER: phrase_in("news", "{flight} left early, on {departs}."),
    Trouble.MOVED: phrase_in("news", "You were moved to {flight}, which left {departs}."),
    About.REINSTATED: phrase_in("news", "{flight} was not cancelled after all. It left {departs}."),
    About.RETIMED: phrase_in("news", "{flight} left {departs}."),
}
_ARRIVES_LATE = phrase_in("news", "{flight} is delayed, and is due in {arrives}.")
_DIVERTED_TO = phrase_in("news", "{flight} was diverted to {airport}.")


def of_flight(flight: Flight, what: str, only: Sequence[Passenger]) -> News:
    """Report a `Trouble` or a correction. An e-mail takes its details from the notice."""
    template = (_FLIGHTS_ONCE_LEFT if flight.has_left else _FLIGHTS)[what]
    facts: dict[str, Fact] = {"departs": flight.local_departs, "arrives": flight.local_arrives}
    if what == Trouble.DIVERTED and flight.diverted_to:
        template, facts["airport"] = _DIVERTED_TO, airport(flight.diverted_to)
    elif what == Trouble.DELAYED and flight.estimated_departs <= flight.departs:
        template = _ARRIVES_LATE
    is_near = abs(flight.estimated_departs - timezone.now()) <= SOON
    return News(Rank.FLIGHT, Sentence(template, only, flight=flight, **facts), is_urgent=is_near)


# Offers, and changes that were accepted

_LEG = phrase_in("news", "{flight} leaves on {departs}, and is due in on {arrives}.")
_STAFF_WILL_WRITE = phrase_in("news", "A member of staff will write to you on your trip page.")
_NO_RIGHTS_LOST = phrase_in(
    "news", "You have lost no rights. Your trip page shows what you can do."
)
_MONEY_OFFERS: dict[str, str] = {
    Offer.Kind.REFUND: phrase_in("news", "Accept a refund of {amount} by {deadline}."),
    Offer.Kind.COMPENSATION: phrase_in("news", "Accept a payment of {amount} by {deadline}."),
    Offer.Kind.VOUCHER: phrase_in("news", "Accept a voucher for {amount} by {deadline}."),
}
_CARE_OFFERS: dict[str, str] = {
    Offer.Ground.MEAL: phrase_in("news", "Accept a meal voucher for {amount} by {deadline}."),
    Offer.Ground.HOTEL: phrase_in("news", "Accept a hotel voucher for {amount} by {deadline}."),
}
_UNSENT_CLAIM = phrase_in("news", "Your claim for {amount} is not sent yet. Send it by {deadline}.")


def of_change(offer: Offer) -> News:
    """Report what became of new flights that the passenger accepted."""
    legs, only = offer.itineraries[0], _whose(offer)
    if offer.state == Offer.State.UNCONFIRMED:
        headline = Sentence(
            phrase_in("news", "Your change to {flights} was not made."),
            only,
            flights=_flights(offer),
        )
        return News(
            Rank.CHANGE_FAILED, headline, [Sentence(_NO_RIGHTS_LOST), Sentence(_STAFF_WILL_WRITE)]
        )
    if offer.state == Offer.State.CONFIRMING:
        template = phrase_in(
            "news", "We are still confirming your change to {flights}. Your seats are held."
        )
    elif any(leg.flight.is_cancelled or leg.flight.is_diverted for leg in offer.every_leg):
        template = phrase_in(
            "news", "Your change to {flights} is confirmed, but has since been disrupted."
        )
    elif offer.divides:
        template = phrase_in("news", "Confirmed: your party travels apart, on {flights}.")
    else:
        template = phrase_in("news", "Confirmed: you are booked on {flights}, leaving {departs}.")
    departs = legs[0].flight.local_departs
    headline = Sentence(template, only, flights=_flights(offer), departs=departs)
    return News(Rank.CHANGE, headline, _itinerary(offer))


def of_ended_offer(offer: Offer) -> News:
    if offer.kind == Offer.Kind.ITINERARY:
        template, what = phrase_in("news", "Our offer of {flights} has ended."), Rank.OFFER_ENDED
        headline = Sentence(template, _whose(offer), flights=_flights(offer))
    else:
        template, what = phrase_in("news", "Our offer of {amount} has ended."), Rank.OTHER
        if offer.is_own_claim:
            template = phrase_in(
                "news", "Your claim for {amount} was not sent. Press Renew to send it."
            )
        headline = Sentence(template, _whose(offer), amount=offer.amount)
    return News(what, headline, [Sentence(_NO_RIGHTS_LOST)])


def how_to_accept(offer: Offer, zone: tzinfo, *, may_refund: bool) -> Sentence:
    """Put a waiting offer in one short sentence. The right to a refund comes before new flights."""
    deadline, only = offer.expires_at.astimezone(zone), _whose(offer)
    if offer.kind != Offer.Kind.ITINERARY:
        template = _CARE_OFFERS.get(offer.ground) or _MONEY_OFFERS[offer.kind]
        template = _UNSENT_CLAIM if offer.is_own_claim else template
        return Sentence(template, only, amount=offer.amount, deadline=deadline)
    if offer.divides:
        plain = phrase_in("news", "Accept separate flights by {deadline}.")
        or_refund = phrase_in("news", "Get a refund, or accept separate flights by {deadline}.")
    else:
        plain = phrase_in("news", "Accept {flights} ({departs}) by {deadline}.")
        or_refund = phrase_in(
            "news", "Get a refund, or accept {flights} ({departs}) by {deadline}."
        )
    first = offer.every_leg[0]
    return Sentence(
        or_refund if may_refund else plain,
        only,
        flights=_flights(offer),
        departs=first.flight.local_departs,
        deadline=deadline,
    )


def terms(offer: Offer, zone: tzinfo) -> list[Sentence]:
    """Describe a waiting offer for an e-mail."""
    if offer.kind != Offer.Kind.ITINERARY:
        return [how_to_accept(offer, zone, may_refund=False)]
    opening = Sentence(
        phrase_in("news", "An offer is waiting for your answer until {deadline}."),
        _whose(offer),
        deadline=offer.expires_at.astimezone(zone),
    )
    marks = [Sentence("{mark}.", mark=mark.text) for mark in offer.marks if mark.is_a_compromise]
    return [opening, *_itinerary(offer), *marks]


def _itinerary(offer: Offer) -> list[Sentence]:
    apart = [Sentence(party_wording.TRAVEL_APART)] if offer.divides else []
    return apart + [_leg(leg) for legs in offer.itineraries for leg in legs]


def _leg(leg: Leg) -> Sentence:
    flight, only = leg.flight, leg.passengers if leg.passenger_ids else ()
    template = phrase_in("news", "{flight} is cancelled.") if flight.is_cancelled else _LEG
    return Sentence(
        template, only, flight=flight, departs=flight.local_departs, arrives=flight.local_arrives
    )


def _flights(offer: Offer) -> list[Flight]:
    return list(dict.fromkeys(leg.flight for leg in offer.every_leg))


def _whose(offer: Offer) -> list[Passenger]:
    return offer.passengers if offer.passenger_ids else []


# Requests for money

_REQUESTS: dict[str, tuple[str, ...]] = {
    State.IN_VETO_WINDOW: (
        phrase_in("news", "We have your request for {amount}."),
        phrase_in("news", "You need do nothing more."),
    ),
    State.AWAITING_APPROVAL: (
        phrase_in("news", "Your request for {amount} is with our Finance team."),
        phrase_in("news", "We will tell you what it decides."),
    ),
    State.PAYING: (
        phrase_in("news", "Your request for {amount} is approved."),
        phrase_in("news", "We will tell you when it is paid."),
    ),
    State.PAID: (
        phrase_in("news", "We have paid you {amount}."),
        phrase_in("news", "It can take some days to show on your statement."),
    ),
    State.FAILED: (
        phrase_in("news", "Our payment of {amount} did not go through. It is still owed to you."),
        phrase_in("news", "Our Finance team knows."),
    ),
    State.REJECTED: (
        phrase_in("news", "Your request for {amount} was not approved."),
        _STAFF_WILL_WRITE,
    ),
    State.WITHDRAWN: (
        phrase_in("news", "You withdrew your request for {amount}."),
        phrase_in("news", "Your booking is as it was."),
    ),
    State.SETTLED_ELSEWHERE: (
        phrase_in("news", "Our records show that your {amount} was paid in another way."),
        phrase_in(
            "news",
            "We will not pay it again. If you have not had it, write to us on your trip page.",
        ),
    ),
    State.WRITTEN_OFF: (
        phrase_in("news", "We have decided not to pay your request for {amount}."),
        _STAFF_WILL_WRITE,
    ),
}
_VOUCHER_REQUESTS = _REQUESTS | {
    State.PAYING: (
        phrase_in("news", "Your voucher for {amount} is approved."),
        phrase_in("news", "We will tell you when it is ready."),
    ),
    State.FAILED: (
        phrase_in("news", "We could not issue your voucher for {amount}. It is still owed to you."),
    ),
}
_VOUCHERS: dict[str, str] = {
    Offer.Ground.MEAL: phrase_in(
        "news", "Your meal voucher for {amount} is ready. Use it by {expiry}."
    ),
    Offer.Ground.HOTEL: phrase_in(
        "news", "Your hotel voucher for {amount} is ready. Use it by {expiry}."
    ),
}
_VOUCHER = phrase_in("news", "Your voucher for {amount} is ready. Use it by {expiry}.")
_BY_LAW = (
    phrase_in("news", "We are refunding {amount} automatically. To stop it, press Withdraw now."),
    phrase_in(
        "news",
        "US law requires it when a disrupted flight is not taken and no other is chosen. You can "
        "withdraw it on your trip page until it is paid.",
    ),
)
_BY_LAW_IF_UNFLOWN = (
    phrase_in("news", "Our Finance team is checking an automatic refund of {amount}."),
    phrase_in(
        "news",
        "If you did fly, or still want to, press Withdraw on your trip page before it is paid.",
    ),
)
_PART_ELSEWHERE = phrase_in("news", "The other {elsewhere} was paid to you in another way.")


def of_request(request: RefundRequest, *, is_automatic: bool) -> News:
    """Report where a request for money or a voucher stands."""
    offer, is_voucher = request.offer, request.kind == Offer.Kind.VOUCHER
    facts: dict[str, Fact] = {
        "amount": request.payable if request.payable.minor else request.amount,
        "elsewhere": request.elsewhere,
    }
    templates = (_VOUCHER_REQUESTS if is_voucher else _REQUESTS)[request.state]
    is_urgent = False
    if is_voucher and request.state == State.PAID:
        templates = (
            _VOUCHERS.get(offer.ground, _VOUCHER),
            phrase_in("news", "Its code is on your trip page."),
        )
        facts["expiry"], is_urgent = request.voucher.last_use, offer.is_care
    elif is_automatic and request.state in request.WAITING:
        is_urgent = request.state == State.IN_VETO_WINDOW
        templates = _BY_LAW if is_urgent else _BY_LAW_IF_UNFLOWN
    if request.elsewhere_minor and request.payable.minor:
        templates += (_PART_ELSEWHERE,)
    headline = Sentence(templates[0], _whose(offer), **facts)
    return News(Rank.MONEY, headline, [Sentence(t, (), **facts) for t in templates[1:]], is_urgent)


def of_debt(request: RefundRequest, what: str) -> News:
    """Report how Finance closed a request that it had rejected but that was still owed."""
    state = State.SETTLED_ELSEWHERE if what == About.DEBT_SETTLED else State.WRITTEN_OFF
    amount = max(request.decisions.all(), key=lambda decision: decision.pk).amount
    headline, *details = (Sentence(template, amount=amount) for template in _REQUESTS[state])
    return News(Rank.MONEY, headline, details)


def of_hotel(debt: Debt, only: Sequence[Passenger]) -> News:
    """Report that a hotel is owed. Tonight's is worth waking them for."""
    headline = Sentence(phrase_in("news", "A hotel voucher is on your trip page."), only)
    is_tonight = debt.until is not None and debt.until <= timezone.now() + SOON
    return News(Rank.MONEY, headline, is_urgent=is_tonight)


# News that needs no record

REPLY = News(
    Rank.REPLY,
    Sentence(phrase_in("news", "We have replied to you.")),
    [Sentence(phrase_in("news", "Read our reply on your trip page."))],
)
ANSWER = News(Rank.OTHER, Sentence(phrase_in("news", "We have written to you on your trip page.")))
PLAIN: dict[str, News] = {
    About.OWED: News(
        Rank.MONEY,
        Sentence(phrase_in("news", "What you are owed for your disrupted trip has changed.")),
    ),
    About.HELPDESK: News(
        Rank.OTHER,
        Sentence(phrase_in("news", "We have passed your case to the airline's helpdesk.")),
        [Sentence(phrase_in("news", "Its reference is on your trip page."))],
    ),
}
