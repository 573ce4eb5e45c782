"""Mailing passengers about what they have not seen: one sender, one connection, a batch at a time.

Trouble with the server holds back the whole round, so an outage costs no letter any of its tries.
Trouble with one address holds back only that passenger's letters.
"""

import logging
from contextlib import suppress
from datetime import timedelta
from smtplib import SMTPDataError, SMTPRecipientsRefused, SMTPSenderRefused
from uuid import UUID

from django.conf import settings
from django.core.mail import get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.encoding import force_bytes

from rebooking.core import alerts, events, work
from rebooking.core.actors import DESK
from review import passes
from review.models import Conversation
from review.models.passengers import Letter, MailRound
from review.passenger import letters, mail_text
from review.passenger.airline import Airline

logger = logging.getLogger(__name__)

TASK = "review.send_mail"
LONGEST_PAUSE = timedelta(minutes=5)
_LONGEST_ROUND = timedelta(seconds=30)
_LEASE = timedelta(minutes=2)
_FAILING, _NO_KEY = "mail to passengers", "links in mail to passengers"
_SIGN_IN_FIRST = 530


def ring_if_due() -> None:
    if settings.DESK_EMAIL_URL and _due().exists():
        MailRound.objects.get_or_create(pk=1, defaults={"wake_at": timezone.now()})
        work.ring_forgotten(MailRound, TASK)


def send(round_id: int) -> None:
    if not settings.DESK_EMAIL_URL:
        return
    if (mail_round := work.lease(MailRound, round_id, length=_LEASE)) is None:
        return
    pause = timedelta(0)
    try:
        _send_batch(mail_round)
    except OSError as error:  # smtplib's errors are all OSErrors.
        _count_failure(mail_round, error)
        pause = min(timedelta(seconds=2 ** min(mail_round.failures, 12)), LONGEST_PAUSE)
    work.postpone(mail_round, pause)


def _due() -> QuerySet[Letter]:
    return Letter.objects.filter(wake_at__lte=timezone.now())


def _send_batch(mail_round: MailRound) -> None:
    """Replies and decisions go first, so that they do not wait behind a storm's notices."""
    due = _due().order_by("topic", "wake_at", "id").values_list("conversation", flat=True)
    if not (batch := dict.fromkeys(due[: work.BATCH])):
        return
    _check_key()
    airline, server, ends = Airline(), get_connection(), timezone.now() + _LONGEST_ROUND
    try:
        server.open()
        for conversation_id in batch:
            if timezone.now() < ends:
                _write_to(conversation_id, airline, server, mail_round)
    finally:
        with suppress(OSError):
            server.close()


def _write_to(
    conversation_id: UUID, airline: Airline, server: BaseEmailBackend, mail_round: MailRound
) -> None:
    """One mail for all that they have not seen, due or not."""
    unseen = Letter.objects.filter(conversation=conversation_id).values_list("pk", flat=True)
    leased = [letter for pk in unseen if (letter := work.lease(Letter, pk, length=_LEASE))]
    if not leased:
        return
    conversation = Conversation.objects.select_related("booking").get(pk=conversation_id)
    if not letters.can_reach(conversation.booking):
        _finish(conversation, leased, "email.given_up")
        return
    try:
        mail = mail_text.compose(conversation, (letter.topic for letter in leased), airline)
        server.send_messages([mail])
    except (SMTPRecipientsRefused, SMTPDataError) as error:
        if _is_final(error):
            _finish(conversation, leased, "email.refused")
        else:
            _try_again(conversation, leased)
        if any(letter.leases == 1 for letter in leased):  # One full mailbox is no alarm.
            _count_failure(mail_round, error)
    except SMTPSenderRefused:
        Letter.objects.filter(pk__in=[letter.pk for letter in leased]).update(
            leases=0, leased_until=None, wake_at=timezone.now()
        )
        raise
    except OSError:
        _try_again(conversation, leased)  # This very mail may be what breaks the connection.
        raise
    except ValueError:
        logger.warning("No mail can be addressed for booking %s.", conversation.booking_id)
        _finish(conversation, leased, "email.given_up")
    else:
        _finish(conversation, leased, "email.sent")
        if mail_round.failures:
            _set_failures(mail_round, 0)
            alerts.clear_alarm(_FAILING)


def _is_final(error: SMTPRecipientsRefused | SMTPDataError) -> bool:
    """A permanent refusal, unless for want of permission (5.7.x), which an operator can mend."""
    if isinstance(error, SMTPRecipientsRefused):
        [(code, text)] = error.recipients.values()
    else:
        code, text = error.smtp_code, force_bytes(error.smtp_error)
    return code >= 500 and code != _SIGN_IN_FIRST and not text.startswith(b"5.7.")


@transaction.atomic
def _finish(conversation: Conversation, leased: list[Letter], event: str) -> None:
    Letter.objects.filter(pk__in=[letter.pk for letter in leased]).delete()
    events.record(event, conversation, actor=DESK)


@transaction.atomic
def _try_again(conversation: Conversation, leased: list[Letter]) -> None:
    kept = [work.try_again(letter) for letter in leased]
    if not any(kept):
        events.record("email.given_up", conversation, actor=DESK)


def _count_failure(mail_round: MailRound, error: OSError) -> None:
    _set_failures(mail_round, mail_round.failures + 1)
    if mail_round.failures >= work.TRIES_BEFORE_ALARM:
        # Only the error's type, since a server's words can quote an address or the link.
        problem = f"E-mail to passengers is not getting through ({type(error).__name__})."
        alerts.sound_alarm(_FAILING, problem)


def _set_failures(mail_round: MailRound, failures: int) -> None:
    mail_round.failures = failures
    mail_round.save(update_fields=["failures"])


def _check_key() -> None:
    if passes.can_be_issued():
        alerts.clear_alarm(_NO_KEY)
    else:
        alerts.sound_alarm(
            _NO_KEY,
            "The desk worker has no DESK_TOKEN_KEY, so the link in each e-mail asks the passenger "
            "for their booking reference and last name.",
        )
