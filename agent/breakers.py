"""Circuit breakers, one for each model and tool, shared by every worker (spec 7.4).

Five failures in a row open a breaker. After `OPEN_FOR` a single turn is let through, and the first
success closes it. A model's breaker opens only if a request with no passenger's text fails as
well, so that nobody can shut the others out by what they write.
"""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from agent.models import Breaker
from rebooking.core import events
from rebooking.core.actors import DESK
from rebooking.core.alerts import Topic, raise_alert

EMBEDDINGS = "embeddings"
MULTILINGUAL = "multilingual embeddings"
FAILURES_TO_OPEN = 5
OPEN_FOR = timedelta(minutes=1)


def for_model(name: str) -> str:
    return f"model {name}"


def for_tool(name: str) -> str:
    return f"tool {name}"


def all_failing() -> QuerySet[Breaker]:
    """Return every breaker. A row exists only while its model or tool has been failing."""
    return Breaker.objects.order_by("opened_at")


def all_open() -> QuerySet[Breaker]:
    return Breaker.objects.exclude(opened_at=None).order_by("opened_at")


@transaction.atomic
def record_failure(name: str, cause: str, *, at_once: bool = False) -> bool:
    """Count a failure, and return whether the breaker is open.

    Pass `at_once` for a failure that will not pass by itself, such as a bad API key.
    """
    breaker = _count_failure(name, cause)
    if at_once or breaker.filter(failures__gte=FAILURES_TO_OPEN).exists():
        _open(name, cause)
    return _keep_open(name)


@transaction.atomic
def close(name: str) -> None:
    if all_open().filter(name=name).exists():
        events.record("assistant.breaker_closed", Breaker(name=name[:36]), actor=DESK)
    Breaker.objects.filter(name=name).delete()


def _count_failure(name: str, cause: str) -> QuerySet[Breaker]:
    Breaker.objects.get_or_create(name=name)
    breaker = Breaker.objects.filter(name=name)
    breaker.update(failures=F("failures") + 1, cause=cause)
    return breaker


@transaction.atomic
def _open(name: str, cause: str) -> None:
    now = timezone.now()
    closed = Breaker.objects.filter(name=name, opened_at=None)
    if closed.update(opened_at=now, retry_at=now + OPEN_FOR):
        events.record("assistant.breaker_opened", Breaker(name=name[:36]), actor=DESK)
        raise_alert(Topic.ASSISTANT_DOWN, cause)


def _keep_open(name: str) -> bool:
    """Put off the breaker's next trial if it is open, and return whether it is."""
    # Counted from now, or an attempt that was slow to fail would be followed at once by another.
    return bool(all_open().filter(name=name).update(retry_at=timezone.now() + OPEN_FOR))


class Snapshot:
    """The breakers as they were when a turn began, so that a healthy turn reads them only once."""

    def __init__(self) -> None:
        self._found = {breaker.name: breaker for breaker in all_failing()}
        self._on_trial: set[str] = set()

    def why_open(self, name: str) -> str:
        """Return the cause if the breaker is open, or "" if this turn may go ahead.

        When a retry is due, the one turn that wins the conditional update goes ahead.
        """
        breaker, now = self._found.get(name), timezone.now()
        if breaker is None or breaker.opened_at is None:
            return ""
        if Breaker.objects.filter(name=name, retry_at__lte=now).update(retry_at=now + OPEN_FOR):
            breaker.opened_at = None
            self._on_trial.add(name)
            return ""
        return breaker.cause if all_open().filter(name=name).exists() else ""

    def record_doubtful_failure(self, name: str, cause: str, *, works: Callable[[], bool]) -> bool:
        """Count a failure that a passenger's text may have caused. Return whether it is open.

        Before the breaker opens, or stays open after its trial, `works` gets a last try. Of the
        turns that fail together, only the one that wins the conditional update makes it.
        """
        now = timezone.now()
        unclaimed = Q(retry_at=None) | Q(retry_at__lte=now)
        due = _count_failure(name, cause).filter(
            unclaimed, opened_at=None, failures__gte=FAILURES_TO_OPEN
        )
        if name in self._on_trial or due.update(retry_at=now + OPEN_FOR):
            if works():
                close(name)
            else:
                _open(name, cause)
        return _keep_open(name)

    def record_success(self, name: str) -> None:
        """Close the breaker, if it had any failures."""
        self._on_trial.discard(name)
        if self._found.pop(name, None):
            close(name)
