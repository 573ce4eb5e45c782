"""A conversation's page."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from approvals import questions
from rebooking import entitlements
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.core.policy import KILL_SWITCH
from rebooking.door import acceptance
from rebooking.models import Offer
from rebooking.models.marks import assistance
from rebooking.offers import holds, quotes
from review.conversations import thread
from review.conversations.handover import CONTACT_CENTRE, last_arrival
from review.inbox import flights, forms, ownership, replies, timeline, unsent
from review.inbox.unsent import Typed
from review.models import Conversation, Handover, Message, Review


@for_roles(*CONTACT_CENTRE)
def conversation_page(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    if request.htmx and request.GET.get("v") == thread.version(conversation_id):
        return HttpResponse(status=204)
    return draw(request, conversation_id)


def draw(
    request: StaffRequest, conversation_id: UUID, refusal: Refusal | None = None, panel: str = ""
) -> HttpResponse:
    """`panel` is the part of the page where the refusal belongs."""
    version = thread.version(conversation_id)
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    seen = {"seen": conversation.last_spoken, "seen_handover": last_arrival(conversation)}
    handover = _still_to_answer(conversation)
    rights = entitlements.of_booking(conversation.booking)
    may_reply = not request.user.roles.isdisjoint(CONTACT_CENTRE)
    context = {
        "conversation": conversation,
        "booking": conversation.booking,
        "version": version,
        "seen": seen,  # Read before the timeline, which may then show more but never less.
        "is_rejecting": _is_rejecting(request, conversation),
        "timeline": timeline.of(conversation),
        "handover": handover,
        "rights": rights,
        "needs": [(each, assistance([each])) for each in conversation.booking.passengers.all()],
        "questions": questions.unanswered().filter(request__booking=conversation.booking),
        "refusal": refusal,
        "panel": panel or request.GET.get("open", ""),
    }
    if may_reply and not request.htmx:  # A poll takes only the timeline.
        context |= _form(request, conversation, handover) | _settling(request, rights)
    status = refusal.status if refusal else 200
    return render(request, "review/inbox/conversation.html", context, status=status)


def _is_rejecting(request: StaffRequest, conversation: Conversation) -> bool:
    """Their rejection of its draft is still within its time to undo."""
    pending = request.user.reviews.filter(verdict=Review.Verdict.REJECTED, due_at__isnull=False)
    is_in_review = conversation.state == Conversation.State.IN_REVIEW
    return is_in_review and pending.filter(draft__conversation=conversation).exists()


def _still_to_answer(conversation: Conversation) -> Handover | None:
    handover = conversation.handovers.last() if conversation.is_with_staff else None
    replies = conversation.messages.filter(role=Message.Role.STAFF)
    return None if handover and replies.filter(at__gt=handover.at).exists() else handover


def _form(
    request: StaffRequest, conversation: Conversation, handover: Handover | None
) -> dict[str, Any]:
    booking, kept = conversation.booking, unsent.of(conversation, request.user)
    typed = Typed(kept.fields)
    if "text" in request.POST:  # In full, even where it was too long to keep.
        for name in forms.KEPT & set(request.POST):
            typed.setlist(name, request.POST.getlist(name))
    if handover and request.GET.get("candidate") and not KILL_SWITCH.get():
        _start_from(handover, typed)
    shown = booking.offers.filter(state=Offer.State.SHOWN).prefetch_related("legs__flight")
    return {
        "has_form": True,
        "typed": typed.dict(),
        "ticked": typed.getlist("flights"),
        "kept_receipt": kept.receipt_name,
        "found": flights.find(booking, typed, actor=Actor.signed_in(request)),
        "most_flights": holds.MOST_ITINERARIES,
        "cancelling": quotes.for_cancelling(booking),
        "money": {name: label for name, (label, *_) in replies.MONEY.items()},
        "shown": shown,
        "channels": acceptance.STAFF_CHANNELS,
        "colleagues": ownership.contact_centre().exclude(pk=request.user.pk).order_by("username"),
    }


def _settling(request: StaffRequest, rights: entitlements.Rights) -> dict[str, Any]:
    unexplained = (flight for each in rights.questions for flight in each.unexplained)
    return {
        "disputed": [each for each in rights.for_staff if each.takes_a_sum],
        "unexplained": list(dict.fromkeys(unexplained)),
        "is_lead": Role.LEAD in request.user.roles,
    }


def _start_from(handover: Handover, typed: Typed) -> None:
    """Below anything that they have typed, and only once, however often the page is reloaded."""
    if typed.get("started_from") != str(handover.pk) or not typed.get("text"):
        typed["text"] = f"{typed.get('text', '')}\n\n{handover.candidate_reply}".strip()
        typed["started_from"] = str(handover.pk)
