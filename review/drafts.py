"""Drafts, as the assistant may touch them. Callers hold the booking's lock."""

# MERGED: Having the assistant start again, when its draft has gone out of date.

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
from rebooking.models import Booking, Flight, Leg, Offer, Segment
from rebooking.offers import lifecycle
from review import signals
from review.models import ArticleVersion, Conversation, Draft, Message

_WITH_NEWS = (Flight, Booking)


class Outdated(Stale):
    """The records or an article have changed since the draft was written."""

    code = "overtaken"


def ask_assistant(
    conversation: Conversation, *, about: Message | None = None, actor: Actor
) -> None:
    """Drop whatever the assistant had prepared, and have it answer the passenger's last word."""
    supersede(conversation, actor=actor)
    conversation.state = Conversation.State.ASSISTANT_WORKING
    conversation.save(update_fields=["state"])
    message = about or conversation.last_from_passenger
    signals.reply_wanted.send(Conversation, conversation=conversation, message=message)


def store(message: Message, text: str, proposed: Iterable[Offer], **about: Any) -> Draft:
    """The end of the assistant's turn. It has no say in what happens next."""
    draft = Draft.objects.create(
        conversation=message.conversation,
        answers=message,
        text=text,
        retry_of=failed_first_attempt(message),
        **about,
    )
    draft.offers.add(*proposed)
    events.record("draft.written", draft, actor=ASSISTANT, release=draft.release)
    jobs.enqueue("review.admit", draft.pk)
    return draft


def failed_first_attempt(message: Message) -> Draft | None:
    """The first attempt at answering this message, if it failed the checks and is the latest."""
    latest = Draft.objects.filter(answers=message).order_by("-pk").first()
    is_first_failure = latest and latest.state == Draft.State.FAILED and not latest.retry_of_id
    return latest if is_first_failure else None


def supersede(conversation: Conversation, *, actor: Actor) -> None:
    for draft in conversation.drafts.filter(state__in=Draft.LIVE):
        set_state(draft, Draft.State.SUPERSEDED, "draft.superseded", actor=actor)
    unsent = Offer.objects.filter(
        booking=conversation.booking_id, state__in=Offer.OPEN, shown_at=None
    )
    lifecycle.withdraw(unsent, because="Its reply was never sent.", actor=actor)


def lock(draft: Draft) -> Draft:
    """Take the booking's lock, and return the draft as it now is, with its conversation."""
    Booking.take_lock(draft.conversation.booking_id)
    return Draft.objects.select_related("conversation__booking").get(pk=draft.pk)


def set_state(
    draft: Draft, state: Draft.State, event: str, *, actor: Actor, **data: object
) -> None:
    draft.state = state
    draft.save(update_fields=["state"])
    events.record(event, draft, actor=actor, **data)


def outdated() -> QuerySet[Draft]:
    """Live drafts written before news of their booking or flights."""
    since = Q(flight__changed_at__gt=OuterRef("written_at"))
    booked = Segment.objects.filter(
        since, booking=OuterRef("conversation__booking"), state__in=Segment.CURRENT
    )
    offered = Leg.objects.filter(since, offer__drafts=OuterRef("pk"))
    updated = Q(conversation__booking__changed_at__gt=F("written_at"))
    return Draft.objects.filter(updated | Exists(booked) | Exists(offered), state__in=Draft.LIVE)


def with_lapsed_offers() -> QuerySet[Draft]:
    """Live drafts written while the passenger could accept an offer that has since run out."""
    lapsed = _lapsed(OuterRef("conversation__booking"), since=OuterRef("written_at"))
    return Draft.objects.filter(Exists(lapsed), state__in=Draft.LIVE)


def with_changed_articles(drafts: Iterable[Draft]) -> list[Draft]:
    """Those whose turn read an article that has since been edited or retired."""
    readers = [draft for draft in drafts if draft.sources]
    live = set(ArticleVersion.live().values_list("article__slug", "number")) if readers else set()
    return [
        draft
        for draft in readers
        if any((source["slug"], source["version"]) not in live for source in draft.sources)
    ]


def check_current(draft: Draft) -> None:
    """Raise Overtaken if it is out of date. A flight that its turn only looked up counts too."""
    if with_changed_articles([draft]):
        raise Outdated("An article that this rests on has changed since it was drafted.")
    if (
        draft.state in Draft.LIVE
        and _lapsed(draft.conversation.booking_id, since=draft.written_at).exists()
    ):
        raise Outdated("An offer has run out since this was drafted.")
    if draft.conversation.booking.changed_at > draft.written_at:
        raise Outdated("The airline has changed the booking since this was drafted.")
    changed = Flight.objects.filter(changed_at__gt=draft.written_at)
    if changed.order_by("-changed_at").values_list("pk").first() and (
        changed.filter(pk__in=draft.flights).exists() or outdated().filter(pk=draft.pk).exists()
    ):
        raise Outdated("A flight has changed since this was drafted.")


def kill_switch_error() -> Stale:
    why = "The kill switch is on, so nothing that the assistant wrote can be sent."
    return Stale(why, code="kill_switch")


def why_closed(draft: Draft) -> str:
    """Why a reviewer cannot decide it now; or nothing, if they can."""
    match draft.state:
        case Draft.State.WAITING:
            return ""
        case Draft.State.NEW:
            return "This draft has not reached the queue yet."
        case Draft.State.FAILED:
            return "This draft failed the checks, and never reached the queue."
        case Draft.State.SUPERSEDED if draft.answers != draft.conversation.last_from_passenger:
            return "The passenger has written again since this was drafted."
        case Draft.State.SUPERSEDED:
            return "This draft is out of date and can no longer be sent."
    if review := getattr(draft, "review", None):
        done = "rejected" if review.verdict == review.Verdict.REJECTED else "sent"
        return f"{review.reviewer} has already {done} this draft."
    return "This draft was sent unread, under Periodic oversight."


def kinds_of(objections: Iterable[dict[str, Any]]) -> list[str]:
    return sorted({each["kind"] for each in objections})


def _lapsed(booking: int | OuterRef, *, since: datetime | OuterRef) -> QuerySet[Offer]:
    shown = Offer.objects.filter(booking=booking, state__in=Offer.OPEN, shown_at__isnull=False)
    return shown.filter(expires_at__range=(since, timezone.now()))


@transaction.atomic
def redraft(draft: Draft) -> None:
    draft = lock(draft)
    if draft.state in Draft.LIVE:
        ask_assistant(draft.conversation, actor=DESK)


def redraft_outdated() -> None:
    oldest = Draft.objects.filter(state__in=Draft.LIVE).aggregate(at=Min("written_at"))["at"]
    if oldest and any(each.objects.filter(changed_at__gt=oldest).exists() for each in _WITH_NEWS):
        jobs.run_each(outdated()[: jobs.BATCH], redraft)
    if oldest:
        jobs.run_each(with_lapsed_offers()[: jobs.BATCH], redraft)


def redraft_after_article_change() -> None:
    live = Draft.objects.filter(state__in=Draft.LIVE).exclude(sources=[])
    jobs.run_each(with_changed_articles(live), redraft)


def redraft_after_acceptance(*, offer: Offer, **_: Any) -> None:
    """The passenger took an earlier card while a reply about the old trip was on its way."""
    _answer_again(offer.booking_id)


def redraft_after_refund_change(*, refund: RefundRequest, **_: Any) -> None:
    """A request has moved on, so a reply that is on its way may say where it was."""
    _answer_again(refund.booking_id)


def _answer_again(booking_id: int) -> None:
    on_its_way = Conversation.objects.filter(state__in=Conversation.WITH_THE_ASSISTANT)
    for conversation in on_its_way.filter(booking=booking_id):
        ask_assistant(conversation, actor=DESK)
