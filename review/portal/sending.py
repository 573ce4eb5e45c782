"""What sending e-mails and texts have in common: rounds, leases, retries and alarms.

One worker at a time sends a batch on each channel. A problem with the provider pauses the channel,
and a problem with one contact holds back only that passenger's news. A failure never loses news: it
is tried again, left to the other channel, or listed for staff in `unreached`.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from functools import reduce
from operator import or_
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from rebooking.core import alerts, jobs
from rebooking.models import Booking
from review.models import Channel, Conversation, Letter, MailRound
from review.portal import access_tokens, notifications
from review.portal.summaries import Summary, summarise

logger = logging.getLogger(__name__)

MAX_PAUSE = timedelta(minutes=5)
MAX_ROUND_TIME = timedelta(seconds=30)
_MIN_RETRY, _MAX_RETRY = timedelta(minutes=1), timedelta(hours=1)
_LEASE = timedelta(minutes=2)
_NO_KEY_ALARM = "links in mail to passengers"
_FAILING_ALARMS: dict[int, tuple[str, str]] = {
    Channel.EMAIL: ("mail to passengers", "E-mail to passengers is not getting through"),
    Channel.TEXT: ("texts to passengers", "Texts to passengers are not getting through"),
}


class ProviderError(OSError):
    """A provider's failure, described in words that hold no personal data."""

    retry_after = timedelta(0)


def due(channel: Channel) -> QuerySet[Letter]:
    return Letter.objects.filter(channel=channel, wake_at__lte=timezone.now())


def enqueue_if_due(channel: Channel, task: str) -> None:
    """Enqueue a channel's round if any of its notifications is due."""
    if channel.is_on and due(channel).exists():
        enqueue(channel, task)


def enqueue(channel: Channel, task: str, *, at_once: bool = False) -> None:
    """Enqueue a channel's round, unless it is running or paused. `at_once` ends a pause."""
    MailRound.objects.get_or_create(pk=channel.value, defaults={"wake_at": timezone.now()})
    if at_once:
        MailRound.objects.filter(pk=channel, leased_until=None).update(wake_at=timezone.now())
    jobs.requeue_overdue(MailRound, task, Q(pk=channel))


def run_round(round_id: int, send_batch: Callable[[MailRound], timedelta | None]) -> None:
    """Send one batch. Then pause for as long as it asks, or back off if the provider fails."""
    if not Channel(round_id).is_on:
        return
    if (this_round := jobs.lease(MailRound, round_id, length=_LEASE)) is None:
        return
    try:
        pause = send_batch(this_round) or timedelta(0)
    except OSError as error:  # smtplib's errors are all OSErrors.
        count_failure(this_round, error)
        pause = timedelta(seconds=2 ** min(this_round.failures, 12))
        if isinstance(error, ProviderError):
            pause = max(pause, error.retry_after)
    jobs.postpone(this_round, min(pause, MAX_PAUSE))


def lease_news(conversation_id: UUID, channel: Channel) -> list[Letter]:
    """Lease all that a channel has yet to tell a passenger, due or not, to go in one message."""
    unseen = _unsent(channel).filter(conversation=conversation_id)
    if not unseen.exclude(wake_at=None).exists():  # A receipt has come since the batch was chosen.
        return []
    # Send notifications that had failed for good along with the new ones.
    unseen.filter(wake_at=None).update(wake_at=timezone.now())
    ids = list(unseen.values_list("pk", flat=True))
    return [letter for pk in ids if (letter := jobs.lease(Letter, pk, length=_LEASE))]


def summarise_ahead(batch: Iterable[UUID], channel: Channel) -> dict[UUID, Summary]:
    """Summarise a whole batch's news in a few queries, for `summary_or_postpone`."""
    with suppress(Exception):  # The booking at fault raises it again later, and is then put off.
        return summarise(_unsent(channel).filter(conversation__in=batch))
    return {}


def summary_or_postpone(
    conversation: Conversation, leased: list[Letter], ready: Summary | None
) -> Summary | None:
    """Return the summary that was made ahead, or a new one if there has been news since.

    News that cannot be summarised is put off, or it would end every round and hold up the rest.
    """
    if ready and ready.letter_ids == {letter.pk for letter in leased}:
        return ready
    try:
        return summarise(leased)[conversation.pk]
    except Exception:
        logger.exception("The news for %r could not be written.", conversation)
        record_failure(conversation, leased, Letter.Problem.SERVER)
        return None


def still_leased(leased: list[Letter]) -> QuerySet[Letter]:
    return reduce(or_, map(jobs.still_leased, leased))


@transaction.atomic
def record_failure(
    conversation: Conversation,
    letters: list[Letter],
    problem: Letter.Problem,
    *,
    is_outage: bool = False,
) -> bool:
    """Record a failed attempt. Return whether it shows something new about the contact.

    A final problem waits for staff, a correction or more news. Any other is retried with a backoff.
    """
    Booking.take_lock(conversation.booking_id)
    for letter in letters:
        if is_outage:
            delay = min(jobs.backoff(letter), MAX_PAUSE)
        else:
            delay = min(_MIN_RETRY * 2 ** min(letter.leases - 1, 12), _MAX_RETRY)
        wake_at = None if problem in Letter.FINAL else timezone.now() + delay
        # A changed contact or a receipt has overtaken this attempt if either of these differs.
        unchanged = Letter.objects.filter(
            pk=letter.pk, leases=letter.leases, wake_at=letter.wake_at
        )
        unchanged.update(problem=problem, wake_at=wake_at, leased_until=None)
    notifications.fall_back(Letter.objects.filter(pk__in=[letter.pk for letter in letters]))
    notifications.delete_needless(conversation.pk)
    is_new = problem != Letter.Problem.SERVER and all(row.problem != problem for row in letters)
    if is_new and notifications.unreached_ids().filter(conversation=conversation).exists():
        text = f"No e-mail or text reaches {conversation.booking}."
        alerts.raise_alert(alerts.Topic.UNREACHED, text)
    return is_new


def count_failure(this_round: MailRound, error: OSError) -> None:
    """Count a failure of the provider, and sound an alarm after several in a row."""
    _set_failures(this_round, this_round.failures + 1)
    if this_round.failures >= jobs.TRIES_BEFORE_ALARM:
        # Of others, report only the type, since a server's reply can quote an address or the link.
        cause = str(error) if isinstance(error, ProviderError) else type(error).__name__
        key, problem = _FAILING_ALARMS[this_round.pk]
        alerts.sound_alarm(key, f"{problem} ({cause}).")


def count_success(this_round: MailRound) -> None:
    if this_round.failures:
        _set_failures(this_round, 0)
        alerts.clear_alarm(_FAILING_ALARMS[this_round.pk][0])


def check_key() -> None:
    """Sound an alarm while this worker lacks the key that signs the links."""
    if access_tokens.can_be_issued():
        alerts.clear_alarm(_NO_KEY_ALARM)
    else:
        alerts.sound_alarm(
            _NO_KEY_ALARM,
            "The desk worker has no DESK_TOKEN_KEY, so the link in each e-mail and text asks the "
            "passenger for their booking reference and last name.",
        )


def _unsent(channel: Channel) -> QuerySet[Letter]:
    """Return a channel's notifications, except those that wait for a receipt."""
    return Letter.objects.filter(channel=channel).exclude(wake_at=None, problem="")


def _set_failures(this_round: MailRound, failures: int) -> None:
    this_round.failures = failures
    this_round.save(update_fields=["failures"])
