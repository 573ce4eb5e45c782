"""The tools that offer flights or money, and the check that every sum passes first.

Only the passenger can accept an offer. Each tool's docstring is sent to the model, and is part of a
release's hash.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from agent import turns
from agent.models import Turn
from agent.prompts import brief
from agent.tools import facts, handovers
from agent.tools.base import MAX_FLIGHT_CARDS, ForAPart, ForSome, Prose, Tool, attach, cards_of
from agent.tools.facts import Facts
from agent.tools.handovers import to_staff
from approvals import budgets
from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.bookings import parties
from rebooking.core import events
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.money import Money
from rebooking.models import Booking, Offer, Passenger
from rebooking.offers import itinerary_offers, lifecycle, money_offers, quotes, search
from rebooking.offers.itinerary_offers import Part
from rebooking.offers.itinerary_rules import MAX_FLIGHTS
from review.models import Handover

# The guardian: checks each sum before it is offered (spec 5.4)


GUARDIAN_SECTION = "5.4"
_DECIMAL = re.compile(r"[0-9]{1,12}(\.[0-9]{1,6})?")


@dataclass(frozen=True)
class Verdict:
    """Whether the offer may be made and, if so, whether Finance will have to approve it."""

    amount: Money | None = None
    blocked_by: str = ""
    """Empty, or one of not_owed, needs_staff, amount, currency, ceiling and rejected_before."""
    why: str = ""
    finance_will_decide: bool = False


def check_refund(
    turn: Turn, booking: Booking, only: Collection[Passenger] = (), flight_ids: Sequence[int] = ()
) -> Verdict:
    if money_offers.shares_a_price(booking, only, flight_ids):
        return _log(turn, _refused(money_offers.NeedsStaff(money_offers.ONE_PRICE)))
    if due := entitlements.refund_due(booking, only, flight_ids):
        return check_sum(turn, booking, due.amount, Offer.Kind.REFUND)
    return _log(turn, _refused(money_offers.why_none(entitlements.of_booking(booking), "refund")))


def check_compensation(turn: Turn, booking: Booking) -> Verdict:
    rights = entitlements.of_booking(booking)
    if not rights.compensation:
        return _log(turn, _refused(money_offers.why_none(rights, "compensation")))
    return _check_debts(turn, booking, rights.compensation, Offer.Kind.COMPENSATION)


def check_care(turn: Turn, booking: Booking) -> Verdict:
    rights = entitlements.of_booking(booking)
    if not rights.care:
        return _log(turn, _refused(money_offers.why_none(rights, "meal or hotel")))
    return _check_debts(turn, booking, rights.care, Offer.Kind.VOUCHER)


def check_sum(turn: Turn, booking: Booking, amount: Money, kind: Offer.Kind) -> Verdict:
    """Check a sum that code has worked out."""
    return _log(turn, _against_limits(turn, booking, amount, kind))


def check_goodwill(turn: Turn, booking: Booking, text: str, currency: str) -> Verdict:
    """Check a sum that the model proposes."""
    return _log(turn, _judge_goodwill(turn, booking, text, currency))


def _check_debts(
    turn: Turn, booking: Booking, debts: list[entitlements.Debt], kind: Offer.Kind
) -> Verdict:
    is_care = kind == Offer.Kind.VOUCHER
    verdicts = [
        _log(turn, _against_limits(turn, booking, debt.amount, kind, is_care=is_care))
        for debt in debts
    ]
    return max(verdicts, key=lambda verdict: verdict.finance_will_decide)


def _refused(refusal: Refusal) -> Verdict:
    return Verdict(None, refusal.code, str(refusal))


def _judge_goodwill(turn: Turn, booking: Booking, text: str, currency: str) -> Verdict:
    if currency != booking.currency:
        return Verdict(None, "currency", f"This booking was paid in {booking.currency}.")
    amount = _exactly(text, currency)
    if amount is None or not amount.minor:
        return Verdict(None, "amount", "The amount must be a sum above nothing, such as 25.00.")
    try:
        money_offers.check_ceiling(booking, amount)
    except money_offers.AboveCeiling as refusal:
        return Verdict(amount, "ceiling", str(refusal))
    return _against_limits(turn, booking, amount, Offer.Kind.COMPENSATION)


def _exactly(text: str, currency: str) -> Money | None:
    """Parse a plain decimal, or return None.

    Staff may type "$25" or "1,200", but a model may not.
    """
    try:
        return Money.from_decimal(Decimal(text), currency) if _DECIMAL.fullmatch(text) else None
    except Invalid:
        return None


def _against_limits(
    turn: Turn, booking: Booking, amount: Money, kind: Offer.Kind, *, is_care: bool = False
) -> Verdict:
    if RefundRequest.objects.filter(
        booking=booking.pk, state=RefundRequest.State.REJECTED
    ).exists():
        why = "Finance has rejected a request on this booking, so money is for staff now."
        return Verdict(amount, "rejected_before", why)
    reasons = budgets.forecast_reasons(booking, amount, kind, release=turn.release, is_care=is_care)
    return Verdict(amount, finance_will_decide=bool(reasons))


def _log(turn: Turn, verdict: Verdict) -> Verdict:
    events.record(
        "guardian.blocked" if verdict.blocked_by else "guardian.allowed",
        turn,
        actor=turns.actor_for(turn),
        spec=GUARDIAN_SECTION,
        blocked_by=verdict.blocked_by,
        amount=verdict.amount and str(verdict.amount),
        finance_will_decide=verdict.finance_will_decide,
    )
    return verdict


# The tools


FlightId = Annotated[int, Field(gt=0, lt=2**53)]
Connection = Annotated[list[FlightId], Field(min_length=2, max_length=MAX_FLIGHTS)]


class OfferFlights(ForSome):
    """Offer trips that search_flights found, as cards. Only the passenger can accept."""

    name = "offer_flights"
    spec = "5.3"
    writes = "Holds seats, and makes offers that nobody sees until the reply is sent."
    returns = {"offers": facts.OFFER}

    flight_ids: list[FlightId | Connection] = Field(
        min_length=1,
        max_length=MAX_FLIGHT_CARDS,
        description="From search_flights, best first. A connection is a list: [7, [12, 15]].",
    )
    hold: bool = Field(True, description="False if they only asked what there is: holds no seats.")
    other_passengers: list[int] = Field(
        [], max_length=99, description="To divide the party: who takes other_flight_ids."
    )
    other_flight_ids: list[FlightId] = Field(
        [],
        max_length=MAX_FLIGHTS,
        description="Their trip. `passengers` take the one in flight_ids.",
    )

    def run(self, turn: Turn, booking: Booking) -> Facts:
        choices = self._choices(booking)
        if cards_of(turn) and self._is_repeated(turn, choices):
            raise Refusal("This reply already has a card for one of those flights.")
        try:
            made = itinerary_offers.offer_choices(
                booking, choices, hold=self.hold, actor=turns.actor_for(turn)
            )
        except search.UnaccompaniedMinor as refusal:
            return _for_staff_to_agree(turn, Handover.Reason.SPECIAL_CARE, str(refusal))
        except quotes.NotFree as refusal:
            return _with_the_quote(turn, refusal.quote)
        except Invalid as refusal:
            raise Invalid(f"{refusal} Call search_flights, and offer what it finds.") from None
        return attach(turn, made)

    def _choices(self, booking: Booking) -> list[list[Part]]:
        trips = [trip if isinstance(trip, list) else [trip] for trip in self.flight_ids]
        parts = [Part(self.chosen(booking), trip) for trip in trips]
        if not (self.other_passengers or self.other_flight_ids):
            return [[part] for part in parts]
        if len(trips) > 1 or not all(
            [self.passengers, self.other_passengers, self.other_flight_ids]
        ):
            raise Invalid("To divide the party, give one trip and the passengers for each part.")
        others = parties.at_positions(booking, self.other_passengers)
        return [[*parts, Part(others, self.other_flight_ids)]]

    def _is_repeated(self, turn: Turn, choices: list[list[Part]]) -> bool:
        """Whether the reply has a card like it. A division may share a flight with another card."""
        named = [pk for choice in choices for part in choice for pk in part.flight_ids]
        whose = [passenger for part in choices[0] for passenger in part.passengers]
        return any(
            card.divides == (len(choices[0]) > 1) and (not whose or any(map(card.is_for, whose)))
            for card in turn.offers.filter(legs__flight__in=named)
        )


class ShowOffersAgain(Tool):
    """Repeat the cards that await an answer. Use it when they say yes: words accept nothing."""

    name = "show_offers_again"
    spec = "5.3"
    writes = "Puts cards that the passenger has already seen with the reply."
    returns = {"offers": facts.OFFER}

    only: int | None = Field(
        None, ge=1, description="The one that they picked: its place in the record, from 1."
    )

    def run(self, turn: Turn, booking: Booking) -> Facts:
        waiting = facts.awaiting_an_answer(booking)
        if self.only:
            waiting = waiting[self.only - 1 : self.only]
        standing = [offer for offer, why in lifecycle.obstacles(waiting).items() if not why]
        if not standing:
            raise Refusal("No such offer awaits an answer.")
        trips = [offer for offer in standing if offer.kind == Offer.Kind.ITINERARY]
        money = [offer for offer in standing if offer not in trips]
        return attach(turn, [*trips[-MAX_FLIGHT_CARDS:], *money])


class ShowButtons(Tool):
    """Put the page's own buttons under your reply, such as Find flights and Take a refund.

    Use it when you have to ask what they want.
    """

    name = "show_buttons"
    spec = "5.3"
    returns = facts.fields("shown")

    def run(self, turn: Turn, booking: Booking) -> Facts:
        return {"shown": True}  # The draft takes it from the turn's steps.


class MoneyTool(Tool):
    spec = GUARDIAN_SECTION
    writes = "Makes an offer that nobody sees until the reply is sent. It pays nothing."
    returns = {"offers": facts.OFFER, **facts.fields("finance_will_decide")}

    summary: Prose = Field("", description="For Finance: what they asked for, and why.")
    uncertain: Prose = Field("", description="For Finance: what you could not confirm.")

    def note(self, turn: Turn) -> str:
        """Write the note that Finance reads with the request."""
        lines = {
            "Summary": brief.strip_markers(self.summary) or handovers.default_summary(turn),
            "Uncertain": brief.strip_markers(self.uncertain) or "Nothing stated.",
            "Sources": "; ".join(dict.fromkeys(source["title"] for source in turn.sources))
            or "The records.",
        }
        return "\n".join(f"{name}: {line}" for name, line in lines.items())

    def blocked(self, turn: Turn, verdict: Verdict) -> Facts:
        """Return the result for a sum that the guardian blocked.

        Raising would roll back the transaction, and with it the guardian's event.
        """
        if verdict.blocked_by == money_offers.NeedsStaff.code:
            return to_staff(turn, Handover.Reason.RIGHTS, verdict.why, uncertain="What is owed.")
        return {"error": verdict.why, "spec": brief.cite(self.spec)}

    def offered(self, turn: Turn, made: list[Offer], verdict: Verdict) -> Facts:
        return {**attach(turn, made), "finance_will_decide": verdict.finance_will_decide}


class OfferRefund(MoneyTool, ForAPart):
    """Offer the refund that is owed, if they ask for their money back. The desk works it out."""

    name = "offer_refund"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        only, journey = self.part(booking)
        part = facts.refunded_by(only, journey)
        if _gives_up(turn, *part):
            raise Refusal("This reply already carries the refund.")
        verdict = check_refund(turn, booking, *part)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        actor = turns.actor_for(turn)
        offer = money_offers.offer_refund(
            booking, passengers=only, journey=journey, note=self.note(turn), actor=actor
        )
        return self.offered(turn, [offer], verdict)


class OfferCancellation(MoneyTool, ForAPart):
    """Offer to give up the trip by choice, on the terms in `cancelling`.

    If that would cost them money, the conversation goes to staff with the quote.
    """

    name = "offer_cancellation"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        only, journey = self.part(booking)
        part = facts.refunded_by(only, journey)
        if _gives_up(turn, *part):
            raise Refusal("This reply already offers money in place of these flights.")
        quote = quotes.for_cancelling(booking, *part)
        if not quote.is_free or quote.back is None:
            return _with_the_quote(turn, quote)
        verdict = check_sum(turn, booking, quote.back, quote.kind)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        actor = turns.actor_for(turn)
        offer = money_offers.offer_cancellation(
            booking, passengers=only, journey=journey, note=self.note(turn), actor=actor
        )
        return self.offered(turn, [offer], verdict)


class OfferCompensation(MoneyTool):
    """Put a card with your reply for the compensation that the law gives. The desk works it out."""

    name = "offer_compensation"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if _carries(turn, Offer.Kind.COMPENSATION):
            raise Refusal("This reply already carries a payment.")
        verdict = check_compensation(turn, booking)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        actor = turns.actor_for(turn)
        made = money_offers.offer_compensation(booking, note=self.note(turn), actor=actor)
        return self.offered(turn, made, verdict)


class OfferCare(MoneyTool):
    """Put cards with your reply for the meal and hotel vouchers that are owed while they wait."""

    name = "offer_care"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        # New cards replace any that it only repeats.
        if turn.offers.filter(kind=Offer.Kind.VOUCHER, shown_at=None).exists():
            raise Refusal("This reply already carries a voucher.")
        verdict = check_care(turn, booking)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        made = money_offers.offer_care(booking, note=self.note(turn), actor=turns.actor_for(turn))
        return self.offered(turn, made, verdict)


class OfferGoodwill(MoneyTool):
    """Propose a goodwill payment. Above the airline's ceiling, the conversation goes to staff."""

    name = "offer_goodwill"

    amount: str = Field(max_length=20, description="A decimal, such as 25.00.")
    currency: str = Field(pattern=r"^[A-Z]{3}$", description="The booking's own, such as USD.")

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if _carries(turn, Offer.Kind.COMPENSATION):
            raise Refusal("This reply already carries a payment.")
        verdict = check_goodwill(turn, booking, self.amount, self.currency)
        if verdict.blocked_by == "ceiling":
            summary = brief.strip_markers(self.summary)
            cause = f"Asked: {verdict.amount}. {verdict.why} {summary}".strip()
            doubt = (
                brief.strip_markers(self.uncertain) or "Whether the airline would pay that much."
            )
            return to_staff(turn, Handover.Reason.ABOVE_CEILING, cause, uncertain=doubt)
        if verdict.blocked_by or verdict.amount is None:
            return self.blocked(turn, verdict)
        actor = turns.actor_for(turn)
        offer = money_offers.offer_goodwill(
            booking, verdict.amount, note=self.note(turn), actor=actor
        )
        return self.offered(turn, [offer], verdict)


def _carries(turn: Turn, kind: Offer.Kind) -> bool:
    return kind in cards_of(turn).values()


def _gives_up(turn: Turn, only: Collection[Passenger], flight_ids: Sequence[int]) -> bool:
    """Whether the reply offers money for any of these flights, to any of these passengers."""
    cards = turn.offers.filter(amount_minor__gt=0, segments__isnull=False)
    cards = cards.filter(segments__flight__in=flight_ids) if flight_ids else cards
    return any(not only or any(map(card.is_for, only)) for card in cards)


def _with_the_quote(turn: Turn, quote: quotes.Quote) -> Facts:
    """Hand over with the fare's terms, or refuse the call if the fare has no rule."""
    if not quote.has_a_rule:
        raise quotes.NotFree(quote)
    return _for_staff_to_agree(turn, Handover.Reason.CHANGE_COSTS, quote.sentence)


def _for_staff_to_agree(turn: Turn, reason: Handover.Reason, cause: str) -> Facts:
    return to_staff(turn, reason, cause, uncertain="What they will agree to.")
