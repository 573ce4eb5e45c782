"""What a passenger does. Each plan is a generator, which yields to wait for an answer.

A writer sends their messages in turn, and then accepts a card for the ending that they want, if a
reply had one. If not, they write again in plain words, and then press "Ask for a person". Someone
who really needs staff does not insist, so that the desk's failure to notice is reported. Everyone
takes the vouchers that they are owed, and comes back for any compensation.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cached_property, partial

from django.db.models import QuerySet
from django.utils import timezone

from benchmarks._shift.scripts import FLIGHT, REFUND, Script
from rebooking import door, entitlements
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal
from rebooking.models import Acceptance, Booking, Offer
from rebooking.offers import tokens
from review.conversations import handover, messaging
from review.models import Conversation, Handover, Message
from review.portal import flight_buttons, self_service

_KINDS = {FLIGHT: Offer.Kind.ITINERARY, REFUND: Offer.Kind.REFUND}
_IN_PLAIN_WORDS = {FLIGHT: "I still need another flight.", REFUND: "I want a refund, please."}
_FIND_FLIGHTS = partial(
    flight_buttons.find_flights, when=flight_buttons.DepartureTime(), journey_id=None
)
_ASK_FOR_A_PERSON = partial(handover.hand_over, reason=Handover.Reason.ASKED_FOR_A_PERSON)


class Passenger:
    """One booking's passenger, with a record of how they fared."""

    def __init__(self, booking: Booking, script: Script) -> None:
        self.booking, self.script = booking, script
        self.reached_staff = False
        self.had_full_attention = False
        """Whether staff have dealt with their whole case, so that they have no more to write."""
        self.has_no_seat = False
        self.unserved = ""
        self.retries: list[str] = []
        self.refusals: list[str] = []
        self.waits: list[timedelta] = []

    @cached_property
    def conversation(self) -> Conversation:
        return messaging.open_conversation(self.booking, actor=PASSENGER)[0]

    def is_waiting(self) -> bool:
        return (
            Conversation.objects.filter(booking=self.booking).exclude(waiting_since=None).exists()
        )

    def visit(self) -> Iterator[None]:
        """Get the ending that they want, and their vouchers."""
        for text in self.script.messages:
            if not self.had_full_attention:
                yield from self._write(text)
        if self.script.ending in _KINDS:
            yield from self._insist() if self.script.messages else self._use_buttons()
        if self._rights().care:
            yield from self._take_all(self_service.ask_for_care, Offer.Kind.VOUCHER)

    def claim(self) -> Iterator[None]:
        """Claim any compensation, or ask about it if the page says that staff must decide."""
        rights = self._rights()
        if rights.compensation:
            yield from self._take_all(self_service.ask_for_compensation, Offer.Kind.COMPENSATION)
        elif rights.questions:
            yield from self._press(self_service.ask_what_is_owed)

    def _insist(self) -> Iterator[None]:
        if self._take_from_a_reply():
            return
        if not self.had_full_attention and not self.has_no_seat:
            self.retries.append("wrote again")
            yield from self._write(_IN_PLAIN_WORDS[self.script.ending])
            if self._take_from_a_reply():
                return
        yield from self._turn_to_staff()

    def _use_buttons(self) -> Iterator[None]:
        if self.script.takes_the_launch and self._take(self._wanted()):
            return
        is_refund = self.script.ending == REFUND
        yield from self._press(self_service.ask_for_refund if is_refund else _FIND_FLIGHTS)
        if not self._take(self._wanted()):
            yield from self._turn_to_staff()

    def _turn_to_staff(self) -> Iterator[None]:
        if not self.had_full_attention and not self.has_no_seat:
            self.retries.append("asked for a person")
            yield from self._press(_ASK_FOR_A_PERSON)
            if self._take(self._wanted()):
                return
        self.unserved = "found no seat" if self.has_no_seat else f"got no {self.script.ending}"

    def _write(self, text: str) -> Iterator[None]:
        return self._press(partial(messaging.receive, text=text))

    def _press(self, button: Callable[..., object]) -> Iterator[None]:
        """Press a button, and wait if it takes a person to answer it."""
        asked_at = timezone.now()
        try:
            button(self.conversation, actor=PASSENGER)
        except Refusal as refusal:
            self.refusals.append(refusal.code)
        if self.is_waiting():
            yield
            if reply := self._replies().filter(at__gt=asked_at).first():
                self.waits.append(reply.at - asked_at)

    def _take_all(self, button: Callable[..., object], kind: Offer.Kind) -> Iterator[None]:
        if not self._cards(kind).exists():
            yield from self._press(button)
        for offer in self._cards(kind).exclude(ground=Offer.Ground.GOODWILL):
            self._accept(offer)

    def _take_from_a_reply(self) -> bool:
        """Accept from a reply, since a writer has passed over the launch's offer.

        Staff can point them to any card.
        """
        if self.reached_staff:
            return self._take(self._wanted())
        return self._take(self._wanted().filter(pk__in=self._replies().values("offers")))

    def _take(self, cards: QuerySet[Offer]) -> bool:
        return any(self._accept(offer) for offer in cards.order_by("-shown_at", "pk"))

    def _accept(self, offer: Offer) -> bool:
        try:
            token = tokens.token_for(offer) or ""
            door.redeem(token, channel=Acceptance.Channel.WEB, actor=PASSENGER)
        except Refusal as refusal:
            self.refusals.append(refusal.code)
            return False
        return True

    def _wanted(self) -> QuerySet[Offer]:
        return self._cards(_KINDS[self.script.ending])

    def _cards(self, kind: Offer.Kind) -> QuerySet[Offer]:
        shown = Offer.objects.filter(booking=self.booking.pk, kind=kind, state=Offer.State.SHOWN)
        return shown.filter(expires_at__gt=timezone.now())

    def _replies(self) -> QuerySet[Message]:
        roles = (Message.Role.ASSISTANT, Message.Role.STAFF)
        return Message.objects.filter(conversation=self.conversation, role__in=roles)

    def _rights(self) -> entitlements.Rights:
        return entitlements.of_booking(Booking.objects.get(pk=self.booking.pk))
