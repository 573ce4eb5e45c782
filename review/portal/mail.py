"""E-mail passengers about news that they have not seen, as recorded by `notifications`.

One worker at a time sends a batch over one connection. A problem with the mail server pauses all
sending, and a problem with one mailbox holds back only that passenger's mail. A failure never
deletes a notification: it is tried again, and listed for staff in `unreached`.
"""

import re
from contextlib import suppress
from smtplib import SMTPDataError, SMTPRecipientsRefused
from uuid import UUID

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone, translation
from django.utils.encoding import force_str

from rebooking.core import events, jobs
from rebooking.core.actors import DESK
from rebooking.models import Booking
from review.models import Channel, Conversation, Delivery, Letter, MailRound
from review.portal import access_tokens, notifications, sending
from review.portal.pages import Airline
from review.portal.summaries import Summary

Problem = Letter.Problem

TASK = "review.send_mail"
MAX_REFUSALS = 20
"""After this many refusals in a row, sending pauses to leave the server alone."""


# Sending


def enqueue_if_due() -> None:
    """Enqueue a round of sending if any e-mail is due."""
    sending.enqueue_if_due(Channel.EMAIL, TASK)


def send(round_id: int) -> None:
    """Send one batch, and back off if the mail server is failing."""
    sending.run_round(round_id, _send_batch)


def _send_batch(mail_round: MailRound) -> None:
    """Mail each passenger in the next batch, within a time limit.

    Decisions and replies go first, so that they do not wait behind a storm's notices.
    """
    untried_first = sending.due(Channel.EMAIL).order_by("problem", "topic", "wake_at", "id")
    due = untried_first.values_list("conversation", flat=True)
    if not (batch := dict.fromkeys(due[: jobs.BATCH])):
        return
    sending.check_key()
    ready = sending.summarise_ahead(batch, Channel.EMAIL)
    airline, server, ends = Airline(), get_connection(), timezone.now() + sending.MAX_ROUND_TIME
    try:
        server.open()
        refusals = 0
        for conversation_id in batch:
            if timezone.now() >= ends:
                break
            error = _mail_passenger(
                conversation_id, ready.get(conversation_id), airline, server, mail_round
            )
            refusals = refusals + 1 if error else 0
            if error and refusals >= MAX_REFUSALS and mail_round.failures:
                raise error
    finally:
        with suppress(OSError):
            server.close()


def _mail_passenger(
    conversation_id: UUID,
    summary: Summary | None,
    airline: Airline,
    server: BaseEmailBackend,
    mail_round: MailRound,
) -> OSError | None:
    """Send one e-mail for everything that a passenger has not seen, whether due or not.

    Return the error if the server refused it for a reason of its own, and not the recipient's.
    """
    if not (leased := sending.lease_news(conversation_id, Channel.EMAIL)):
        return None
    conversation = Conversation.objects.select_related("booking").get(pk=conversation_id)
    if not notifications.can_reach(conversation.booking):
        _record_failure(conversation, leased, Problem.BAD_ADDRESS)
        return None
    if (summary := sending.summary_or_postpone(conversation, leased, summary)) is None:
        return None
    try:
        mail = compose(conversation, summary, airline)
        server.send_messages([mail])
    except (SMTPRecipientsRefused, SMTPDataError) as error:
        problem = classify_refusal(error)
        # Only a first attempt counts against the server, so that one recipient cannot set off the
        # alarm.
        if problem == Problem.SERVER and not any(letter.problem for letter in leased):
            sending.count_failure(mail_round, error)
        is_outage = problem == Problem.SERVER and mail_round.failures >= jobs.TRIES_BEFORE_ALARM
        _record_failure(conversation, leased, problem, is_outage=is_outage)
        if problem == Problem.SERVER:
            return error
    except OSError:  # This very e-mail may be what breaks the connection, so back it off.
        _record_failure(conversation, leased, Problem.SERVER, is_outage=True)
        raise
    except ValueError:
        _record_failure(conversation, leased, Problem.BAD_ADDRESS)
    else:
        _record_sent(conversation, leased)
        sending.count_success(mail_round)
    return None


@transaction.atomic
def _record_sent(conversation: Conversation, leased: list[Letter]) -> None:
    Booking.take_lock(conversation.booking_id)
    _record_delivery(conversation, leased, Delivery.State.SENT)
    # A letter whose address was corrected meanwhile has lost its lease, and stays to be sent.
    notifications.mark_delivered(conversation.pk, sending.still_leased(leased))
    events.record("email.sent", conversation, actor=DESK)


@transaction.atomic
def _record_failure(
    conversation: Conversation, leased: list[Letter], problem: Problem, *, is_outage: bool = False
) -> None:
    is_new = sending.record_failure(conversation, leased, problem, is_outage=is_outage)
    if is_new and conversation.booking.email:
        is_bounce = problem == Problem.BAD_ADDRESS
        events.record("email.refused" if is_bounce else "email.deferred", conversation, actor=DESK)
        if is_bounce:
            _record_delivery(conversation, leased, Delivery.State.BOUNCED)


def _record_delivery(conversation: Conversation, leased: list[Letter], state: int) -> None:
    """Store the e-mail's record, unless its address was erased while it was being sent."""
    if Booking.objects.filter(pk=conversation.booking_id, email="").exists():
        return
    conversation.deliveries.create(
        channel=Channel.EMAIL,
        address=conversation.booking.email,
        up_to=max(letter.pk for letter in leased),
        news=Delivery.news_of(leased),
        state=state,
    )


# What an e-mail says


def compose(conversation: Conversation, summary: Summary, airline: Airline) -> EmailMessage:
    """Write the e-mail: the summary, and a new link to the passenger's page."""
    booking = conversation.booking
    has_token = access_tokens.can_be_issued()
    path = (
        access_tokens.link(conversation.pk, booking.access_version)
        if has_token
        else access_tokens.page_url(conversation.pk)
    )
    context = {
        "airline": airline,
        "booking": booking,
        "news": summary.body,
        "link": settings.DESK_LINKS_TO + path,
        "has_token": has_token,
        "lifetime": access_tokens.LIFETIME,
    }
    with translation.override(summary.language):
        body = render_to_string("review/portal/mail.txt", context)
    headers = {"Auto-Submitted": "auto-generated", "Content-Language": summary.language}
    return EmailMessage(summary.subject, body, to=[booking.email], headers=headers)


# Reading the server's refusals


_ENHANCED_CODE = re.compile(r"\s*#?[45]\.(\d{1,3}\.\d{1,3})\b")


_BAD_RECIPIENT = {
    "1.1",  # No such mailbox.
    "1.2",  # No such mail system.
    "1.3",  # Bad syntax.
    "1.4",  # Ambiguous.
    "1.6",  # Moved, with no forwarding address.
    "1.10",  # The domain takes no mail (RFC 7505).
    "2.1",  # Mailbox disabled.
}


_MAILBOX_FULL = "2.2"


_SAYS_NO_SUCH_USER = re.compile(
    r"(no such|unknown) (user|mailbox|recipient)|user unknown", re.IGNORECASE
)


_NO_ANSWER = "4.1"  # Microsoft 365 refuses a recipient whom it does not know with this.


_SAYS_THE_RECIPIENT = re.compile(r"recipient address rejected|mailbox unavailable", re.IGNORECASE)


def classify_refusal(error: SMTPRecipientsRefused | SMTPDataError) -> Letter.Problem:
    """Decide whether an SMTP refusal is about the address, the mailbox or the server.

    This goes by the enhanced status code (RFC 3463). The three-digit code says little, since
    servers also answer 550 for a quota, a policy, a missing sign-in or a bad sender. In doubt it
    blames the server, since trying again loses nothing.
    """
    if isinstance(error, SMTPRecipientsRefused):
        [(code, reply)] = error.recipients.values()
        text = force_str(reply, errors="replace")
    else:
        code, text = error.smtp_code, force_str(error.smtp_error, errors="replace")
    if "sender" in text.lower().split():  # Some servers check the sender only at the recipient.
        return Letter.Problem.SERVER
    enhanced = _ENHANCED_CODE.match(text)
    if enhanced and enhanced[1] == _MAILBOX_FULL:
        return Letter.Problem.DEFERRED
    if enhanced[1] in _BAD_RECIPIENT if enhanced else _SAYS_NO_SUCH_USER.search(text):
        return Letter.Problem.BAD_ADDRESS if code >= 500 else Letter.Problem.DEFERRED
    is_vague = enhanced is None or enhanced[1] == _NO_ANSWER
    if is_vague and isinstance(error, SMTPRecipientsRefused) and _SAYS_THE_RECIPIENT.search(text):
        return Letter.Problem.DEFERRED
    return Letter.Problem.SERVER
