"""Whether a person must read a draft."""

from itertools import takewhile

from django.db.models import Model
from django.utils.crypto import salted_hmac

from rebooking.core.locks import Space, lock
from rebooking.core.policy import REVIEW_SAMPLE
from rebooking.models import Offer
from review.models import Draft, Mode, Phase

Why = Draft.Why
_NEVER_DECIDED = (Draft.State.FAILED, Draft.State.SUPERSEDED)


PHASE_LOCK = (Space.KILL_SWITCH, 1)
"""Taken after the kill switch's own lock, which is 0."""


def why_reviewed(draft: Draft) -> Draft.Why | None:
    """None only if the oversight in force lets it go unread. That holds until the commit."""
    if not is_periodic_for(draft.release):
        return Why.OUTPUT_GATE
    replaced = _replaced_by(draft)
    if draft.retry_of_id or any(each.state == Draft.State.FAILED for each in replaced):
        return Why.RETRY
    if draft.mode == Mode.GUARDIAN or draft.offers.exclude(kind=Offer.Kind.ITINERARY).exists():
        return Why.MONEY
    if draft.mode == Mode.ADVISOR or draft.uncertain or draft.conversation.handovers.exists():
        return Why.ESCALATION
    # A pick is inherited, or a passenger could throw the dice again by writing again.
    was_picked = any(each.why == Why.SAMPLE for each in replaced)
    if was_picked or is_sampled(draft, percent=REVIEW_SAMPLE.get()):
        return Why.SAMPLE
    # Writing again must not get round a reviewer who was about to edit or reject the last one.
    return Why.RETRY if any(each.claimed_at for each in replaced) else None


def _replaced_by(draft: Draft) -> list[Draft]:
    """The attempts since the passenger last had a reply."""
    earlier = Draft.objects.filter(conversation=draft.conversation_id, pk__lt=draft.pk)
    latest_first = earlier.only("state", "why", "claimed_at").order_by("-pk")
    return list(takewhile(lambda each: each.state in _NEVER_DECIDED, latest_first))


def is_sampled(record: Model, *, percent: int) -> bool:
    """The same answer each time for one record, which nobody can foresee without the secret key."""
    digest = salted_hmac(f"sample of {record._meta.label}", str(record.pk), algorithm="sha256")
    return int.from_bytes(digest.digest()) % 100 < percent


def is_periodic_for(release: str) -> bool:
    """A yes holds until this transaction ends, so nothing goes unread after a return commits."""
    lock(*PHASE_LOCK, shared=True)
    phase = Phase.current()
    return phase.kind == Phase.Kind.PERIODIC and phase.release == release
