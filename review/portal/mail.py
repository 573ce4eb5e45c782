"""Mailing passengers about what they have not seen: one sender, one connection, a batch at a time.

Trouble with the server pauses the whole round, and trouble with one mailbox holds back only that
passenger's letters. No failure deletes a letter: see `unreached`.
"""

from contextlib import suppress
from datetime import timedelta
from smtplib import SMTPDataError, SMTPRecipientsRefused
from uuid import UUID

from django.conf import settings
from django.core.mail import get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.core import alerts, events, jobs
from rebooking.core.actors import DESK
from review.models import Conversation
from review.models.passengers import Letter, MailRound
from review.portal import access_tokens, mail_text, notifications, smtp_errors
from review.portal.airline import Airline

Problem = Letter.Problem

TASK = "review.send_mail"
LONGEST_PAUSE = timedelta(minutes=5)
_FIRST_WAIT, _LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=1)
_LONGEST_ROUND = timedelta(seconds=30)
_LEASE = timedelta(minutes=2)
_FAILING, _NO_KEY = "mail to passengers", "links in mail to passengers"
MAX_REFUSALS = 20
"""With no mail getting through between them. Then the server is left alone for a while."""


def ring_if_due() -> None:
    if settings.DESK_EMAIL_URL and _due().exists():
        MailRound.objects.get_or_create(pk=1, defaults={"wake_at": timezone.now()})
        jobs.ring_forgotten(MailRound, TASK)


def send(round_id: int) -> None:
    if not settings.DESK_EMAIL_URL:
        return
    if (mail_round := jobs.lease(MailRound, round_id, length=_LEASE)) is None:
        return
    pause = timedelta(0)
    try:
        _send_batch(mail_round)
    except OSError as error:  # smtplib's errors are all OSErrors.
        _count_failure(mail_round, error)
        pause = min(timedelta(seconds=2 ** min(mail_round.failures, 12)), LONGEST_PAUSE)
    jobs.postpone(mail_round, pause)


def _due() -> QuerySet[Letter]:
    return Letter.objects.filter(wake_at__lte=timezone.now())


def _send_batch(mail_round: MailRound) -> None:
    """Replies and decisions go first, so that they do not wait behind a storm's notices."""
    untried_first = _due().order_by("problem", "topic", "wake_at", "id")
    due = untried_first.values_list("conversation", flat=True)
    if not (batch := dict.fromkeys(due[: jobs.BATCH])):
        return
    _check_key()
    airline, server, ends = Airline(), get_connection(), timezone.now() + _LONGEST_ROUND
    try:
        server.open()
        refusals = 0
        for conversation_id in batch:
            if timezone.now() >= ends:
                break
            error = _write_to(conversation_id, airline, server, mail_round)
            refusals = refusals + 1 if error else 0
            if error and refusals >= MAX_REFUSALS and mail_round.failures:
                raise error
    finally:
        with suppress(OSError):
            server.close()


def _write_to(
    conversation_id: UUID, airline: Airline, server: BaseEmailBackend, mail_round: MailRound
) -> OSError | None:
    """One mail for all that they have not seen, due or not. Returns the server's own refusal."""
    unseen = Letter.objects.filter(conversation=conversation_id)
    unseen.filter(wake_at=None).update(wake_at=timezone.now())  # Older news goes with the new.
    ids = list(unseen.values_list("pk", flat=True))
    leased = [letter for pk in ids if (letter := jobs.lease(Letter, pk, length=_LEASE))]
    if not leased:
        return None
    conversation = Conversation.objects.select_related("booking").get(pk=conversation_id)
    if not notifications.can_reach(conversation.booking):
        _fail(conversation, leased, Problem.BAD_ADDRESS)
        return None
    try:
        mail = mail_text.compose(conversation, (letter.topic for letter in leased), airline)
        server.send_messages([mail])
    except (SMTPRecipientsRefused, SMTPDataError) as error:
        problem = smtp_errors.problem_of(error)
        # Only a first try counts against the server, so that one recipient is never an alarm.
        if problem == Problem.SERVER and not any(letter.problem for letter in leased):
            _count_failure(mail_round, error)
        is_outage = problem == Problem.SERVER and mail_round.failures >= jobs.TRIES_BEFORE_ALARM
        _fail(conversation, leased, problem, is_outage=is_outage)
        if problem == Problem.SERVER:
            return error
    except OSError:  # This mail may be what breaks the connection.
        _fail(conversation, leased, Problem.SERVER, is_outage=True)
        raise
    except ValueError:
        _fail(conversation, leased, Problem.BAD_ADDRESS)
    else:
        _finish(conversation, leased)
        if mail_round.failures:
            _set_failures(mail_round, 0)
            alerts.clear_alarm(_FAILING)
    return None


@transaction.atomic
def _finish(conversation: Conversation, leased: list[Letter]) -> None:
    for letter in leased:  # One whose address was corrected meanwhile is still to be sent.
        notifications.clear(conversation.pk, jobs.still_leased(letter))
    events.record("email.sent", conversation, actor=DESK)


@transaction.atomic
def _fail(
    conversation: Conversation, leased: list[Letter], problem: Problem, *, is_outage: bool = False
) -> None:
    """A bad address waits for staff or a correction. Anything else is tried again."""
    for letter in leased:
        if is_outage:
            delay = min(jobs.backoff(letter), LONGEST_PAUSE)
        else:
            delay = min(_FIRST_WAIT * 2 ** min(letter.leases - 1, 12), _LONGEST_WAIT)
        wake_at = None if problem == Problem.BAD_ADDRESS else timezone.now() + delay
        jobs.still_leased(letter).update(problem=problem, wake_at=wake_at, leased_until=None)
    if problem != Problem.SERVER and all(letter.problem != problem for letter in leased):
        event = "email.refused" if problem == Problem.BAD_ADDRESS else "email.deferred"
        events.record(event, conversation, actor=DESK)
        alerts.raise_alert(alerts.Topic.UNREACHED, f"No e-mail reaches {conversation.booking}.")


def _count_failure(mail_round: MailRound, error: OSError) -> None:
    _set_failures(mail_round, mail_round.failures + 1)
    if mail_round.failures >= jobs.TRIES_BEFORE_ALARM:
        # Only the error's type, since a server's words can quote an address or the link.
        problem = f"E-mail to passengers is not getting through ({type(error).__name__})."
        alerts.sound_alarm(_FAILING, problem)


def _set_failures(mail_round: MailRound, failures: int) -> None:
    mail_round.failures = failures
    mail_round.save(update_fields=["failures"])


def _check_key() -> None:
    if access_tokens.can_be_issued():
        alerts.clear_alarm(_NO_KEY)
    else:
        alerts.sound_alarm(
            _NO_KEY,
            "The desk worker has no DESK_TOKEN_KEY, so the link in each e-mail asks the passenger "
            "for their booking reference and last name.",
        )
