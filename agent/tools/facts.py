"""Describes a booking, flight or offer as the plain data that a model reads.

Only the fields in the allow-list at the end of this module reach a model. Anything else that a tool
returns is dropped, so a new field stays out until it is listed there too.
"""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from django.utils import timezone

from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.bookings import parties, trips
from rebooking.core import airlines, policy
from rebooking.core.policy_travel import Transfers
from rebooking.models import Booking, Flight, Leg, Offer, Passenger, Segment
from rebooking.models.bookings import once_per_snapshot
from rebooking.models.groups import one_per_flight, passengers_on
from rebooking.models.offers import has_accepted_an_offer, offers_with_flights, pending_rebooking
from rebooking.offers import money_offers, quotes
from rebooking.offers.search import Option

logger = logging.getLogger(__name__)

Facts = dict[str, Any]


# Describing the records


_CONFIRMING = (
    "They accepted these flights and their seats are held, but they are not booked on them until "
    "the reservation system confirms. Until then no other flights and no refund can be offered."
)
_FOR_CANCELLING = (Offer.Ground.WAIVER, Offer.Ground.FARE_RULES)
_MINUTE = timedelta(minutes=1)


@policy.read_once()
def of_booking(
    booking: Booking, only: Collection[Passenger] = (), way: trips.Journey | None = None
) -> Facts:
    """Describe a booking. Its journeys and refund may be those of `only` some, or of one `way`.

    Whatever is not for everyone has `passengers`, a list of their positions from 1.
    """
    booking = booking.snapshot()
    journeys = [] if booking.is_confirming else trips.journeys_of(booking, only)
    journey = way or trips.first_to_change(journeys)
    later = journey and trips.later_than(journey, journeys)
    passengers, segments = booking.party(), booking.current_segments()
    zone = journey.origin.zone if journey else booking.zone
    return {
        "now": _wall_clock(timezone.now().astimezone(zone)),
        "passengers": of_passengers(booking),
        "may_divide": len(passengers) > 1 and policy.DIVIDE_PARTIES.get(),
        "currency": booking.currency,
        "child_alone": any(passenger.unaccompanied for passenger in passengers),
        "needs_assistance": any(passenger.assistance for passenger in passengers),
        "flights": [
            {
                **of_flight(segment.flight),
                **_whose(booking, _aboard(booking, segment.flight)),
                "has_left": segment.flown or segment.flight.has_left,
                "disrupted": any(
                    trips.is_broken(s) for s in segments if s.flight == segment.flight
                ),
                "minutes_late": segment.lateness // _MINUTE,
                "cause": segment.flight.cause_in_words or None,
                **_without_blanks({"diverted_to": segment.flight.diverted_to}),
            }
            for segment in one_per_flight(segments)
        ],
        "connections": _of_connections(booking),
        "journeys": [_of_route(booking, one) for one in journeys if len(journeys) > 1],
        "journey_to_rebook": journey and _of_journey(booking, journey),
        "later_journey": later and _of_journey(booking, later),
        **_of_what_is_owed(booking, only, way),
        "offers_awaiting_an_answer": [
            of_offer(offer) | _without_blanks({"gives_up": _given_up_for_money(offer)})
            for offer in awaiting_an_answer(booking)
        ],
        "refund_requests": list(map(_of_request, _requests_of(booking))),
        **_of_a_waiting_change(booking),
    }


def of_flight(flight: Flight) -> Facts:
    return {
        "flight_id": flight.pk,
        "flight": flight.code,
        "airline": flight.airline,
        "from": flight.origin,
        "from_city": flight.origin_airport.city,
        "to": flight.destination,
        "to_city": flight.destination_airport.city,
        "departs": _wall_clock(flight.local_departs),
        "arrives": _wall_clock(flight.local_arrives),
        "status": flight.status,
        **_of_a_codeshare(flight),
    }


def _of_a_codeshare(flight: Flight) -> Facts:
    others = [name for code in flight.codes if (name := str(code)) != flight.code]
    return {"operated_by": airlines.name(flight.operator), "also_sold_as": others} if others else {}


def of_option(booking: Booking, option: Option) -> Facts:
    """Describe a search result: its first flight, with any further flights under `then`.

    A division has the second part's itinerary under `others`.
    """
    if option.divided:
        one, other = (
            of_option(booking, part) | _whose(booking, part.passengers) for part in option.parts
        )
        return one | {"others": other}
    first, *rest = (
        of_flight(flight) | _without_blanks({"is_the_return": flight in option.homeward})
        for flight in option.flights
    )
    more = {"then": rest, "marks": [mark.text for mark in option.marks], "unmet": option.unmet}
    return first | _without_blanks(more)


def of_offer(offer: Offer) -> Facts:
    if offer.kind != Offer.Kind.ITINERARY:
        care = {"care": offer.ground} if offer.is_care else {}
        return {"kind": offer.kind, "amount": str(offer.amount), **care, **_whose_offer(offer)}
    marks = _without_blanks({"marks": [mark.text for mark in offer.marks]})
    seats = {"seats_held": offer.is_held, "may_hold": offer.may_hold}
    return {"kind": offer.kind, **_of_new_flights(offer), **seats, **marks}


def awaiting_an_answer(booking: Booking) -> list[Offer]:
    """Return the open offers that the passenger has been shown."""
    every = offers_with_flights(booking)
    return [offer for offer in every if offer.state in Offer.OPEN and offer.shown_at]


@once_per_snapshot
def _requests_of(booking: Booking) -> list[RefundRequest]:
    requests = booking.refund_requests.select_related("offer")
    return list(requests) if has_accepted_an_offer(booking) else []


def of_passengers(booking: Booking) -> list[Facts]:
    """Describe the party, marking those who have given up their flights while others fly on."""
    active = (s for s in booking.current_segments() if s.state == Segment.State.ACTIVE)
    flying = passengers_on(booking, active) or booking.party()
    return [
        {"position": at, "first_name": passenger.first_name, "type": passenger.type}
        | _without_blanks({"no_longer_flies": passenger not in flying})
        for at, passenger in enumerate(booking.party(), 1)
    ]


def _aboard(booking: Booking, flight: Flight) -> list[Passenger]:
    """Return who is on a flight, less any whose refund is waiting while others stay on it."""
    segments = [segment for segment in booking.current_segments() if segment.flight == flight]
    active = [segment for segment in segments if segment.state == Segment.State.ACTIVE]
    return passengers_on(booking, active or segments)


def _whose(booking: Booking, passengers: Collection[Passenger]) -> Facts:
    """Return the passengers' positions, or nothing if they are the whole party."""
    party = booking.party()
    positions = [at for at, passenger in enumerate(party, 1) if passenger in passengers]
    return {"passengers": positions} if 0 < len(positions) < len(party) else {}


def _whose_offer(offer: Offer) -> Facts:
    return _whose(offer.booking, offer.passengers) if offer.passenger_ids else {}


def _of_new_flights(offer: Offer) -> Facts:
    """Describe an offer's flights. If it divides the party, the second part is under `others`."""

    def flights(legs: Iterable[Leg]) -> list[Facts]:
        return [
            of_flight(leg.flight)
            | _without_blanks({"is_the_return": offer.is_on_return(leg.departs)})
            for leg in legs
        ]

    if not offer.divides:
        return {"flights": flights(offer.every_leg), **_whose_offer(offer)}
    one, other = (
        {"flights": flights(legs), **_whose(offer.booking, legs[0].passengers)}
        for legs in offer.itineraries
    )
    return one | {"others": other}


def _given_up_for_money(offer: Offer) -> list[str]:
    is_money = offer.kind != Offer.Kind.ITINERARY
    return [segment.flight.code for segment in offer.old_flights if is_money]


def _of_request(request: RefundRequest) -> Facts:
    offer = request.offer
    is_the_fare = offer.kind == Offer.Kind.REFUND or offer.ground in _FOR_CANCELLING
    what = "fare" if is_the_fare else offer.title.lower()
    told = {"for": what, "amount": str(request.amount), "state": request.state}
    return told | _whose_offer(offer)


def _of_connections(booking: Booking) -> list[Facts]:
    """Describe each connection that is still ahead, and whether it can be made."""
    transfers, found = Transfers.current(), []
    for journey in trips.in_journeys(booking.current_segments(), transfers):
        missed = trips.missed_connections(journey, transfers)
        for inbound, onward in pairwise(journey):
            first, second = inbound.flight, onward.flight
            if not onward.flown:
                is_lost = onward in missed or first.is_cancelled or second.is_cancelled
                found.append(
                    {
                        "at": second.origin,
                        "onward_flight": second.code,
                        "minutes": (second.estimated_departs - first.estimated_arrives) // _MINUTE,
                        # After a diversion, nobody knows when they will get there.
                        "can_be_made": None if first.is_diverted else not is_lost,
                    }
                )
    return [one for at, one in enumerate(found) if one not in found[:at]]


def _of_route(booking: Booking, journey: trips.Journey) -> Facts:
    return {
        "from": journey.origin.code,
        "to": journey.destination.code,
        "to_city": journey.destination.city,
        "was_to_depart": _wall_clock(journey.departs.astimezone(journey.origin.zone)),
        "trouble": journey.trouble and journey.trouble.value,
        **_whose(booking, journey.passengers),
    }


def _of_journey(booking: Booking, journey: trips.Journey) -> Facts:
    around, origin, destination = Transfers.current().around, journey.origin, journey.destination
    return {
        **_of_route(booking, journey),
        "near_from": sorted(around(origin.code) - {origin.code}),
        "near_to": sorted(around(destination.code) - {destination.code}),
        "changing": _of_quote(quotes.for_change(booking, journey)),
    }


def _of_a_waiting_change(booking: Booking) -> Facts:
    if (change := pending_rebooking(booking)) is None:
        return {}
    waiting = {"state": change.state, **_of_new_flights(change.offer), "meaning": _CONFIRMING}
    return {"change_being_confirmed": waiting, "refund_owed": None, "cancelling": None}


def _of_quote(quote: quotes.Quote) -> Facts:
    more: Facts = {"under_a_waiver": quote.waiver is not None}
    if quote.back:
        more |= {"comes_back": str(quote.back), "as": quote.kind.value}
    terms = {"is_free": quote.is_free, "has_a_rule": quote.has_a_rule, "terms": quote.sentence}
    return terms | _without_blanks(more)


def _of_what_is_owed(
    booking: Booking, only: Collection[Passenger], way: trips.Journey | None
) -> Facts:
    """Describe the booking's rights, with the refund or cancellation of the part asked about."""
    rights = entitlements.of_booking(booking)
    only, flight_ids = refunded_by(only, way)
    if only or flight_ids:
        rights = replace(rights, refund=entitlements.refund_due(booking, only, flight_ids))
    if money_offers.shares_a_price(booking, only, flight_ids):
        return {"cancelling": None, **_of_rights(booking, replace(rights, refund=None))}
    quote = None if rights.refund else quotes.for_cancelling(booking, only, flight_ids)
    theirs = way.every_segment if way else booking.current_segments()
    groups = {passenger.group for passenger in only}
    leaving = [segment for segment in theirs if segment.group in groups and not segment.flown]
    why_not = parties.why_not_apart(booking, [only], leaving) if only else ""
    return {
        "cancelling": quote and _of_quote(quote),
        **_of_rights(booking, rights),
        **_without_blanks({"cannot_divide": why_not}),
    }


def refunded_by(
    only: Collection[Passenger], way: trips.Journey | None
) -> tuple[Collection[Passenger], Sequence[int]]:
    """Return the passengers and flight ids of a part of a booking. Either is empty for all."""
    if way is None:
        return only, ()
    return way.passengers, [segment.flight_id for segment in way.segments]


def _of_rights(booking: Booking, rights: entitlements.Rights) -> Facts:
    debts = {"compensation": rights.compensation, "care": rights.care}
    return {
        "refund_owed": str(rights.refund.amount) if rights.refund else None,
        "refund_owed_to": rights.refund
        and _whose(booking, rights.refund.passengers).get("passengers"),
        "refund_is_elsewhere": rights.not_refunded_here or None,
        "also_owed": [
            {"kind": kind, "what": str(debt.title), "amount": str(debt.amount), "rule": debt.rule}
            | _whose(booking, debt.passengers)
            for kind in debts
            for debt in debts[kind]
        ],
        "compensation_may_follow": rights.may_follow,
        "why_no_compensation": rights.why_no_compensation or None,
        "for_staff_to_decide": sorted({str(question.head) for question in rights.questions}),
        "can_claim_expenses": rights.is_disrupted,
        "laws": [regime.value for regime in rights.laws],
    }


def _without_blanks(found: Facts) -> Facts:
    return {name: value for name, value in found.items() if value}


def _wall_clock(at: datetime) -> str:
    return at.strftime("%Y-%m-%dT%H:%M")


# The allow-list (spec 4.4)


Shape = Mapping[str, "Shape"]
"""Maps each allowed name to the shape inside it, or to VALUE for a plain value."""
VALUE: Shape = {}


def fields(*names: str) -> dict[str, Shape]:
    """Return a shape that allows these names, each with a plain value."""
    return dict.fromkeys(names, VALUE)


FLIGHT = {
    **fields("flight_id", "flight", "from", "to", "to_city", "departs", "arrives", "status"),
    **fields("airline", "from_city", "operated_by", "also_sold_as", "is_the_return"),
}
TRIP = {**FLIGHT, "then": FLIGHT, **fields("marks", "unmet")}
_PART = {**TRIP, **fields("passengers")}
DIVISION = {**_PART, "others": _PART}
_THEIR_FLIGHTS = {"flights": FLIGHT, **fields("passengers")}
_NEW_FLIGHTS = {**_THEIR_FLIGHTS, "others": _THEIR_FLIGHTS}
OFFER = {
    **fields("kind", "amount", "care", "seats_held", "may_hold", "marks", "gives_up"),
    **_NEW_FLIGHTS,
}
QUOTE = fields("is_free", "has_a_rule", "terms", "under_a_waiver", "comes_back", "as")
_ROUTE = fields("from", "to", "to_city", "was_to_depart", "trouble", "passengers")
JOURNEY = {**_ROUTE, **fields("near_from", "near_to"), "changing": QUOTE}
PASSAGE = fields("title", "heading", "text")
BOOKING = {
    **fields("now", "currency", "refund_owed", "refund_owed_to", "may_divide", "cannot_divide"),
    "passengers": fields("position", "first_name", "type", "no_longer_flies"),
    "flights": {
        **FLIGHT,
        **fields("passengers", "has_left", "disrupted", "minutes_late", "cause", "diverted_to"),
    },
    "journeys": _ROUTE,
    "connections": fields("at", "onward_flight", "minutes", "can_be_made"),
    **fields("why_no_compensation", "for_staff_to_decide", "can_claim_expenses", "laws"),
    **fields("child_alone", "needs_assistance", "refund_is_elsewhere", "compensation_may_follow"),
    "also_owed": fields("kind", "what", "amount", "rule", "passengers"),
    "journey_to_rebook": JOURNEY,
    "later_journey": JOURNEY,
    "cancelling": QUOTE,
    "offers_awaiting_an_answer": OFFER,
    "change_being_confirmed": {**_NEW_FLIGHTS, **fields("state", "meaning")},
    "refund_requests": fields("for", "amount", "state", "passengers"),
}
ANY_RESULT = fields("error", "spec", "handed_over", "note")


def filter_fields(found: Any, shape: Shape) -> Any:
    """Return `found` with only the fields that `shape` lists, and log any that were dropped."""
    if isinstance(found, list):
        return [filter_fields(item, shape) for item in found]
    if isinstance(found, dict):
        if unlisted := found.keys() - shape.keys():
            logger.warning("Kept from the model, as not listed: %s", ", ".join(map(str, unlisted)))
        return {name: filter_fields(found[name], shape[name]) for name in found if name in shape}
    return found if shape == VALUE and isinstance(found, str | int | float) else None
