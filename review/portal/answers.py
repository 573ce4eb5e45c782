"""Answering a button: with a notice that code wrote, and with cards or a place in the inbox.

Callers hold the booking's lock. An answer that would say nothing new adds nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from rebooking.core import events
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Throttled
from rebooking.core.models import Event
from rebooking.models import Offer
from rebooking.offers import showing
from review import drafts
from review.conversations import handover, notices
from review.models import Conversation, Draft, Handover, Message

MOST_ANSWERS = {timedelta(minutes=10): 10, timedelta(days=1): 50}
"""To each button, so that hunting for flights never stands in the way of a refund."""


@dataclass(frozen=True)
class Answer:
    message: Message
    is_repeat: bool = False


@dataclass(frozen=True)
class Press:
    conversation: Conversation
    button: str
    actor: Actor

    def answer(self, text: str, cards: Sequence[Offer] = ()) -> Answer:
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
        """`tell` is for the passenger, and `note` for staff."""
        conversation = self.conversation
        is_waiting = conversation.is_with_staff and conversation.waiting_since
        asked = conversation.handovers.filter(reason=reason, note=note)
        if not (is_waiting and asked.filter(at__gte=conversation.waiting_since).exists()):
            handover.hand_over(conversation, reason, notes=handover.Notes(note), actor=self.actor)
        return self.answer(f"{tell} We have passed this to our staff, who will answer here.")

    def _show(self, cards: Sequence[Offer]) -> list[Offer]:
        """If these displace the cards of a reply on its way, it is written again, in its place."""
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
        kind, now = f"passenger.asked_for_{self.button}", timezone.now()
        earlier = Event.objects.filter(booking_id=self.conversation.booking_id, kind=kind)
        if spent := [
            per
            for per, most in MOST_ANSWERS.items()
            if earlier.filter(at__gt=now - per).count() >= most
        ]:
            raise Throttled(
                "You have asked for this many times. Our last answer still stands. "
                "Try again later, or write to us.",
                wait=max(spent),
            )
        events.record(kind, self.conversation, actor=self.actor)
