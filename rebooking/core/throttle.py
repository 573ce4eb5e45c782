"""Rate limits on wrong guesses, kept in the database so that every web process shares them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone
from django.utils.crypto import salted_hmac

from rebooking.core.errors import Throttled
from rebooking.core.models import Attempt
from rebooking.core.phrases import phrase
from rebooking.core.times import spoken_duration


@dataclass(frozen=True)
class Limit:
    """How many wrong guesses are allowed in a period."""

    name: str
    wrong_guesses: int
    per: timedelta
    refusal: str = ""
    """The message when the limit is passed. By default it says how long to wait."""


@contextmanager
def limiting_guesses(*limits: tuple[Limit, str]) -> Iterator[None]:
    """Count an exception in the block as a wrong guess against each (limit, key).

    Past a limit, right guesses are refused too, since the answer would otherwise reveal them. A
    guess is stored before it is counted, so that parallel guesses cannot all get under the limit.
    """
    now = timezone.now()
    attempts = [
        Attempt.objects.create(bucket=_bucket(limit, key), counts_until=now + limit.per)
        for limit, key in limits
    ]
    this_guess = Attempt.objects.filter(pk__in=[attempt.pk for attempt in attempts])
    for (limit, _), attempt in zip(limits, attempts, strict=True):
        recent = Attempt.objects.filter(bucket=attempt.bucket, counts_until__gt=now)
        if recent.count() > limit.wrong_guesses:
            this_guess.delete()
            usual = phrase(
                "Too many tries. Wait {time} and try again.", time=spoken_duration(limit.per)
            )
            raise Throttled(limit.refusal or usual, wait=limit.per)
    yield
    this_guess.delete()


def forget_old_attempts() -> None:
    Attempt.objects.filter(counts_until__lte=timezone.now()).delete()


def _bucket(limit: Limit, key: str) -> str:
    return salted_hmac(limit.name, key, algorithm="sha256").hexdigest()
