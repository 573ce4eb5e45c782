"""Begins, leases and ends turns, and stops one that is no longer wanted from having any effect.

A turn is the assistant's work on a passenger's unanswered messages. `agent.runtime` runs it. These
state changes sit below the runtime because tools end turns too.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from agent.models import BUILTIN, Rollout, Step, Turn
from rebooking.core import events, jobs, policy
from rebooking.core.actors import ASSISTANT, DESK, Actor
from rebooking.core.models import PolicyValue
from rebooking.core.policy import KILL_SWITCH
from rebooking.core.queries import one_or_none
from review import drafts
from review.conversations import handover
from review.conversations.handover import Notes
from review.models import Conversation, Handover, Message, Mode

TASK = "agent.take_turn"

MAX_MESSAGES = 20
_MAX_REQUEUED = 25
_ROLLED_BACK = Rollout.objects.filter(state=Rollout.State.ROLLED_BACK)
_KNOWN_BY_THE_END = ("model", "release", "rollout_id", "mode", "marked_mode", "memory")
_USAGE = ("input_tokens", "cache_read_tokens", "output_tokens", "microdollars")

_IS_WANTED = Exists(
    Message.objects.filter(
        pk=OuterRef("message"), conversation__state=Conversation.State.ASSISTANT_WORKING
    )
)
_IS_KILLED = Exists(PolicyValue.objects.filter(name=KILL_SWITCH.name, value=1))
_UNFINISHED = Turn.objects.filter(outcome="").only("leases", "message", "model", "release")
_SPOKEN = Message.objects.filter(Message.SPOKEN).order_by("-number")


class TurnOver(Exception):
    """This worker has nothing more to do for the turn."""


def begin(*, conversation: Conversation, message: Message, **_: Any) -> None:
    """Create and enqueue a turn for this message, overtaking any unfinished one.

    So a burst of messages gets a single reply, from the last one's turn.
    """
    for unfinished in _UNFINISHED.filter(message__conversation=conversation.pk):
        # Its lease is left to run, since its worker may still be waiting for the model.
        Turn.objects.filter(pk=unfinished.pk).update(outcome=Turn.Outcome.OVERTAKEN, wake_at=None)
        if unfinished.leases:
            _log_end(unfinished)
    jobs.enqueue(TASK, Turn.objects.create(message=message).pk)


def must_wait(turn_id: int) -> bool:
    """Whether an overtaken turn of the same conversation is still waiting for its model."""
    same_conversation = Turn.objects.filter(message__conversation__messages__turns=turn_id)
    return same_conversation.filter(pk__lt=turn_id, leased_until__gt=timezone.now()).exists()


def start_successor(turn: Turn) -> None:
    """Give up an overtaken turn's lease, and enqueue the turn that overtook it."""
    if Turn.objects.filter(pk=turn.pk, leases=turn.leases, wake_at=None).update(leased_until=None):
        later = _UNFINISHED.filter(message__conversation=turn.message.conversation_id)
        for turn_id in later.values_list("pk", flat=True):
            jobs.enqueue(TASK, turn_id)


def renew_lease(turn: Turn, length: timedelta) -> None:
    """Extend the lease in one query, or raise `TurnOver` if the turn is no longer wanted.

    This is enough before a step that has no effect outside the turn. Otherwise use `still_wanted`.
    """
    until = timezone.now() + length
    # A join would move the lease's own conditions into a subquery, which PostgreSQL does not
    # check again after waiting for whoever is overtaking the turn.
    wanted = jobs.still_leased(turn).filter(_IS_WANTED, ~_IS_KILLED)
    if not wanted.update(leased_until=until, wake_at=until):
        with still_wanted(turn):  # It works out why, and raises.
            pass


@contextmanager
def still_wanted(turn: Turn) -> Iterator[None]:
    """Open a transaction for one step, with the conversation locked.

    Raises `TurnOver` instead if the turn was overtaken or has passed to another worker, the kill
    switch is on, or its release was rolled back.
    """
    conversation = turn.message.conversation
    with transaction.atomic(), policy.read_once():
        conversation.lock()
        if conversation.state != Conversation.State.ASSISTANT_WORKING:
            end(turn, Turn.Outcome.OVERTAKEN)
        else:
            is_killed = policy.kill_switch_is_on()  # First: its lock also holds off a rollback.
            match _is_rolled_back(turn):
                case None:
                    pass
                case _ if is_killed:
                    hand_over(turn, Handover.Reason.KILL_SWITCH, Notes())
                case True:
                    drafts.ask_assistant(conversation, actor=DESK)
                case False:
                    yield
                    return
    raise TurnOver


def hand_over(turn: Turn, reason: Handover.Reason, notes: Notes) -> None:
    """Give the conversation to staff, and end the turn."""
    notes = replace(notes, sources=turn.sources)
    handover.hand_over(turn.message.conversation, reason, notes=notes, actor=actor_for(turn))
    turn.mode = Mode.ADVISOR
    end(turn, Turn.Outcome.HANDED_OVER)


def end(turn: Turn, outcome: Turn.Outcome) -> None:
    """Store the turn's outcome, unless it has passed to another worker."""
    turn.outcome = outcome
    known = {name: getattr(turn, name) for name in _KNOWN_BY_THE_END}
    if jobs.still_leased(turn).update(outcome=outcome, wake_at=None, leased_until=None, **known):
        _log_end(turn)


def actor_for(turn: Turn) -> Actor:
    """Return the assistant as an actor, named by its release's hash for the apps below this one."""
    return replace(ASSISTANT, name=turn.release)


def requeue_overdue() -> None:
    """Enqueue again the turns whose task may have been lost.

    Only a few at a time: in a long queue most are merely waiting, and each duplicate makes it
    longer.
    """
    jobs.requeue_overdue(Turn, TASK, most=_MAX_REQUEUED)


def _log_end(turn: Turn) -> None:
    """Record the end of the turn with its usage, since the dashboard reads the event log."""
    rounds: Iterable[dict[str, Any]] = ()
    if turn.model != BUILTIN:
        rounds = turn.steps.filter(kind=Step.Kind.ROUND).values_list("details", flat=True)
    used = {name: sum(details.get(name) or 0 for details in rounds) for name in _USAGE}
    events.record("turn.ended", turn, actor=actor_for(turn), **used)


def _is_rolled_back(turn: Turn) -> bool | None:
    """Return None once the turn has ended, or has passed to another worker."""
    rolled_back = _ROLLED_BACK.filter(pk=turn.rollout_id or 0)
    return one_or_none(jobs.still_leased(turn).values_list(Exists(rolled_back), flat=True))


# The messages that a turn answers


def messages_up_to(last: Message) -> list[Message]:
    """Return the latest messages up to this one, oldest first. Unsent drafts are not included."""
    latest = _SPOKEN.filter(conversation=last.conversation_id, number__lte=last.number)
    # An erased message has no text, and nothing from before it may be read.
    return list(takewhile(lambda message: message.text, latest[:MAX_MESSAGES]))[::-1]


def unanswered(messages: list[Message]) -> list[str]:
    """Return what the passenger has written since they last had a reply, oldest first."""
    latest_first = takewhile(
        lambda message: message.role == Message.Role.PASSENGER, reversed(messages)
    )
    return [message.text for message in latest_first][::-1]


# Work slots: a few turns work at once, while any number wait for their model


MAX_WORKING = 4

_slots = threading.BoundedSemaphore(MAX_WORKING)
_admission = threading.Lock()
"""Lets one new turn at a time wait for a slot, so a turn with a lease gets its slot back soon."""
_this_thread = threading.local()


@contextmanager
def work_slot() -> Iterator[None]:
    """Hold one of this process's slots, waiting for one if necessary.

    Only a turn in a slot has a database connection. Turns wait here before they take a lease, so
    overload makes a queue rather than a hundred slow turns.
    """
    with _admission:
        _slots.acquire()
    _this_thread.has_slot = True
    try:
        yield
    finally:
        _this_thread.has_slot = False
        _release_connection()
        _slots.release()


@contextmanager
def waiting_for_the_model() -> Iterator[None]:
    """Give up the slot and its connection during a request to the model."""
    if not getattr(_this_thread, "has_slot", False):
        yield
        return
    _release_connection()
    _slots.release()
    try:
        yield
    finally:
        _slots.acquire()


def _release_connection() -> None:
    if getattr(connection, "pool", None):
        connection.close()
