"""The facts that a reply is checked against. Each is loaded only if the reply needs it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from django.utils import timezone

from approvals import budgets
from approvals.models import RefundRequest, Voucher
from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.money import Money
from rebooking.core.policy_travel import Transfers
from rebooking.models import Flight, Hold, Leg, Offer, Passenger, Segment
from rebooking.models.groups import by_group, in_groups, paid_for, passengers_on
from rebooking.models.offers import has_accepted_an_offer, offers_with_flights
from rebooking.offers import quotes
from review.checks.parsing import text
from review.checks.parsing.grammar import Clause
from review.checks.parsing.names import Names, names_in
from review.checks.parsing.text import Text, fold
from review.checks.report import Backing
from review.models import Callback, Conversation, Draft, Handover, Message

_MESSAGES_READ = 6
_HANDOVER_SOURCES = Handover.objects.values_list("sources", flat=True)
_LATEST_LOOKUPS = Draft.objects.reverse().values_list("sources", "flights")


@dataclass(frozen=True)
class Sum:
    """An amount that a reply may truthfully name."""

    amount: Money
    kinds: frozenset[str]
    """What it may be called: a fare, a refund, goodwill, a voucher, a change fee and so on."""
    source: str
    whose: frozenset[int]
    """The ids of the passengers whom it is for."""
    is_for_some: bool = False
    """Whether someone else still has a seat."""
    paid_for: Sequence[Segment] = ()
    """The segments whose price it is, if it is one."""
    is_a_share: bool = False
    """Whether it is one passenger's part of a party's sum."""
    is_a_leg: bool = False
    """Whether it is one flight's or one journey's part of a longer trip's sum."""


class Records:
    """What is known in one conversation, for the length of one check."""

    def __init__(self, conversation: Conversation, backing: Backing) -> None:
        self.conversation = conversation
        self.booking = conversation.booking.snapshot()
        self.backing = backing
        self.now: datetime = timezone.now()

    @cached_property
    def passengers(self) -> list[Passenger]:
        return self.booking.party()

    @cached_property
    def segments(self) -> list[Segment]:
        return self.booking.every_segment()

    @cached_property
    def current(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.state in Segment.CURRENT]

    @cached_property
    def flying(self) -> list[Passenger]:
        """The passengers who have not given up their flights, or everyone if all have."""
        active = (segment for segment in self.current if segment.state == Segment.State.ACTIVE)
        return passengers_on(self.booking, active) or self.passengers

    @cached_property
    def ways(self) -> dict[Segment, str]:
        """On a trip there and back, whether each segment is of the "outbound" or the "return"."""
        states = (*Segment.CURRENT, Segment.State.GIVEN_UP)
        found: dict[Segment, str] = {}
        for trip in by_group(segment for segment in self.segments if segment.state in states):
            transfers = Transfers.current() if len(trip) > 1 else None
            if transfers and trip[-1].flight.destination in transfers.around(trip[0].flight.origin):
                journeys = trips.in_journeys(trip, transfers)
                found |= dict.fromkeys(journeys[0], "outbound")
                found |= dict.fromkeys(journeys[-1], "return")
        return found

    def names_in(self, clause: Clause) -> list[Names]:
        """Return the lists of passengers that a clause names. Someone alone is in no list."""
        party = [(one.pk, one.first_name, one.last_name) for one in self.passengers]
        return names_in(clause, party) if len(party) > 1 else []

    def parts_for(self, ids: frozenset[int]) -> Iterator[Sum]:
        """Yield these passengers' own part of each fare that is also for others."""
        only = [one for one in self.passengers if one.pk in ids]
        for known in self.sums:
            if known.paid_for and ids < known.whose and not known.is_a_share:
                yield replace(
                    known,
                    amount=entitlements.fares_paid(self.booking, known.paid_for, only),
                    kinds=known.kinds - {"card"},
                    source=f"{known.source}: the part of {', '.join(map(str, only))}",
                    whose=ids,
                    is_for_some=True,
                )

    @cached_property
    def is_disrupted(self) -> bool:
        return any(journey.is_broken for journey in trips.journeys_of(self.booking))

    @cached_property
    def offers(self) -> list[Offer]:
        """The offers that go with this reply, and those that the passenger has seen."""
        attached = {offer.pk for offer in self.backing.offers}
        every = offers_with_flights(self.booking)
        return [offer for offer in every if offer.pk in attached or offer.shown_at]

    @cached_property
    def legs(self) -> list[Leg]:
        legs = (leg for offer in self.offers for leg in offer.every_leg)
        return sorted(legs, key=lambda leg: leg.departs)

    @cached_property
    def held(self) -> set[int]:
        """The ids of the aircraft on which seats are held."""
        live = [offer.pk for offer in self.offers if offer.present_state in Offer.LIVE]
        live += [offer.pk for offer in self.offers if offer.state == Offer.State.CONFIRMING]
        holds = Hold.objects.filter(offer__in=live).exclude(state=Hold.State.RELEASED)
        return set(holds.values_list("flight", flat=True))

    @cached_property
    def requests(self) -> list[RefundRequest]:
        if not has_accepted_an_offer(self.booking):
            return []
        return list(self.booking.refund_requests.prefetch_related("offer"))

    @cached_property
    def callbacks(self) -> list[Callback]:
        """The calls that staff have promised.

        Empty for the assistant, which may not promise one.
        """
        by_staff = self.backing.by_staff
        return list(self.conversation.callbacks.filter(done_at=None)) if by_staff else []

    @cached_property
    def tickets(self) -> list[str]:
        """The helpdesk's references. Empty for the assistant, which may not give one."""
        transfers = self.conversation.transfers.exclude(ticket="")
        return list(transfers.values_list("ticket", flat=True)) if self.backing.by_staff else []

    @cached_property
    def voucher_codes(self) -> list[str]:
        return list(
            Voucher.objects.filter(request__booking=self.booking).values_list("code", flat=True)
        )

    @cached_property
    def flights(self) -> dict[Flight, str]:
        """Every flight that the reply may name, with the record that it is known from."""
        known = {segment.flight: "Booking" for segment in self.current}
        for leg in self.legs:
            known.setdefault(leg.flight, "Offer")
        for segment in self.segments:
            known.setdefault(segment.flight, "Earlier on the booking")
        looked_up = {*self.backing.flights, *(pk for _, ids in self._drafts for pk in ids)}
        if others := looked_up - {flight.pk for flight in known}:
            known |= dict.fromkeys(Flight.objects.filter(pk__in=others), "Looked up")
        return known

    @cached_property
    def names(self) -> set[str]:
        """Each word of the party's names, and of the cities that their flights join."""
        ends = (
            end
            for flight in self.flights
            for end in (flight.origin_airport, flight.destination_airport)
        )
        words = " ".join([*map(str, self.passengers), *(end.city for end in ends)])
        return set(re.findall("[a-z]+", fold(words).low))

    @cached_property
    def sources(self) -> list[dict[str, Any]]:
        """The passages that this conversation has retrieved, the latest first."""
        handed_over = _HANDOVER_SOURCES.filter(conversation=self.conversation.pk)
        earlier = [*(sources for sources, _ in self._drafts), *handed_over]
        return [*self.backing.sources, *(source for sources in earlier for source in sources)]

    @cached_property
    def said(self) -> Text:
        """The passenger's latest messages."""
        theirs = self.conversation.messages.filter(role=Message.Role.PASSENGER).reverse()
        return text.respell(fold("\n".join(theirs.values_list("text", flat=True)[:_MESSAGES_READ])))

    @cached_property
    def terms(self) -> list[quotes.Quote]:
        """The quote for changing the next journey, if any, then the one for cancelling."""
        journey = trips.journey_to_change(self.booking)
        changing = [quotes.for_change(self.booking, journey)] if journey else []
        return [*changing, quotes.for_cancelling(self.booking)]

    @cached_property
    def deadlines(self) -> list[tuple[datetime, str]]:
        """Every time in the records that is not a flight's, with its source."""
        known = [(callback.due_at, "Callback: when it is due") for callback in self.callbacks]
        for offer in (offer for offer in self.offers if offer.shown_at):
            known += [(offer.expires_at, "Offer: its deadline")]
            known += [(offer.shown_at or self.now, "Offer: when it was sent")]
        for request in self.requests:
            known += [(request.requested_at, f"Request: {request}, asked for")]
            known += [(request.due_at, f"Request: {request}, due")]
        known += [
            (quote.leave_by, "The waiver's last day") for quote in self.terms if quote.leave_by
        ]
        return [(at.astimezone(self.booking.zone), source) for at, source in known]

    @cached_property
    def sums(self) -> list[Sum]:
        return [*self.offered, *self.requested, *self.owed, *self._prices]

    @cached_property
    def benefits(self) -> set[str]:
        """The names of all that is on a card, has been requested, or can be had by asking."""
        return {kind for known in self.sums for kind in known.kinds} | {
            "contact" for _ in self.callbacks
        }

    @cached_property
    def can_rebook(self) -> bool:
        is_on_offer = any(card.kind == Offer.Kind.ITINERARY for card in self.cards)
        journeys = () if is_on_offer else trips.journeys_of(self.booking)
        return is_on_offer or any(
            quotes.for_change(self.booking, journey).is_free for journey in journeys
        )

    @cached_property
    def cards(self) -> list[Offer]:
        """The offers that the passenger can still accept, or renew."""
        return [offer for offer in self.offers if offer.state in Offer.OPEN]

    @cached_property
    def offered(self) -> list[Sum]:
        return [
            part
            for offer in self.cards
            if offer.amount_minor
            for part in self._parts(
                offer.amount,
                {"card", *kinds_of(offer)},
                f"Offer: {offer.title}",
                offer.replaced,
                offer.passengers,
            )
        ]

    @cached_property
    def requested(self) -> list[Sum]:
        return [
            part
            for request in self.requests
            for amount in {request.amount, request.payable}
            for part in self._parts(
                amount,
                {"request", *kinds_of(request.offer)},
                "Request",
                request.offer.replaced,
                filter(request.offer.is_for, self.passengers),
            )
        ]

    @cached_property
    def rights(self) -> entitlements.Rights:
        return entitlements.of_booking(self.booking)

    @cached_property
    def owed(self) -> list[Sum]:
        """The sums that they can have by asking: by law, or by the terms of their fare."""
        sums: list[Sum] = []
        if refund := self.rights.refund:
            sums += self._parts(
                refund.amount, {"refund"}, "Refund owed", refund.segments, refund.passengers
            )
        for debt in self.rights.compensation:
            sums += self._parts(
                debt.amount, {"compensation"}, "Compensation owed", (), debt.passengers
            )
        for debt in self.rights.care:
            sums += self._parts(
                debt.amount, {"voucher", debt.head}, f"{debt.title} owed", (), debt.passengers
            )
        if not refund and (quote := self.terms[-1]).back:
            sums += self._parts(
                quote.back, {quote.kind}, "Back on cancelling", quote.segments, quote.passengers
            )
        return sums

    @cached_property
    def needs_finance(self) -> bool:
        """Whether Finance has a request to decide, or would have once a card is accepted."""
        if any(request.state in RefundRequest.FOR_FINANCE for request in self.requests):
            return True
        sums = [(it.amount, it.kind, it.is_care) for it in self.cards if it.kind != "itinerary"]
        if not sums and self.rights.refund:
            sums = [(self.rights.refund.amount, Offer.Kind.REFUND, False)]
        return any(
            budgets.forecast_reasons(
                self.booking, amount, Offer.Kind(kind), release="", is_care=is_care
            )
            for amount, kind, is_care in sums
        )

    @cached_property
    def _prices(self) -> list[Sum]:
        paid = self.current or self.segments
        sums = self._parts(self.booking.paid, {"fare"}, "Paid for the booking", paid)
        currency = self.booking.currency
        for name, minor in paid_for(self.booking, paid)._asdict().items():
            if minor and name != "refunded":
                sums += self._parts(Money(minor, currency), {name}, name.capitalize())
        for quote in self.terms:
            if quote.fee:
                doing = "cancellation" if quote is self.terms[-1] else "change"
                sums += self._parts(quote.fee, {"fee", f"{doing} fee"}, f"The {doing} fee")
        return sums

    @cached_property
    def _drafts(self) -> list[tuple[list[dict[str, Any]], list[int]]]:
        return list(_LATEST_LOOKUPS.filter(conversation=self.conversation.pk))

    def _parts(
        self,
        amount: Money,
        kinds: set[str],
        source: str,
        segments: Sequence[Segment] = (),
        passengers: Iterable[Passenger] = (),
    ) -> list[Sum]:
        """Return the sum, each passenger's share and, for a fare, each stretch's part."""
        only = list(passengers) or self.passengers
        is_their_price = amount == entitlements.fares_paid(self.booking, segments, only)
        whole = Sum(
            amount,
            frozenset(kinds | {"fare"} if is_their_price else kinds),
            f"{source}, {amount}",
            ids_of(only),
            is_for_some=any(one.needs_a_seat and one not in only for one in self.flying),
            paid_for=segments if is_their_price else (),
        )
        sums, size = [whole], len(only)
        if not is_their_price and size > 1 and not amount.minor % size:
            sums.append(_share(whole, amount.minor // size))
        for flights in [segments, *self._stretches(segments)] if is_their_price else []:
            groups, part = in_groups(self.booking, self.passengers, flights, only), whole
            prices = [price for group in groups for price in group.each_paid_for(group.segments)]
            if flights is not segments:
                leg = Money(sum(price.total for price in prices), amount.currency)
                about = f"{source}, {leg} for {flights[0].flight.code}"
                part = replace(whole, amount=leg, source=about, is_a_leg=True, paid_for=flights)
                sums.append(part)
            if size > 1 and len({price.total for price in prices}) == 1:
                sums.append(_share(part, prices[0].total))
        return sums

    def _stretches(self, segments: Sequence[Segment]) -> list[list[Segment]]:
        """Split segments by flight, if there are several, and again by direction."""
        by_flight: dict[object, list[Segment]] = {}
        by_way: dict[object, list[Segment]] = {}
        for segment in segments:
            by_flight.setdefault(segment.flight_id, []).append(segment)
            by_way.setdefault(self.ways.get(segment), []).append(segment)
        by_way.pop(None, None)
        return [*(by_flight.values() if len(by_flight) > 1 else ()), *by_way.values()]


def ids_of(passengers: Iterable[Passenger]) -> frozenset[int]:
    return frozenset(passenger.pk for passenger in passengers)


def _share(whole: Sum, minor: int) -> Sum:
    share = Money(minor, whole.amount.currency)
    source = f"{whole.source}, {share} for each passenger"
    return replace(whole, amount=share, source=source, is_a_share=True)


def kinds_of(offer: Offer) -> set[str]:
    """Return the names by which a reply may call an offer's sum."""
    if offer.kind == Offer.Kind.ITINERARY:
        return {"fee", "change fee"}
    if offer.title == Offer.Ground.GOODWILL.label:
        return {"goodwill"}  # To call it compensation would suggest that it settles a right.
    return {offer.kind, offer.ground, *["refund"] * (offer.ground == Offer.Ground.EXPENSES)}
