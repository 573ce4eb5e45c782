"""Answering the press of a self-service button, on the passenger's page or in the API.

Code answers each button at once, with no assistant and no reviewer. The answer is a notice, with
offer cards or a handover to staff. No button changes a booking or pays anything: that happens only
when the passenger accepts an offer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from rebooking.bookings import parties
from rebooking.core import events
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Throttled
from rebooking.core.models import Event
from rebooking.core.phrases import joined, phrase
from rebooking.models import Offer
from rebooking.offers import (
    showing,
)
from rebooking.offers.quotes import Quote
from review import drafts
from review.conversations import handover, notices
from review.models import Conversation, Draft, Handover, Message
from review.portal.choices import quote_in_words

MAX_ANSWERS = {timedelta(minutes=10): 10, timedelta(days=1): 50}
"""The rate limits on answers. Each button has its own, so that searches never block a refund."""

_PASSED_ON = phrase("We have passed this to our staff, who will answer here.")
_UNCHANGED = phrase("Your booking stays as it is for now.")


@dataclass(frozen=True)
class Answer:
    """The notice that answers a button. `is_repeat` means that nothing has changed since it."""

    message: Message
    is_repeat: bool = False


@dataclass(frozen=True)
class ButtonPress:
    """One press of a button, with the ways to answer it. The caller holds the booking's lock."""

    conversation: Conversation
    button: str
    actor: Actor

    def answer(self, text: str, cards: Sequence[Offer] = ()) -> Answer:
        """Post a notice and show its offers, unless the last message already says exactly this."""
        were_live = all(card.present_state == Offer.State.SHOWN for card in cards)
        shown = self._show(cards) if cards else []
        last = self.conversation.messages.last()
        is_said = last and (last.role, last.text) == (Message.Role.NOTICE, text)
        if last and is_said and set(last.offers.all()) == set(shown):
            return Answer(last, is_repeat=were_live)
        self._count()
        notice = notices.post(self.conversation.booking, text)
        notice.offers.add(*shown)
        return Answer(notice)

    def pass_to_staff(self, reason: Handover.Reason, *, tell: str, note: str) -> Answer:
        """Hand the conversation to staff. `tell` is for the passenger, and `note` for staff."""
        conversation = self.conversation
        is_waiting = conversation.is_with_staff and conversation.waiting_since
        asked = conversation.handovers.filter(reason=reason, note=note)
        if not (is_waiting and asked.filter(at__gte=conversation.waiting_since).exists()):
            handover.hand_over(conversation, reason, notes=handover.Notes(note), actor=self.actor)
        return self.answer(joined([tell, _PASSED_ON]))

    def _show(self, cards: Sequence[Offer]) -> list[Offer]:
        """Show offers. If they displace those of an unsent reply, have the assistant redraft it.

        The passenger keeps their place in the queue.
        """
        booking = self.conversation.booking
        on_their_way = booking.offers.filter(
            Q(shown_at=None) | Q(drafts__state__in=Draft.LIVE), state__in=Offer.OPEN
        )
        theirs = list(on_their_way.values_list("pk", flat=True))
        shown = showing.show(booking, cards, actor=self.actor)
        displaced = booking.offers.filter(pk__in=theirs, state=Offer.State.WITHDRAWN)
        if self.conversation.state in Conversation.WITH_THE_ASSISTANT and displaced.exists():
            drafts.ask_assistant(self.conversation, actor=DESK)
        return shown

    def _count(self) -> None:
        """Log this answer, or raise `Throttled` if the button has been answered too often."""
        kind, now = f"passenger.asked_for_{self.button}", timezone.now()
        earlier = Event.objects.filter(booking_id=self.conversation.booking_id, kind=kind)
        if spent := [
            per
            for per, most in MAX_ANSWERS.items()
            if earlier.filter(at__gt=now - per).count() >= most
        ]:
            raise Throttled(
                phrase(
                    "You have asked for this many times. Our last answer still stands. "
                    "Try again later, or write to us."
                ),
                wait=max(spent),
            )
        events.record(kind, self.conversation, actor=self.actor)


def pass_quote_to_staff(press: ButtonPress, quote: Quote, *, asked: str) -> Answer:
    return press.pass_to_staff(
        Handover.Reason.CHANGE_COSTS,
        tell=joined([quote_in_words(quote), _UNCHANGED]),
        note=f"They asked {asked}. {quote.sentence}",
    )


def pass_division_to_staff(
    press: ButtonPress, refusal: parties.CannotDivide, *, asked: str
) -> Answer:
    """Pass the request to staff if only they may divide a party. Raise any other refusal again."""
    if str(refusal) != parties.NOT_DIVIDED_HERE:
        raise refusal
    return press.pass_to_staff(
        Handover.Reason.OUT_OF_SCOPE,
        tell=joined([str(refusal), _UNCHANGED]),
        note=f"They asked {asked}. Dividing parties is turned off on this desk.",
    )
