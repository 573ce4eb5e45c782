"""Beginning and ending turns, and keeping a turn that is no longer wanted from having effects."""

# MERGED: The three writes that every round makes.

# MERGED: A few turns at a time work, while any number wait for their model. Only a turn at work
# MERGED: has a database connection. Turns that arrive faster than they can be done wait here
# MERGED: before they take a lease, so overload is a queue and not a hundred slow turns.

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from agent.models import Rollout, Step, Turn
from rebooking.core import events, jobs, policy, policy_kinds
from rebooking.core.actors import ASSISTANT, DESK, Actor
from rebooking.core.models import PolicyValue
from rebooking.core.policy import KILL_SWITCH
from review import drafts
from review.conversations import handover
from review.conversations.handover import Notes
from review.models import Conversation, Handover, Message, Mode

MAX_MESSAGES = 20


TASK = "agent.take_turn"
_MAX_REQUEUED = 25
_ROLLED_BACK = Rollout.State.ROLLED_BACK
_USAGE = ("input_tokens", "cache_read_tokens", "output_tokens", "microdollars")


_IS_WANTED = Exists(
    Message.objects.filter(
        pk=OuterRef("message"), conversation__state=Conversation.State.ASSISTANT_WORKING
    )
)
_IS_KILLED = Exists(PolicyValue.objects.filter(name=KILL_SWITCH.name, value=1))


MAX_WORKING = 4

_slots = threading.BoundedSemaphore(MAX_WORKING)
_admission = threading.Lock()
"""One newcomer waits for a place at a time, so a turn whose lease is running gets back soon."""
_this_thread = threading.local()


def messages_up_to(last: Message) -> list[Message]:
    """What was really said, edits included. Drafts that were never sent are not part of it."""
    said = Message.objects.filter(conversation=last.conversation_id, number__lte=last.number)
    latest = said.exclude(role=Message.Role.NOTICE).order_by("-number")[:MAX_MESSAGES]
    return list(takewhile(lambda each: each.text, latest))[::-1]  # Nothing from before an erasure.


def unanswered(said: list[Message]) -> list[str]:
    """What the passenger has written since they last had a reply, oldest first."""
    latest_first = takewhile(lambda each: each.role == Message.Role.PASSENGER, reversed(said))
    return [each.text for each in latest_first][::-1]


class TurnOver(Exception):
    """This worker has nothing more to do for the turn."""


def begin(*, conversation: Conversation, message: Message, **_: Any) -> None:
    """A burst of messages gets a single reply, from the last one's turn."""
    for unfinished in Turn.objects.filter(message__conversation=conversation.pk, outcome=""):
        # Its lease is left to run, since its worker may still be waiting for the model.
        Turn.objects.filter(pk=unfinished.pk).update(outcome=Turn.Outcome.OVERTAKEN, wake_at=None)
        if unfinished.leases:
            _log_end(unfinished)
    jobs.enqueue(TASK, Turn.objects.create(message=message).pk)


def must_wait(turn_id: int) -> bool:
    """One turn at a time: an overtaken one first has to hear back from the model."""
    same_conversation = Turn.objects.filter(message__conversation__messages__turns=turn_id)
    return same_conversation.filter(pk__lt=turn_id, leased_until__gt=timezone.now()).exists()


def start_successor(turn: Turn) -> None:
    """Let the turn that overtook this one start."""
    if Turn.objects.filter(pk=turn.pk, leases=turn.leases, wake_at=None).update(leased_until=None):
        later = Turn.objects.filter(message__conversation=turn.message.conversation_id, outcome="")
        for turn_id in later.values_list("pk", flat=True):
            jobs.enqueue(TASK, turn_id)


def renew_lease(turn: Turn, length: timedelta) -> None:
    """Renew the lease in one query, for a step that has no effect outside the turn."""
    if not _extend_lease(turn, timezone.now() + length):
        with still_wanted(turn):
            pass


@contextmanager
def still_wanted(turn: Turn) -> Iterator[None]:
    """A transaction for one step, entered only while the turn is this worker's and is needed."""
    conversation = turn.message.conversation
    with transaction.atomic(), policy_kinds.read_once():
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
    notes = replace(notes, sources=turn.sources)
    handover.hand_over(turn.message.conversation, reason, notes=notes, actor=actor_for(turn))
    turn.mode = Mode.ADVISOR
    end(turn, Turn.Outcome.HANDED_OVER)


def end(turn: Turn, outcome: Turn.Outcome) -> None:
    turn.outcome = outcome
    known = {name: getattr(turn, name) for name in ("mode", "marked_mode", "release", "rollout_id")}
    if jobs.still_leased(turn).update(outcome=outcome, wake_at=None, leased_until=None, **known):
        _log_end(turn)


def actor_for(turn: Turn) -> Actor:
    """Lower layers know the assistant only by the hash of its release."""
    return replace(ASSISTANT, name=turn.release)


def requeue_overdue() -> None:
    """Few at a time: in a long queue most were not forgotten, and each ring makes it longer."""
    jobs.requeue_overdue(Turn, TASK, most=_MAX_REQUEUED)


def _log_end(turn: Turn) -> None:
    """With what it used, since the signals are drawn from the log."""
    rounds = turn.steps.filter(kind=Step.Kind.ROUND).values_list("details", flat=True)
    used = {name: sum(each.get(name) or 0 for each in rounds) for name in _USAGE}
    events.record("turn.ended", turn, actor=actor_for(turn), **used)


def _is_rolled_back(turn: Turn) -> bool | None:
    """Return None once the turn has ended, or has passed to another worker."""
    rolled_back = Rollout.objects.filter(pk=turn.rollout_id or 0, state=_ROLLED_BACK)
    return next(iter(jobs.still_leased(turn).values_list(Exists(rolled_back), flat=True)), None)


def _extend_lease(turn: Turn, until: datetime) -> bool:
    """Only while the turn is this worker's, its reply is wanted, and the kill switch is off."""
    # A join would move the lease's own conditions into a subquery, which PostgreSQL does not
    # check again after waiting for whoever is overtaking the turn.
    wanted = jobs.still_leased(turn).filter(_IS_WANTED, ~_IS_KILLED)
    return bool(wanted.update(leased_until=until, wake_at=until))


@contextmanager
def work_slot() -> Iterator[None]:
    with _admission:
        _slots.acquire()
    _this_thread.has_a_place = True
    try:
        yield
    finally:
        _this_thread.has_a_place = False
        _release_connection()
        _slots.release()


@contextmanager
def waiting_for_the_model() -> Iterator[None]:
    if not getattr(_this_thread, "has_a_place", False):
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
