"""Text passengers about news that they have not seen, and record Twilio's receipts.

A `Delivery` is stored before Twilio is called, and its id is in the address for receipts. So a
receipt settles an attempt whose answer was lost. Twilio takes no idempotency key, so one that no
receipt settles is repeated, but only up to `MAX_COPIES`.
"""

from contextlib import closing
from datetime import datetime, time, timedelta, tzinfo
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, When
from django.urls import reverse
from django.utils import timezone
from django.utils.module_loading import import_string

from rebooking.core import events, jobs
from rebooking.core.actors import DESK
from rebooking.core.phrases import in_language
from rebooking.core.policy import IMMINENT_WITHIN, TEXT_RATE
from rebooking.models import Booking
from review.conversations.notices import SAFETY_NOTICE
from review.models import Channel, Conversation, Delivery, Letter, MailRound, Message
from review.portal import (
    access_tokens,
    notifications,
    opt_outs,
    safety_texts,
    sending,
    short_links,
    twilio_api,
)
from review.portal.phrasing import in_gsm, segments
from review.portal.summaries import HOW_TO_STOP, Summary
from review.portal.twilio_api import Receipt, Twilio

Problem = Letter.Problem
State = Delivery.State

TASK = "review.send_texts"
MORNING, NIGHT = time(8), time(21)
MAX_COPIES = 3
"""The most times that one text goes to Twilio when it may already have gone, or was dropped."""
MAX_QUEUED = timedelta(seconds=10)
"""How far the desk gets ahead of `text_rate`. Twilio's queue cannot put urgent texts first."""
MAX_UNREAD_REPLIES = 3
"""The most texts that announce only a reply, to a phone that answers them and opens none."""

_BATCH = 50
_RECHECK_HELD = timedelta(hours=1)
_WAIT_FOR_RECEIPT = timedelta(seconds=30)
_STATES = {
    **dict.fromkeys(("delivered", "read"), State.DELIVERED),
    **dict.fromkeys(("undelivered", "failed", "canceled"), State.BOUNCED),
}
"""By Twilio's status. Any other means that Twilio has the text."""


# Sending


def enqueue_if_due() -> None:
    """Enqueue a round of sending if any text is due."""
    if not Channel.TEXT.is_on:
        return
    is_new = safety_texts.store_new()
    if _safety_texts_due().exists() or sending.due(Channel.TEXT).exists():
        sending.enqueue(Channel.TEXT, TASK, at_once=is_new)


def send(round_id: int) -> None:
    """Send one batch, at the sender's rate, and back off if Twilio is failing."""
    sending.run_round(round_id, _send_batch)


def _send_batch(this_round: MailRound) -> timedelta | None:
    """Text each passenger in the next batch. Return how long to pause for the rate."""
    batch = _most_urgent()
    sending.check_key()
    ready = sending.summarise_ahead(batch, Channel.TEXT)
    ends = timezone.now() + sending.MAX_ROUND_TIME
    provider = import_string(settings.DESK_TEXT_OUTBOX) if settings.DESK_TEXT_OUTBOX else Twilio
    with closing(provider()) as twilio:
        _send_safety_texts(twilio, this_round)
        for conversation_id in batch:
            now = timezone.now()
            if (queued := (this_round.busy_until or now) - now) >= MAX_QUEUED:
                return queued - MAX_QUEUED / 2
            if now >= ends:
                break
            _text_passenger(conversation_id, ready.get(conversation_id), twilio, this_round)
            _send_safety_texts(twilio, this_round)
    return None


def _safety_texts_due() -> QuerySet[Delivery]:
    has_waited = Q(doubts=0) | Q(at__lte=timezone.now() - _WAIT_FOR_RECEIPT)
    return safety_texts.unsent().filter(has_waited, doubts__lt=MAX_COPIES)


def _send_safety_texts(twilio: Twilio, this_round: MailRound) -> None:
    """Send each safety notice that is due, whatever the hour or the rate."""
    for pk in list(_safety_texts_due().values_list("pk", flat=True)):
        row = Delivery.objects.filter(pk=pk, state=State.SENDING)
        if (delivery := row.select_related("conversation__booking", "handover").first()) is None:
            continue
        if opt_outs.has_stopped(delivery.address):
            row.delete()
            continue
        row.update(doubts=F("doubts") + 1, at=timezone.now())
        written_in = delivery.handover.language if delivery.handover else ""
        body = in_gsm(in_language(SAFETY_NOTICE, written_in or delivery.conversation.reads))
        try:
            _hand_to_twilio(delivery, body, twilio, this_round)
        except twilio_api.Unavailable:
            row.update(doubts=delivery.doubts)
            raise
        except twilio_api.Refused as error:
            record_receipt(delivery, Receipt("", "failed", error.code))


def _most_urgent() -> list[UUID]:
    """Return the next batch: imminent flights, then replies, then the rest by departure."""
    rank = Case(
        When(departs__lte=timezone.now() + IMMINENT_WITHIN.get(), then=0),
        When(topic=Letter.Topic.REPLY, then=1),
        default=2,
    )
    due = sending.due(Channel.TEXT).alias(
        departs=notifications.next_departure("conversation__booking")
    )
    # A covered text goes last, since that passenger at least has the e-mail.
    ordered = due.order_by(rank, "is_covered", F("departs").asc(nulls_last=True), "topic", "id")
    return list(dict.fromkeys(ordered.values_list("conversation", flat=True)[:_BATCH]))


def _text_passenger(
    conversation_id: UUID, ready: Summary | None, twilio: Twilio, this_round: MailRound
) -> None:
    """Send one text for everything that a passenger has not seen, unless it waits for morning."""
    if not (leased := sending.lease_news(conversation_id, Channel.TEXT)):
        return
    conversation = Conversation.objects.select_related("booking").get(pk=conversation_id)
    if not opt_outs.can_text(booking := conversation.booking):
        problem = Problem.OPTED_OUT if booking.phone else Problem.BAD_ADDRESS
        sending.record_failure(conversation, leased, problem)
        return
    if _may_be_looping(conversation, leased):
        sending.record_failure(conversation, leased, Problem.UNREAD)
        return
    if (summary := sending.summary_or_postpone(conversation, leased, ready)) is None:
        return
    if not summary.is_urgent and (morning := _end_of_quiet_hours(booking)):
        # Look again meanwhile, since news becomes urgent as its flight nears.
        wake_at = min(morning, timezone.now() + _RECHECK_HELD)
        sending.still_leased(leased).update(
            wake_at=wake_at, held_until=morning, problem="", leased_until=None, leases=0
        )
        return
    delivery = _delivery_for(conversation, leased)
    if delivery.doubts >= MAX_COPIES:
        sending.record_failure(conversation, leased, Problem.UNCONFIRMED)
        return
    body = _compose(summary, delivery)
    if not _begin_attempt(delivery, leased):
        return
    try:
        _hand_to_twilio(delivery, body, twilio, this_round)
    except sending.ProviderError as error:
        _handle_failure(delivery, leased, error, this_round)


def _hand_to_twilio(delivery: Delivery, body: str, twilio: Twilio, this_round: MailRound) -> None:
    """Send a text, record Twilio's answer, and count it against the rate."""
    webhook = f"{settings.DESK_LINKS_TO}{reverse('review:twilio_webhook')}?text={delivery.pk}"
    record_receipt(delivery, twilio.send(to=delivery.address, body=body, receipts_to=webhook))
    sending.count_success(this_round)
    starts = max(this_round.busy_until or timezone.now(), timezone.now())
    this_round.busy_until = starts + timedelta(seconds=segments(body) / TEXT_RATE.get())
    this_round.save(update_fields=["busy_until"])


def _may_be_looping(conversation: Conversation, leased: list[Letter]) -> bool:
    """Whether the only news is the assistant's reply to what may be an auto-responder.

    A reply is only announced, so a person who wants it opens the link. One that answers "I'm
    driving" never does, and it may word each answer differently.
    """
    if any(letter.topic != Letter.Topic.REPLY for letter in leased):
        return False
    last, since = conversation.last_from_passenger, min(letter.at for letter in leased)
    from_staff = conversation.messages.filter(role=Message.Role.STAFF, at__gte=since)
    if not (last and last.came_by_text) or from_staff.exists():
        return False
    unopened = conversation.deliveries.filter(
        address=conversation.booking.phone,
        state__in=Delivery.ON_ITS_WAY,
        opened_at=None,
        at__gt=timezone.now() - access_tokens.LIFETIME,
    )
    topics = [{topic for topic, _ in text.news} for text in unopened]
    return topics.count({Letter.Topic.REPLY}) >= MAX_UNREAD_REPLIES


def _end_of_quiet_hours(booking: Booking) -> datetime | None:
    """Return the next morning, if it is night at the passenger's airport.

    That is where their next flight leaves from, or else where their last one landed.
    """
    now, flights = timezone.now(), [segment.flight for segment in booking.current_segments()]
    ahead = (flight for flight in flights if flight.is_cancelled or flight.estimated_departs > now)
    if flight := next(ahead, None):
        zone: tzinfo = flight.origin_airport.zone
    else:
        zone = flights[-1].destination_airport.zone if flights else booking.zone
    local = now.astimezone(zone)
    if MORNING <= local.time() < NIGHT:
        return None
    return datetime.combine(local.date() + timedelta(days=local.time() >= NIGHT), MORNING, zone)


def _delivery_for(conversation: Conversation, leased: list[Letter]) -> Delivery:
    """Return the unconfirmed delivery of this same news, or else a new and unsaved one."""
    fields = {
        "channel": Channel.TEXT,
        "address": conversation.booking.phone,
        "up_to": max(letter.pk for letter in leased),
        "state": State.SENDING,
    }
    news = Delivery.news_of(leased)
    earlier = (row for row in conversation.deliveries.filter(**fields) if row.news == news)
    return next(earlier, None) or Delivery(conversation=conversation, news=news, **fields)


def _compose(summary: Summary, delivery: Delivery) -> str:
    """Add the link to the news and, in the first text to a number, how to opt out."""
    path = short_links.issue(delivery) if access_tokens.can_be_issued() else reverse("review:find")
    link = settings.DESK_LINKS_TO + path
    earlier = Delivery.objects.filter(address=delivery.address, handover=None)
    if earlier.filter(state__in=Delivery.ON_ITS_WAY).exists():
        return f"{summary.text}\n{link}"
    return f"{summary.first_text}\n{link}\n{in_gsm(in_language(HOW_TO_STOP, summary.language))}"


@transaction.atomic
def _begin_attempt(delivery: Delivery, leased: list[Letter]) -> bool:
    """Count the attempt as in doubt, as it is if the worker dies. Return False if it is needless.

    Since the lease, the passenger may have seen the news, or their number changed or been erased.
    """
    Booking.take_lock(delivery.conversation.booking_id)
    if not sending.still_leased(leased).update(held_until=_held_so_far()):
        return False
    delivery.doubts, delivery.at = delivery.doubts + 1, timezone.now()
    delivery.save()
    return True


def _held_so_far() -> Case:
    """End any wait for the morning now, so that a text with no receipt is listed in good time."""
    return Case(When(held_until__gt=timezone.now(), then=timezone.now()), default="held_until")


def _handle_failure(
    delivery: Delivery, leased: list[Letter], error: sending.ProviderError, this_round: MailRound
) -> None:
    """Record an attempt that Twilio did not accept. Raise the error if it should end the round."""
    conversation = delivery.conversation
    if isinstance(error, twilio_api.NoAnswer):  # The retry's delay leaves time for a receipt.
        sending.record_failure(conversation, leased, Problem.SERVER)
        raise error
    Delivery.objects.filter(pk=delivery.pk, doubts__gt=0).update(doubts=F("doubts") - 1)
    if not isinstance(error, twilio_api.Refused):  # The text keeps its place in the queue.
        sending.still_leased(leased).update(wake_at=timezone.now(), leased_until=None, leases=0)
        raise error
    if error.code in (twilio_api.UNSUBSCRIBED, *twilio_api.BAD_NUMBER):
        record_receipt(delivery, Receipt("", "failed", error.code))
        return
    is_outage = this_round.failures + 1 >= jobs.TRIES_BEFORE_ALARM
    sending.record_failure(conversation, leased, Problem.SERVER, is_outage=is_outage)
    # Only a first attempt counts against Twilio, so that one passenger cannot set off the alarm.
    if not any(letter.problem for letter in leased):
        raise error


# Receipts


@transaction.atomic
def record_receipt(delivery: Delivery, receipt: Receipt) -> None:
    """Record what became of a text. A repeated or outdated receipt changes nothing."""
    conversation = delivery.conversation
    conversation.lock()
    state, row = _STATES.get(receipt.status, State.SENT), Delivery.objects.filter(pk=delivery.pk)
    before = row.values_list("state", flat=True).first()
    if before is None or before >= state:
        return
    row.update(state=state, sid=receipt.sid, error_code=receipt.error_code)
    if before == State.SENDING:
        events.record("text.sent", conversation, actor=DESK)
    if state == State.DELIVERED:
        events.record("text.delivered", conversation, actor=DESK)
    elif state == State.BOUNCED:
        events.record("text.bounced", conversation, actor=DESK, code=receipt.error_code)
    if receipt.error_code == twilio_api.UNSUBSCRIBED:
        opt_outs.record(delivery.address, is_stop=True)
    if delivery.address != conversation.booking.phone:  # It may have gone to a stranger.
        return
    # A text leaves out earlier news that waits for a receipt of its own.
    told = conversation.letters.filter(
        channel=Channel.TEXT, pk__lte=delivery.up_to, at__in=delivery.news_times
    )
    if state == State.DELIVERED:
        notifications.mark_delivered(conversation.pk, told)
    elif state == State.SENT:
        told.update(problem="", wake_at=None, leased_until=None)
        notifications.delete_needless(conversation.pk)
    elif letters := list(told.exclude(at__in=_told_again(delivery))):
        sending.record_failure(conversation, letters, _problem(delivery, receipt.error_code))


def _told_again(delivery: Delivery) -> list[datetime]:
    """Return the times of the news in later texts on their way, whose own receipts will decide."""
    later = delivery.conversation.deliveries.filter(channel=Channel.TEXT, at__gt=delivery.at)
    return [at for row in later.filter(state__lt=State.BOUNCED) for at in row.news_times]


def _problem(delivery: Delivery, error_code: int | None) -> Problem:
    if error_code == twilio_api.UNSUBSCRIBED:
        return Problem.OPTED_OUT
    if error_code in twilio_api.BAD_NUMBER:
        return Problem.BAD_ADDRESS
    copies = delivery.conversation.deliveries.filter(channel=Channel.TEXT, up_to=delivery.up_to)
    if error_code in twilio_api.DROPPED_FROM_QUEUE and copies.count() < MAX_COPIES:
        return Problem.DEFERRED
    return Problem.UNDELIVERED
