"""Roughly when a reply will come: the passenger's place in line, at the recent pace of staff."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from rebooking.core.durations import spoken_duration
from rebooking.core.reviewing import IMMINENT_WITHIN
from review.inbox import inbox
from review.models import Conversation, Message, Review
from review.queue import claims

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
        latest = Review.objects.order_by("-id").values_list("at", flat=True)[:_MOST_ANSWERS]
        answered = [at for at in latest if at > since]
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
    is_imminent = Q(departs__range=(now, soon))
    theirs = claims.waiting().filter(is_imminent, conversation=conversation)
    if departs := theirs.values_list("departs", flat=True).first():
        return claims.waiting().filter(departs__gte=now, departs__lt=departs).count()
    return claims.waiting().filter(is_imminent | Q(waiting_since__lt=since or now)).count()
