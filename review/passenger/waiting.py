"""Roughly when a reply will come: the passenger's place in line, at the recent pace of staff."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from rebooking.core import prepared
from rebooking.core.durations import spoken_duration
from rebooking.core.policy.reviewing import IMMINENT_WITHIN
from review.models import Conversation, Draft, Message, Review
from review.queue import claims
from review.takeover import inbox

GOOD_FOR = timedelta(minutes=2)
"""The wait is estimated again after this long, and no poll in between works anything out."""

_RECENT = timedelta(minutes=30)
_FEWEST_ANSWERS, _MOST_ANSWERS = 3, 200
_BANDS = (5, 15, 30, 60, 120, 240)


@dataclass(frozen=True)
class Wait:
    minutes: int | None
    """The band that it should fall within, or None if it is beyond the last."""

    def __str__(self) -> str:
        length = spoken_duration(timedelta(minutes=self.minutes or _BANDS[-1]))
        if self.minutes is None:
            return f"We are very busy, and a reply may take more than {length}."
        return f"At the present pace, expect a reply within {length}."


def estimate(conversation: Conversation) -> Wait | None:
    """None unless they wait for a person, and staff have lately answered enough to judge by."""
    if conversation.waiting_since is None:
        return None
    since = timezone.now() - _RECENT
    if conversation.state == Conversation.State.IN_REVIEW:
        answered = [at for at in _latest_reviews() if at > since]
        return at_pace(_ahead_in_the_queue(conversation), answered)
    if conversation.state == Conversation.State.WITH_STAFF:
        replies = Message.objects.filter(role=Message.Role.STAFF, at__gt=since).order_by("-at")
        answered = list(replies.values_list("at", flat=True)[:_MOST_ANSWERS])
        return at_pace(inbox.ahead_of(conversation), answered)
    return None


def at_pace(ahead: int, answered: Sequence[datetime]) -> Wait | None:
    """The pace is measured up to now, so that it slows when staff stop."""
    if len(answered) < _FEWEST_ANSWERS:
        return None
    length = (timezone.now() - min(answered)) / len(answered) * (ahead + 1)
    return Wait(next((band for band in _BANDS if length <= timedelta(minutes=band)), None))


def _ahead_in_the_queue(conversation: Conversation) -> int:
    now, since = timezone.now(), conversation.waiting_since
    soon = now + IMMINENT_WITHIN.get()
    if own := _departing(conversation.pk, now, soon):
        return claims.waiting().filter(departs__gte=now, departs__lt=own[0]).count()
    return sum(_more_pressing(since or now, now, soon))


@prepared.query
def _latest_reviews() -> QuerySet[Review, datetime]:
    return Review.objects.order_by("-id").values_list("at", flat=True)[:_MOST_ANSWERS]


@prepared.query
def _departing(conversation_id: UUID, now: datetime, soon: datetime) -> QuerySet[Draft, Any]:
    theirs = claims.waiting().filter(conversation=conversation_id, departs__range=(now, soon))
    return theirs.values_list("departs", flat=True)


@prepared.query
def _more_pressing(since: datetime, now: datetime, soon: datetime) -> QuerySet[Draft, int]:
    ahead = claims.waiting().filter(Q(departs__range=(now, soon)) | Q(waiting_since__lt=since))
    return ahead.order_by().values("state").annotate(n=Count("*")).values_list("n", flat=True)
