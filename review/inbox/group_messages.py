"""One reply to many waiting passengers, and an announcement to everyone booked on a flight.

Both take two steps. `prepare_reply` or `prepare_announcement` fills in and checks the wording for
each booking, and stores what its sender is to be shown. `send` then takes it through the door for
each, in the sender's name. A worker does both, one booking and one transaction at a time.
"""

import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import timedelta
from time import monotonic, sleep

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from rebooking.core import bulk, database, events, jobs, policy
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.models import Booking, Flight, Segment
from rebooking.models.privacy import LegalHold
from review import door
from review.checks.objections import Stopped
from review.conversations import handover, messaging, topics
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import ownership, saved_replies, wordings
from review.inbox.wordings import Facts, Filled, Wording
from review.models import Conversation, GroupMessage, Handover, Recipient, Topic

logger = logging.getLogger(__name__)

TASK = "review.group_message"
MAX_REPLIED_TO = 300
"""The most passengers in one reply, since its sender reads what each wrote on one page."""
KEPT_FOR = timedelta(days=7)

State = GroupMessage.State
Step = Callable[[GroupMessage, Recipient], bool]
_LEASE = timedelta(seconds=30)
_WORKER_SECONDS = 5.0
_SQLITE_TURN_SECONDS, _SQLITE_PAUSE_SECONDS = 0.25, 0.11
_SAID_LATELY = timedelta(hours=1)
_AT_RISK_FOR = timedelta(days=1)
_IN_DANGER = "Their health or safety may be at risk. Answer them yourself."


# Preparing


def booked_on(flight: Flight) -> QuerySet[Booking]:
    """Return the bookings on a flight, under any of its aircraft's numbers."""
    aircraft = flight.aircraft_id
    numbers = Flight.objects.filter(Q(pk=aircraft) | Q(operator_flight=aircraft))
    seated = Segment.objects.filter(flight__in=numbers, state__in=Segment.CURRENT)
    return Booking.objects.filter(pk__in=seated.values("booking"))


def waiting_from(flight: Flight) -> QuerySet[Conversation]:
    """Return the unanswered conversations that the inbox lists under a flight."""
    return ownership.unanswered().filter(flight=flight.aircraft_id)


def prepare_reply(
    conversations: QuerySet[Conversation], wording: Wording, *, actor: Actor
) -> GroupMessage:
    """Begin one reply to those of these conversations that are waiting, most urgent first."""
    waiting = ownership.in_order(conversations & ownership.unanswered())
    ids = list(waiting.values_list("booking", flat=True))
    if not ids:
        raise Stale("None of these passengers is waiting for an answer.")
    left_over = len(ids[MAX_REPLIED_TO:])
    return _prepare(ids[:MAX_REPLIED_TO], wording, actor, left_over=left_over)


def prepare_announcement(flight: Flight, wording: Wording, *, actor: Actor) -> GroupMessage:
    """Begin an announcement to everyone who is booked on a flight."""
    if wording.has_cards:
        raise Invalid("An announcement can have no cards. Choose another wording.")
    if not (ids := list(booked_on(flight).order_by("pk").values_list("pk", flat=True))):
        raise Invalid(f"Nobody is booked on {flight}.")
    return _prepare(ids, wording, actor, announced_to=flight)


@transaction.atomic
def _prepare(
    booking_ids: Iterable[int], wording: Wording, actor: Actor, **fields: object
) -> GroupMessage:
    author = actor.require(*CONTACT_CENTRE)
    text, translations = wording.text, dict(wording.by_language)
    if not wording.key:
        text, translations = wordings.clean(text, translations)
    group = GroupMessage.objects.create(
        author=author,
        saved_reply=wording.key,
        text=text,
        translations=translations,
        closes=wording.settles,
        **fields,
    )
    bulk.insert(bulk.new(Recipient, group_id=group.pk, booking_id=pk) for pk in booking_ids)
    jobs.enqueue(TASK, group.pk)
    return group


# Sending


@transaction.atomic
def send(
    group: GroupMessage, *, to: Collection[int] | None = None, close: bool = False, actor: Actor
) -> None:
    """Start sending a group message that has been checked. A second call raises `Stale`.

    `to` are the ids of the recipients that were ticked. By default that is all who passed the
    checks and have no `why` against them. With `close`, each conversation is closed once answered.
    """
    if actor.require(*CONTACT_CENTRE) != group.author:
        raise NotAllowed(f"Only {group.author} can send this, since it goes in their name.")
    is_won = GroupMessage.objects.filter(pk=group.pk, state=State.READY).update(
        state=State.SENDING,
        closes=close and not group.announced_to_id,
        wake_at=timezone.now(),
        leased_until=None,
    )
    if not is_won:
        group.refresh_from_db()
        is_early = group.state == State.CHECKING
        raise Stale("It is still being checked." if is_early else "It is not sent a second time.")
    ready = group.recipients.filter(state=Recipient.State.READY)
    unticked = ready.exclude(why="") if to is None else ready.exclude(pk__in=to)
    unticked.update(state=Recipient.State.LEFT_OUT, why="Not ticked.")
    if not (count := ready.update(why="")):
        raise Invalid("Nobody can be sent it." if to is None else "Tick at least one passenger.")
    events.record("reply.group_started", group, actor=actor, recipients=count)
    jobs.enqueue(TASK, group.pk)


@transaction.atomic
def stop(group: GroupMessage, *, actor: Actor) -> None:
    """Send no more of it. Any reviewer or lead may, since a wrong message is urgent."""
    actor.require(*CONTACT_CENTRE)
    sending = GroupMessage.objects.filter(pk=group.pk, state=State.SENDING)
    if not sending.update(state=State.STOPPED, wake_at=None):
        raise Stale("It is not being sent. Nothing changed.")
    unsent = group.recipients.filter(state=Recipient.State.READY)
    unsent.update(state=Recipient.State.LEFT_OUT, why=f"Stopped by {actor.staff}.")
    events.record("reply.group_stopped", group, actor=actor)


# The work, for a worker or a request


def work_on(group_id: int, *, seconds: float = _WORKER_SECONDS) -> None:
    """Check or send for about `seconds`, and leave the rest to another task."""
    if (group := jobs.lease(GroupMessage, group_id, length=_LEASE)) is None:
        return
    is_sending = group.state == State.SENDING
    step = _send_to if is_sending else _check
    to_do = Recipient.State.READY if is_sending else Recipient.State.UNCHECKED
    began = rested = monotonic()
    for recipient in group.recipients.filter(state=to_do)[: jobs.BATCH]:
        if not _do(step, group, recipient):
            return
        if monotonic() - began > seconds:
            break
        if database.is_embedded() and monotonic() - rested > _SQLITE_TURN_SECONDS:
            sleep(_SQLITE_PAUSE_SECONDS)  # Its waiting writers try again only ten times a second.
            rested = monotonic()
    with transaction.atomic():
        if group.recipients.filter(state=to_do).exists():
            jobs.postpone(group, timedelta(0))
            jobs.enqueue(TASK, group.pk)
        else:
            done = State.SENT if is_sending else State.READY
            jobs.still_leased(group).update(state=done, wake_at=None, leased_until=None)


def finish(group: GroupMessage) -> GroupMessage:
    """Do here and now whatever work no worker has, for a caller that has no workers."""
    unfinished = GroupMessage.objects.filter(pk=group.pk, wake_at__isnull=False, leased_until=None)
    while unfinished.exists():
        work_on(group.pk)
    group.refresh_from_db()
    return group


def requeue_overdue() -> None:
    """Periodic job: take up work whose task or worker was lost."""
    jobs.requeue_overdue(GroupMessage, TASK)


def discard_old() -> None:
    """Periodic job: delete old lists of recipients, which copy passengers' words.

    What was sent stays in each conversation. A wording that was never sent goes too.
    """
    old = GroupMessage.objects.filter(at__lte=timezone.now() - KEPT_FOR, wake_at=None)
    rows = Recipient.objects.filter(group__in=old)
    rows = rows.exclude(booking__in=LegalHold.standing().values("booking"))
    if ids := list(rows.values_list("pk", flat=True)[: bulk.BATCH]):
        with transaction.atomic():
            Recipient.objects.filter(pk__in=ids).delete()
            old.filter(state=State.READY, recipients=None).delete()


def _do(step: Step, group: GroupMessage, recipient: Recipient) -> bool:
    """Take one step for one booking, or store why not. Return False if the lease was lost."""
    try:
        return step(group, recipient)
    except Stopped as stopped:
        found = (f"“{one['quote'][:80]}”: {one['why']}" for one in stopped.objections[:3])
        why = f"The checks stop it. {' '.join(found)}"
    except Refusal as refusal:
        why = str(refusal).removesuffix(" Nothing changed.")
    except database.FAULTS:
        raise
    except Exception:  # One booking's fault must not hold up the rest.
        logger.exception("Group message %s failed on booking %s.", group.pk, recipient.booking_id)
        why = "The desk met an error, which is in the worker's log."
    recipient.state, recipient.why = Recipient.State.LEFT_OUT, why
    return _store(group, recipient)


@transaction.atomic
def _store(group: GroupMessage, recipient: Recipient) -> bool:
    """Store a recipient's outcome if this worker still has the lease and it is not erased."""
    if is_leased := jobs.renew(group, _LEASE):
        columns = (field for field in Recipient._meta.fields if not field.primary_key)
        values = {one.name: getattr(recipient, one.name) for one in columns if not one.is_relation}
        Recipient.objects.filter(pk=recipient.pk).update(**values)
    return is_leased


def _check(group: GroupMessage, recipient: Recipient) -> bool:
    """Store what this booking would be sent, with what they have asked."""
    actor, booking_id = Actor.of(group.author), recipient.booking_id
    theirs = Conversation.objects.filter(booking=booking_id).select_related("booking")
    # With none, a blank one that is never saved. A preview must not open conversations.
    conversation = theirs.first() or Conversation(booking_id=booking_id, language="", wrote_in="")
    # Read first, so that the sender is shown at least this much.
    recipient.seen = conversation.last_spoken
    recipient.seen_handover = handover.latest_id(conversation)
    conversation = theirs.first() or conversation
    if conversation.waiting_since:
        recipient.asked = "\n".join(handover.unanswered(conversation))
        recipient.needs = conversation.get_topic_display() or conversation.get_state_display()
    wording = _wording(group)
    if group.announced_to:
        with policy.read_once():
            filled = _announcement(group, conversation, wording)
            saved_replies.check(conversation, filled, [])
    else:
        _require_answerable(conversation, group)
        filled = saved_replies.preview(conversation, wording, actor=actor)
        recipient.why = _why_unticked(conversation, wording)
    recipient.state, recipient.digest = Recipient.State.READY, filled.digest
    recipient.english, recipient.attached = filled.english, " · ".join(filled.attached)
    recipient.language = filled.translation.language if filled.translation else ""
    return _store(group, recipient)


@transaction.atomic
def _send_to(group: GroupMessage, recipient: Recipient) -> bool:
    """Send to one booking, in the same transaction that records it as sent."""
    actor, wording = Actor.of(group.author), _wording(group)
    conversation, _ = messaging.open_conversation(recipient.booking, actor=actor)
    conversation.lock()
    if group.announced_to:
        filled = _announcement(group, conversation, wording)
        if filled.digest != recipient.digest:
            raise Stale("The wording or their records have changed since you saw it.")
        door.announce(
            conversation, text=filled.english, translation=filled.translation, actor=actor
        )
    else:
        _reply(group, recipient, conversation, wording)
    recipient.state = Recipient.State.SENT
    is_stored = _store(group, recipient)
    transaction.set_rollback(not is_stored)
    return is_stored


def _reply(
    group: GroupMessage, recipient: Recipient, conversation: Conversation, wording: Wording
) -> None:
    actor, was_free = Actor.of(group.author), conversation.owner_id is None
    _require_answerable(conversation, group)
    if conversation.last_spoken != recipient.seen:
        raise Stale("They have written again since you saw this.")
    with handover.lock_unless_newer(conversation, seen=recipient.seen_handover):
        saved_replies.send(
            conversation,
            wording,
            shown=recipient.digest,
            close=group.closes,
            seen=recipient.seen,
            actor=actor,
        )
    if was_free and not group.closes:  # Or every follow-up would wait for this one person.
        handover.assign(conversation, None, actor=actor, because="put_back")


def _wording(group: GroupMessage) -> Wording:
    if group.saved_reply:
        wording = saved_replies.named(group.saved_reply)
        if (wording.text, dict(wording.by_language)) != (group.text, group.translations):
            raise Stale("A lead has changed this saved reply since you chose it.")
        return wording
    return Wording(group.text, group.translations)


def _announcement(group: GroupMessage, conversation: Conversation, wording: Wording) -> Filled:
    """Fill in an announcement, unless they have left the flight or have just had these words."""
    facts = Facts(conversation, about=group.announced_to, actor=Actor.of(group.author))
    if facts.concerned is None:
        raise Stale("They are no longer booked on this flight.")
    filled = replace(wording, attached=()).fill(facts)
    last = conversation.messages.filter(is_announcement=True).last()
    if last and last.english == filled.english and last.at > timezone.now() - _SAID_LATELY:
        raise Stale("They were sent these very words in the last hour.")
    return filled


def _require_answerable(conversation: Conversation, group: GroupMessage) -> None:
    # The first answer ends their priority and topic, though it may only ask where they are.
    lately = conversation.handovers.filter(at__gt=timezone.now() - _AT_RISK_FOR)
    reasons = set(lately.values_list("reason", flat=True))
    if conversation.is_in_danger or Handover.Reason.DANGER in reasons:
        raise Refusal(_IN_DANGER)
    if conversation.topic == Topic.CHILD or Handover.Reason.SPECIAL_CARE in reasons:
        raise Refusal("A child is travelling alone. Answer them yourself.")
    if not (conversation.is_with_staff and conversation.waiting_since):
        raise Stale("They are no longer waiting for staff.")
    if conversation.owner_id not in (None, group.author_id):
        raise handover.already_owned_error(conversation)


def _why_unticked(conversation: Conversation, wording: Wording) -> str:
    """Return why a reply to a group may not be enough for this passenger, or ""."""
    topic = conversation.topic
    if topic in topics.NEED_WORK:
        return "Staff have more to do for them than reply."
    if wording.topics and topic not in wording.topics:
        return "They asked about something else."
    if conversation.priority == Conversation.Priority.NEEDS_CARE and topic not in wording.topics:
        return "They need assistance."
    return ""
