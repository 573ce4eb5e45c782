"""Having the assistant start again, when its draft has gone out of date."""

from typing import Any

from django.db import transaction
from django.db.models import Min

from approvals.models import RefundRequest
from rebooking.core import jobs
from rebooking.core.actors import DESK
from rebooking.models import Booking, Flight, Offer
from review import drafts
from review.models import Conversation, Draft

_WITH_NEWS = (Flight, Booking)


@transaction.atomic
def redraft(draft: Draft) -> None:
    draft = drafts.lock(draft)
    if draft.state in Draft.LIVE:
        drafts.ask_assistant(draft.conversation, actor=DESK)


def where_records_changed() -> None:
    oldest = Draft.objects.filter(state__in=Draft.LIVE).aggregate(at=Min("written_at"))["at"]
    if oldest and any(each.objects.filter(changed_at__gt=oldest).exists() for each in _WITH_NEWS):
        jobs.each(drafts.overtaken()[: jobs.BATCH], redraft)
    if oldest:
        jobs.each(drafts.with_lapsed_offers()[: jobs.BATCH], redraft)


def where_articles_changed() -> None:
    live = Draft.objects.filter(state__in=Draft.LIVE).exclude(sources=[])
    jobs.each(drafts.with_changed_articles(live), redraft)


def after_acceptance(*, offer: Offer, **_: Any) -> None:
    """The passenger took an earlier card while a reply about the old trip was on its way."""
    _answer_again(offer.booking_id)


def after_payment_news(*, refund: RefundRequest, **_: Any) -> None:
    """A request has moved on, so a reply that is on its way may say where it was."""
    _answer_again(refund.booking_id)


def _answer_again(booking_id: int) -> None:
    on_its_way = Conversation.objects.filter(state__in=Conversation.WITH_THE_ASSISTANT)
    for conversation in on_its_way.filter(booking=booking_id):
        drafts.ask_assistant(conversation, actor=DESK)
