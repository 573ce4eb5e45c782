"""Beginning and ending turns, and keeping a turn that is no longer wanted from having effects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists
from django.utils import timezone

from agent import round_writes
from agent.models import Rollout, Step, Turn
from rebooking.core import events, jobs, kill_switch, policy
from rebooking.core.actors import ASSISTANT, DESK, Actor
from review import drafts
from review.conversations import handover
from review.conversations.handover import Notes
from review.models import Conversation, Handover, Message, Mode

TASK = "agent.take_turn"
_RUNG_A_SWEEP = 25
_ROLLED_BACK = Rollout.State.ROLLED_BACK
_USAGE = ("input_tokens", "cache_read_tokens", "output_tokens", "microdollars")


class TurnOver(Exception):
    """This worker has nothing more to do for the turn."""


def begin(*, conversation: Conversation, message: Message, **_: Any) -> None:
    """A burst of messages gets a single reply, from the last one's turn."""
    for unfinished in Turn.objects.filter(message__conversation=conversation.pk, outcome=""):
        # Its lease is left to run, since its worker may still be waiting for the model.
        Turn.objects.filter(pk=unfinished.pk).update(outcome=Turn.Outcome.OVERTAKEN, wake_at=None)
        if unfinished.leases:
            _log_end(unfinished)
    jobs.ring(TASK, Turn.objects.create(message=message).pk)


def must_wait(turn_id: int) -> bool:
    """One turn at a time: an overtaken one first has to hear back from the model."""
    same_conversation = Turn.objects.filter(message__conversation__messages__turns=turn_id)
    return same_conversation.filter(pk__lt=turn_id, leased_until__gt=timezone.now()).exists()


def make_way(turn: Turn) -> None:
    """Let the turn that overtook this one start."""
    if Turn.objects.filter(pk=turn.pk, leases=turn.leases, wake_at=None).update(leased_until=None):
        later = Turn.objects.filter(message__conversation=turn.message.conversation_id, outcome="")
        for turn_id in later.values_list("pk", flat=True):
            jobs.ring(TASK, turn_id)


def keep(turn: Turn, length: timedelta) -> None:
    """Renew the lease in one query, for a step that has no effect outside the turn."""
    if not round_writes.renew_lease(turn, timezone.now() + length):
        with still_wanted(turn):
            pass


@contextmanager
def still_wanted(turn: Turn) -> Iterator[None]:
    """A transaction for one step, entered only while the turn is this worker's and is needed."""
    conversation = turn.message.conversation
    with transaction.atomic(), policy.read_once():
        conversation.lock()
        if conversation.state != Conversation.State.ASSISTANT_WORKING:
            end(turn, Turn.Outcome.OVERTAKEN)
        else:
            is_killed = kill_switch.is_thrown()  # First: its lock also holds off a rollback.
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


def ring_forgotten() -> None:
    """Few at a time: in a long queue most were not forgotten, and each ring makes it longer."""
    jobs.ring_forgotten(Turn, TASK, most=_RUNG_A_SWEEP)


def _log_end(turn: Turn) -> None:
    """With what it used, since the signals are drawn from the log."""
    rounds = turn.steps.filter(kind=Step.Kind.ROUND).values_list("details", flat=True)
    used = {name: sum(each.get(name) or 0 for each in rounds) for name in _USAGE}
    events.record("turn.ended", turn, actor=actor_for(turn), **used)


def _is_rolled_back(turn: Turn) -> bool | None:
    """Return None once the turn has ended, or has passed to another worker."""
    rolled_back = Rollout.objects.filter(pk=turn.rollout_id or 0, state=_ROLLED_BACK)
    return jobs.still_leased(turn).values_list(Exists(rolled_back), flat=True).first()
