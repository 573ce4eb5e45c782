"""The life cycle of a draft: asking for one, storing it, and replacing it when it is out of date.

The agent imports this module, so nothing here can send a draft. Unless a function takes the
booking's lock itself, its caller must hold it.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.models import RefundRequest
from rebooking.core import events, jobs
from rebooking.core.actors import ASSISTANT, DESK, Actor
from rebooking.core.errors import Stale
from rebooking.core.phrases import phrase
from rebooking.models import Booking, Flight, Leg, Offer, Segment
from rebooking.models.offers import offers_with_flights
from rebooking.offers import lifecycle
from review import signals
from review.models import ArticleVersion, Conversation, Draft, Message

_TRACKS_CHANGES = (Flight, Booking)
_LIVE = Draft.objects.filter(state__in=Draft.LIVE).only("state", "conversation").order_by()
_ATTEMPTS = Draft.objects.only("state", "retry_of", "text", "translation", "findings").reverse()
_UNSENT_OFFERS = Offer.objects.filter(state__in=Offer.OPEN, shown_at=None).only("pk").order_by()
_SHOWN_OFFERS = Offer.objects.filter(state__in=Offer.OPEN, shown_at__isnull=False)
_CARDS = Draft.offers.through.objects.values_list("offer", flat=True)
_LATEST_FLIGHT_CHANGES = Flight.objects.order_by("-changed_at").values_list("pk")
_BEING_ANSWERED = Conversation.objects.filter(
    state__in=Conversation.WITH_THE_ASSISTANT
).values_list("pk", flat=True)


class Outdated(Stale):
    """The booking, a flight, an offer or an article has changed since the draft was written."""

    code = "overtaken"


# Writing


def ask_assistant(
    conversation: Conversation, *, about: Message | None = None, actor: Actor
) -> None:
    """Discard any unsent draft, and have the assistant answer the passenger's latest message.

    Pass that message as `about` if it is at hand, to save a query.
    """
    supersede(conversation, actor=actor)
    conversation.state = Conversation.State.ASSISTANT_WORKING
    conversation.save(update_fields=["state"])
    message = about or conversation.last_from_passenger
    # A signal, since `agent` is above this app. `agent.turns.begin` enqueues the turn.
    signals.reply_wanted.send(Conversation, conversation=conversation, message=message)


def store(message: Message, text: str, proposed: Iterable[Offer | int], **about: Any) -> Draft:
    """Save the assistant's reply to `message` as a draft, with the offers or ids that it proposes.

    This ends the assistant's turn. It has no say in whether the draft is sent.
    """
    draft = Draft.objects.create(
        conversation=message.conversation,
        answers=message,
        text=text,
        retry_of=failed_first_attempt(message),
        **about,
    )
    draft.offers.add(*proposed)
    events.record("draft.written", draft, actor=ASSISTANT, release=draft.release)
    # By name, since the queue is above this module. The task runs `queue.intake.admit`.
    jobs.enqueue("review.admit", draft.pk)
    return draft


def failed_first_attempt(message: Message) -> Draft | None:
    """Return the latest draft for `message`, if it was a first attempt and failed the checks."""
    latest = _ATTEMPTS.filter(answers=message.pk).first()
    is_first_failure = latest and latest.state == Draft.State.FAILED and not latest.retry_of_id
    return latest if is_first_failure else None


# State


def lock(draft: Draft) -> Draft:
    """Take the booking's lock, and return a fresh copy of the draft with its conversation."""
    Booking.take_lock(draft.conversation.booking_id)
    return Draft.objects.select_related("conversation__booking").get(pk=draft.pk)


def snapshot_booking(draft: Draft) -> None:
    """Give the draft a snapshot of its booking, so that the checks and their caller share reads."""
    draft.conversation.booking = draft.conversation.booking.snapshot()


def offers_of(draft: Draft) -> list[Offer]:
    """Return the offers that go with the draft, with their flights loaded."""
    if not (attached := set(_CARDS.filter(draft=draft.pk))):
        return []
    every = offers_with_flights(draft.conversation.booking)
    return [offer for offer in every if offer.pk in attached]


def set_state(
    draft: Draft, state: Draft.State, event: str, *, actor: Actor, **data: object
) -> None:
    """Change the draft's state and record `event`."""
    draft.state = state
    draft.save(update_fields=["state"])
    events.record(event, draft, actor=actor, **data)


def supersede(conversation: Conversation, *, actor: Actor) -> None:
    """Discard the conversation's live draft, and withdraw the offers that were never shown."""
    for draft in _LIVE.filter(conversation=conversation.pk):
        draft.conversation = conversation
        set_state(draft, Draft.State.SUPERSEDED, "draft.superseded", actor=actor)
    unsent = _UNSENT_OFFERS.filter(booking=conversation.booking_id)
    lifecycle.withdraw(unsent, because=phrase("Its reply was never sent."), actor=actor)


def why_closed(draft: Draft) -> str:
    """Return why a reviewer cannot decide on the draft, or "" if they can."""
    match draft.state:
        case Draft.State.WAITING:
            return ""
        case Draft.State.NEW:
            return "This draft has not reached the queue yet."
        case Draft.State.FAILED:
            return "This draft failed the checks, and never reached the queue."
        case Draft.State.SUPERSEDED if draft.answers != draft.conversation.last_from_passenger:
            return "The passenger has written again since this was drafted."
        case Draft.State.SUPERSEDED if draft.conversation.owner_id:
            return f"{draft.conversation.owner} has taken over this conversation."
        case Draft.State.SUPERSEDED:
            return "This draft is out of date and can no longer be sent."
    if review := getattr(draft, "review", None):
        done = "rejected" if review.verdict == review.Verdict.REJECTED else "sent"
        return f"{review.reviewer} has already {done} this draft."
    return "This draft was sent unread, under Periodic oversight: people read only a sample."


def kill_switch_error() -> Stale:
    why = "The kill switch is on, so nothing that the assistant wrote can be sent."
    return Stale(why, code="kill_switch")


def kinds_of(objections: Iterable[dict[str, Any]]) -> list[str]:
    """Return the distinct kinds of these objections, for an event's data."""
    return sorted({objection["kind"] for objection in objections})


# Finding drafts that are out of date


def check_current(draft: Draft) -> None:
    """Raise `Outdated` if anything that the draft relies on has changed since it was written.

    That includes flights that the assistant only looked up.
    """
    if with_changed_articles([draft]):
        raise Outdated("An article that this rests on has changed since it was drafted.")
    expired = _expired_offers(since=draft.written_at).filter(booking=draft.conversation.booking_id)
    if draft.state in Draft.LIVE and expired.exists():
        raise Outdated("An offer has run out since this was drafted.")
    if draft.conversation.booking.changed_at > draft.written_at:
        raise Outdated("The airline has changed the booking since this was drafted.")
    changed = _LATEST_FLIGHT_CHANGES.filter(changed_at__gt=draft.written_at)
    if changed[:1] and (
        changed.filter(pk__in=draft.flights).exists() or outdated().filter(pk=draft.pk).exists()
    ):
        raise Outdated("A flight has changed since this was drafted.")


def outdated() -> QuerySet[Draft]:
    """Return live drafts whose booking, or a booked or offered flight, has since changed."""
    since = Q(flight__changed_at__gt=OuterRef("written_at"))
    booked = Segment.objects.filter(
        since, booking=OuterRef("conversation__booking"), state__in=Segment.CURRENT
    )
    offered = Leg.objects.filter(since, offer__drafts=OuterRef("pk"))
    updated = Q(conversation__booking__changed_at__gt=F("written_at"))
    return Draft.objects.filter(updated | Exists(booked) | Exists(offered), state__in=Draft.LIVE)


def with_lapsed_offers() -> QuerySet[Draft]:
    """Return live drafts written while the passenger had an open offer that has since expired."""
    expired = _expired_offers(since=OuterRef("written_at"))
    lapsed = expired.filter(booking=OuterRef("conversation__booking"))
    return Draft.objects.filter(Exists(lapsed), state__in=Draft.LIVE)


def with_changed_articles(drafts: Iterable[Draft]) -> list[Draft]:
    """Return those of `drafts` that rely on an article that has since been edited or retired."""
    readers = [draft for draft in drafts if draft.sources]
    live = set(ArticleVersion.live().values_list("article__slug", "number")) if readers else set()
    return [
        draft
        for draft in readers
        if any((source["slug"], source["version"]) not in live for source in draft.sources)
    ]


def _expired_offers(*, since: datetime | OuterRef) -> QuerySet[Offer]:
    """Return the offers that were shown to a passenger and have expired since `since`."""
    return _SHOWN_OFFERS.filter(expires_at__range=(since, timezone.now()))


# Replacing them


@transaction.atomic
def redraft(draft: Draft) -> None:
    """Have the assistant replace the draft, if it is still live."""
    draft = lock(draft)
    if draft.state in Draft.LIVE:
        ask_assistant(draft.conversation, actor=DESK)


def redraft_outdated() -> None:
    """Periodic job: replace drafts whose booking or flights changed, or whose offers expired."""
    oldest = Draft.objects.filter(state__in=Draft.LIVE).aggregate(at=Min("written_at"))["at"]
    if oldest and any(
        model.objects.filter(changed_at__gt=oldest).exists() for model in _TRACKS_CHANGES
    ):
        jobs.run_each(outdated()[: jobs.BATCH], redraft)
    if oldest:
        jobs.run_each(with_lapsed_offers()[: jobs.BATCH], redraft)


def redraft_after_article_change() -> None:
    """Replace live drafts that rely on an article that has been edited or retired."""
    live = Draft.objects.filter(state__in=Draft.LIVE).exclude(sources=[])
    jobs.run_each(with_changed_articles(live), redraft)


def redraft_after_acceptance(*, offer: Offer, **_: Any) -> None:
    """Restart any reply in progress, since the passenger has just accepted an earlier offer."""
    _restart_reply(offer.booking_id)


def redraft_after_refund_change(*, refunds: list[RefundRequest], **_: Any) -> None:
    """Restart any reply in progress, since it may describe a refund's previous state."""
    _restart_reply(*(refund.booking_id for refund in refunds))


def _restart_reply(*booking_ids: int) -> None:
    for conversation_id in _BEING_ANSWERED.filter(booking__in=booking_ids):
        ask_assistant(Conversation.objects.get(pk=conversation_id), actor=DESK)
