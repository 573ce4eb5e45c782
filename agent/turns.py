"""Beginning and ending turns, and keeping a turn that is no longer wanted from having effects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from agent.models import Turn
from rebooking.core import work
from rebooking.core.actors import ASSISTANT
from rebooking.core.policy import kill_switch
from review import handover
from review.models import Conversation, Handover, Message

TASK = "agent.take_turn"


class TurnOver(Exception):
    """This worker has nothing more to do for the turn."""


def begin(*, conversation: Conversation, message: Message, **_: Any) -> None:
    """One turn at a time: a burst of messages gets a single reply, from the last one's turn."""
    unfinished = Turn.objects.filter(message__conversation=conversation, outcome="")
    unfinished.update(outcome=Turn.Outcome.OVERTAKEN, wake_at=None)
    work.ring(TASK, Turn.objects.create(message=message).pk)


@contextmanager
def still_wanted(turn: Turn) -> Iterator[None]:
    """A transaction for one step, entered only while the turn is this worker's and is needed."""
    conversation = turn.message.conversation
    with transaction.atomic():
        conversation.lock()
        if conversation.state != Conversation.State.ASSISTANT_WORKING:
            end(turn, Turn.Outcome.OVERTAKEN)
        elif work.still_leased(turn).exists():
            if not kill_switch.is_thrown():
                yield
                return
            hand_over(turn, Handover.Reason.KILL_SWITCH)
    raise TurnOver


def hand_over(turn: Turn, reason: Handover.Reason, note: str = "") -> None:
    handover.hand_over(turn.message.conversation, reason, note=note, actor=ASSISTANT)
    end(turn, Turn.Outcome.HANDED_OVER)


def end(turn: Turn, outcome: Turn.Outcome) -> None:
    turn.outcome = outcome
    work.still_leased(turn).update(outcome=outcome, wake_at=None)


def ring_forgotten() -> None:
    work.ring_forgotten(Turn, TASK)
