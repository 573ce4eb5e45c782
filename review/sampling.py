"""Decides whether a person must review a draft before it is sent.

At Output Gate, every draft is reviewed. Under Periodic, only risky drafts and a random sample are.
`oversight.phases` moves the desk between the two.
"""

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
"""Shared by senders, and held exclusively to change the phase.

It is always taken after the kill switch's own lock, which is number 0 in the same space.
"""


def why_reviewed(draft: Draft) -> Draft.Why | None:
    """Return why a person must review the draft, or None if it may be sent unreviewed.

    An answer of None stays true until the caller's transaction ends.
    """
    if not is_periodic_for(draft.release):
        return Why.OUTPUT_GATE
    replaced = replaced_by(draft)
    if draft.retry_of_id or any(earlier.state == Draft.State.FAILED for earlier in replaced):
        return Why.RETRY
    if draft.mode == Mode.GUARDIAN or draft.offers.exclude(kind=Offer.Kind.ITINERARY).exists():
        return Why.MONEY
    if draft.mode == Mode.ADVISOR or draft.uncertain or draft.conversation.handovers.exists():
        return Why.ESCALATION
    # A replacement for a sampled draft is sampled too. Otherwise a passenger could get out of the
    # sample by writing again.
    was_sampled = any(earlier.why == Why.SAMPLE for earlier in replaced)
    if was_sampled or is_sampled(draft, percent=REVIEW_SAMPLE.get()):
        return Why.SAMPLE
    if draft.language and not draft.is_from_catalogue:
        return Why.TRANSLATED
    # Nor may writing again bypass a reviewer who was about to edit or reject the last draft.
    return Why.RETRY if any(earlier.claimed_at for earlier in replaced) else None


def is_periodic_for(release: str) -> bool:
    """Return whether Periodic oversight is in force for this release of the assistant.

    The lock is held until the transaction ends, so no reply goes out unreviewed after a return to
    Output Gate has committed.
    """
    lock(*PHASE_LOCK, shared=True)
    phase = Phase.current()
    return phase.kind == Phase.Kind.PERIODIC and phase.release == release


def is_sampled(record: Model, *, percent: int) -> bool:
    """Return whether `record` falls in a random sample of `percent` in a hundred.

    The answer is always the same for one record, and cannot be predicted without the secret key.
    """
    digest = salted_hmac(f"sample of {record._meta.label}", str(record.pk), algorithm="sha256")
    return int.from_bytes(digest.digest()) % 100 < percent


def replaced_by(draft: Draft) -> list[Draft]:
    """Return the earlier drafts that this one replaces: those since the last that was decided."""
    earlier = Draft.objects.filter(conversation=draft.conversation_id, pk__lt=draft.pk)
    latest_first = earlier.only("state", "why", "claimed_at", "unticked_by", "edited_by").order_by(
        "-pk"
    )
    return list(takewhile(lambda attempt: attempt.state in _NEVER_DECIDED, latest_first))
