"""Which release answers a conversation. It only reads, in one query."""

import hashlib
from functools import cache
from typing import Any, cast
from uuid import UUID

from django.db.models import Q, QuerySet, Subquery
from django.utils import timezone

from agent.content import BUILTIN, Content
from agent.models import Release, Rollout, Turn
from agent.runtime import catalogue, shipped
from rebooking.core.releases import RELEASE_KEPT_FOR

State = Rollout.State
_FALLBACK = f"+{BUILTIN}"


def rollout_for(turn: Turn) -> Rollout:
    conversation_id = turn.message.conversation_id
    found = list(_rollouts_open_to(conversation_id))
    by_state = {each.state: each for each in found}
    live: Rollout = by_state.get(State.LIVE) or catalogue.live_rollout()
    trial = by_state.get(State.TRIAL)

    if own := next((each for each in found if each.pk == each.last_rollout), None):
        if own.state in (State.LIVE, State.TRIAL):
            return cast(Rollout, own)
        if own.state == State.REPLACED and can_run(own.release_id):
            return own if timezone.now() - own.last_at < RELEASE_KEPT_FOR.get() else live
        return live
    return trial if trial and bucket(conversation_id, trial.release_id) < trial.percent else live


def bucket(conversation_id: UUID, digest: str) -> int:
    """From 0 to 99. Each release draws afresh, so the same people do not try every one."""
    drawn = hashlib.sha256(f"{digest}:{conversation_id}".encode()).digest()
    return int.from_bytes(drawn[:8]) % 100


@cache
def content_of(digest: str) -> Content:
    """A hash names the same content for ever, so each process reads it once."""
    return Release.objects.get(digest=digest).content


def can_run(digest: str) -> bool:
    return shipped.fits(content_of(digest))


def as_fallback(digest: str) -> str:
    """What the built-in engine writes in a model's place is counted apart from the model's own."""
    return digest + _FALLBACK


def digest_in(name: str) -> str:
    return name.removesuffix(_FALLBACK)


def _rollouts_open_to(conversation_id: UUID) -> QuerySet[Any]:
    """The live one, any on trial, and the conversation's own last one, with when it was used."""
    earlier = Turn.objects.filter(message__conversation=conversation_id).exclude(rollout=None)
    last = earlier.order_by("-pk")[:1]
    last_rollout = Subquery(last.values("rollout"))
    rollouts = Rollout.objects.filter(Q(state__in=(State.LIVE, State.TRIAL)) | Q(pk=last_rollout))
    return rollouts.annotate(
        last_rollout=last_rollout, last_at=Subquery(last.values("message__at"))
    )
