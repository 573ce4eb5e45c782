"""Finance's questions to the contact centre about a request, and their answers.

A question holds up neither the request nor the passenger's conversation.
"""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import Question, RefundRequest
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.models import Role
from rebooking.models import Booking


def unanswered() -> QuerySet[Question]:
    """Return the open questions on requests that are still with Finance."""
    return Question.objects.filter(answered_at=None, request__state__in=RefundRequest.FOR_FINANCE)


@transaction.atomic
def ask(refund: RefundRequest, text: str, *, actor: Actor) -> Question:
    """Ask the contact centre a question. Repeating an unanswered one adds nothing."""
    approver = actor.require(Role.APPROVER)
    if not text.strip():
        raise Invalid("Write the question.")
    refund = Booking.lock(refund.booking_id).refund_requests.get(pk=refund.pk)
    if refund.state not in RefundRequest.FOR_FINANCE:
        raise Stale(f"This request is now {refund.get_state_display().lower()}.")
    question, is_new = refund.questions.get_or_create(
        text=text.strip(), asked_by=approver, answered_at=None
    )
    if is_new:
        events.record("finance.asked", question, actor=actor)
        whom = refund.requester or "anyone"
        raise_alert(Topic.QUESTION, f"For {whom}: {refund.summary}")
    return question


@transaction.atomic
def answer(question: Question, text: str, *, actor: Actor) -> None:
    """Answer a question. Any reviewer or lead may, since the requester may be off shift."""
    staff = actor.require(Role.REVIEWER, Role.LEAD)
    if not text.strip():
        raise Invalid("Write the answer.")
    Booking.lock(question.booking_id)
    still_open = Question.objects.filter(pk=question.pk, answered_at=None)
    if not still_open.update(answer=text.strip(), answered_by=staff, answered_at=timezone.now()):
        raise Stale("This question has already been answered.")
    events.record("finance.was_answered", question, actor=actor)
    raise_alert(Topic.ANSWERED, question.request.summary)
