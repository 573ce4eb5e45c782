"""This app's part in erasing a customer: traces, and cases made from their conversation."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from agent.models import Evaluation, MadeCase, Result, Turn
from rebooking.privacy import inventory
from rebooking.privacy.inventory import Blocker, Bookings, Erased


def _turns(bookings: Bookings) -> QuerySet[Turn]:
    return Turn.objects.filter(message__conversation__booking__in=bookings)


def _running(bookings: Bookings) -> QuerySet[Turn, int]:
    """Return the bookings with a running turn, including an overtaken one that awaits its model."""
    running = Q(wake_at__isnull=False) | Q(leased_until__gt=timezone.now())
    return _turns(bookings).filter(running).values_list("message__conversation__booking", flat=True)


def _cases(bookings: Bookings) -> QuerySet[MadeCase]:
    return MadeCase.objects.filter(review__draft__conversation__booking__in=bookings)


def _being_evaluated(bookings: Bookings) -> list[int]:
    if not Evaluation.objects.filter(state=Evaluation.State.RUNNING).exists():
        return []
    return list(_cases(bookings).values_list("review__draft__conversation__booking", flat=True))


def _discard(cases: QuerySet[MadeCase]) -> None:
    """Delete the cases and their transcripts. Past evaluations keep their scores."""
    results = Result.objects.filter(case__in=cases.values("name"))
    results.update(transcript=[], faults=[])
    cases.delete()


INVENTORY: list[inventory.Entry] = [
    Blocker("The assistant is working on a reply.", _running),
    Blocker(
        "An evaluation is playing a case made from it.", _being_evaluated, only_on_request=True
    ),
    Erased("The assistant's turns, with their traces", _turns),
    # A lead chose to keep these, anonymised, so they are erased on request but not by age.
    Erased("Evaluation cases made from its reviews", _cases, _discard, only_on_request=True),
]
