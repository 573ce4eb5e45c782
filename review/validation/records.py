"""What is known in one conversation. Each part is read only if the reply calls for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import RefundRequest, Voucher
from rebooking import entitlements, trips
from rebooking.core import prepared
from rebooking.core.money import Money
from rebooking.fares import quotes
from rebooking.models import Flight, Hold, Leg, Offer, Passenger, Segment
from review.models import Conversation, Draft, Handover, Message
from review.models.handovers import Callback
from review.validation.reading import spelling
from review.validation.reading.text import Text, fold
from review.validation.report import Backing

_MESSAGES_READ = 6


@dataclass(frozen=True)
class Sum:
    amount: Money
    kinds: tuple[str, ...]
    """What it may be called: a refund, compensation, a voucher or a fee."""
    source: str


class Records:
    def __init__(self, conversation: Conversation, backing: Backing) -> None:
        self.conversation = conversation
        self.booking = conversation.booking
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
        return [each for each in self.segments if each.state in Segment.CURRENT]

    @cached_property
    def is_disrupted(self) -> bool:
        return any(each.is_broken for each in trips.journeys_of(self.booking))

    @cached_property
    def offers(self) -> list[Offer]:
        """Those that go with these words, and those that the passenger has seen."""
        attached = {offer.pk for offer in self.backing.offers}
        return [
            each for each in _offers_of(self.booking.pk) if each.pk in attached or each.shown_at
        ]

    @cached_property
    def legs(self) -> list[Leg]:
        ids = [offer.pk for offer in self.offers if offer.kind == Offer.Kind.ITINERARY]
        return _legs_of(ids)

    @cached_property
    def held(self) -> set[int]:
        """The flights on which seats are held now."""
        live = [offer.pk for offer in self.offers if offer.present_state in Offer.LIVE]
        live += [offer.pk for offer in self.offers if offer.state == Offer.State.CONFIRMING]
        holds = Hold.objects.filter(offer__in=live).exclude(state=Hold.State.RELEASED)
        return set(holds.values_list("flight", flat=True))

    @cached_property
    def requests(self) -> list[RefundRequest]:
        return list(self.booking.refund_requests.select_related("offer"))

    @cached_property
    def callbacks(self) -> list[Callback]:
        """Calls that staff have undertaken to make. The assistant may not speak for them."""
        owed = self.conversation.callbacks.filter(done_at=None)
        return list(owed) if self.backing.by_staff else []

    @cached_property
    def tickets(self) -> list[str]:
        """The helpdesk's references, which likewise only staff may give."""
        transfers = self.conversation.transfers.exclude(ticket="")
        return list(transfers.values_list("ticket", flat=True)) if self.backing.by_staff else []

    @cached_property
    def voucher_codes(self) -> list[str]:
        return list(
            Voucher.objects.filter(request__booking=self.booking).values_list("code", flat=True)
        )

    @cached_property
    def flights(self) -> dict[Flight, str]:
        """Each with where it is known from."""
        known = {each.flight: "Booking" for each in self.current}
        for leg in self.legs:
            known.setdefault(leg.flight, "Offer")
        for segment in self.segments:
            known.setdefault(segment.flight, "Earlier on the booking")
        looked_up = {*self.backing.flights, *(pk for _, ids in self._drafts for pk in ids)}
        for flight in Flight.objects.filter(pk__in=looked_up - {each.pk for each in known}):
            known[flight] = "Looked up"
        return known

    @cached_property
    def sources(self) -> list[dict[str, Any]]:
        """The passages that this conversation has retrieved, the latest first."""
        handed_over = _handed_over_with(self.conversation.pk)
        earlier = [*(sources for sources, _ in self._drafts), *handed_over]
        return [*self.backing.sources, *(each for sources in earlier for each in sources)]

    @cached_property
    def said(self) -> Text:
        """What the passenger wrote lately."""
        theirs = self.conversation.messages.filter(role=Message.Role.PASSENGER).reverse()
        return spelling.respell(
            fold("\n".join(theirs.values_list("text", flat=True)[:_MESSAGES_READ]))
        )

    @cached_property
    def terms(self) -> list[quotes.Quote]:
        """What it would take to change the next journey, and to cancel the trip."""
        journey = trips.journey_to_change(self.booking)
        changing = [quotes.for_change(self.booking, journey)] if journey else []
        return [*changing, quotes.for_cancelling(self.booking)]

    @cached_property
    def deadlines(self) -> list[tuple[datetime, str]]:
        """Every time in the records that is not a flight's."""
        known = [(each.due_at, "Callback: when it is due") for each in self.callbacks]
        for offer in (each for each in self.offers if each.shown_at):
            known += [(offer.expires_at, "Offer: its deadline")]
            known += [(offer.shown_at or self.now, "Offer: when it was sent")]
        for request in self.requests:
            known += [(request.requested_at, f"Request: {request}, asked for")]
            known += [(request.due_at, f"Request: {request}, due")]
        known += [(each.leave_by, "The waiver's last day") for each in self.terms if each.leave_by]
        return [(at.astimezone(self.booking.zone), source) for at, source in known]

    def sums(self) -> Iterator[Sum]:
        """The likeliest first, so that the rest may never be read."""
        yield from self._offered
        yield from self.owed
        yield from self._others

    @cached_property
    def _offered(self) -> list[Sum]:
        priced = (each for each in self.offers if each.amount_minor)
        return [
            share
            for each in priced
            for share in self._with_shares(each.amount, _kinds(each), f"Offer: {each.title}")
        ]

    @cached_property
    def _others(self) -> list[Sum]:
        return list(self._paid_asked_and_quoted())

    def _paid_asked_and_quoted(self) -> Iterator[Sum]:
        for segment in self.segments:
            parts = {"Fare": segment.fare_minor, "Taxes": segment.taxes_minor}
            parts |= {"Extras": segment.extras_minor, "Price": segment.price_minor}
            for name, minor in parts.items():
                party = Money(minor * len(self.passengers), self.booking.currency)
                if minor:
                    yield from self._with_shares(party, (), f"{name} of {segment.flight.code}")
        yield from self._with_shares(self.booking.paid, (), "Paid for the booking")
        for request in self.requests:
            yield Sum(request.amount, _kinds(request.offer), f"Request: {request}")
        for quote in self.terms:
            if quote.fee:
                yield from self._with_shares(quote.fee, ("fee",), "The fare's fee")
            if quote.back:
                yield from self._with_shares(quote.back, (quote.kind,), "Back on cancelling")

    @cached_property
    def owed(self) -> list[Sum]:
        rights = entitlements.of_booking(self.booking)
        debts: list[tuple[Money, tuple[str, ...], str]] = []
        debts += [(rights.refund.amount, ("refund",), "Refund owed")] if rights.refund else []
        debts += [
            (each.amount, ("compensation",), "Compensation owed") for each in rights.compensation
        ]
        debts += [
            (each.amount, ("voucher", each.head), f"{each.title} owed") for each in rights.care
        ]
        return [share for debt in debts for share in self._with_shares(*debt)]

    @cached_property
    def _drafts(self) -> list[tuple[list[dict[str, Any]], list[int]]]:
        return _drafted_with(self.conversation.pk)

    def _with_shares(self, amount: Money, kinds: tuple[str, ...], source: str) -> Iterator[Sum]:
        yield Sum(amount, kinds, f"{source}, {amount}")
        share = Decimal(amount.minor) / len(self.passengers)
        if share != amount.minor and share == int(share):
            each = Money(int(share), amount.currency)
            yield Sum(each, (*kinds, "share"), f"{source}, {each} for each passenger")


@prepared.query
def _offers_of(booking_id: int) -> QuerySet[Offer]:
    return Offer.objects.filter(booking=booking_id)


@prepared.query
def _legs_of(offer_ids: list[int]) -> QuerySet[Leg]:
    return Leg.objects.filter(offer__in=offer_ids).select_related("flight")


@prepared.query
def _handed_over_with(conversation_id: UUID) -> QuerySet[Handover, Any]:
    return Handover.objects.filter(conversation=conversation_id).values_list("sources", flat=True)


@prepared.query
def _drafted_with(conversation_id: UUID) -> QuerySet[Draft, Any]:
    latest_first = Draft.objects.filter(conversation=conversation_id).reverse()
    return latest_first.values_list("sources", "flights")


def _kinds(offer: Offer) -> tuple[str, ...]:
    if offer.kind == Offer.Kind.ITINERARY:
        return ("fee",)
    is_repayment = offer.ground == Offer.Ground.EXPENSES
    return (offer.kind, "refund") if is_repayment else (offer.kind,)
