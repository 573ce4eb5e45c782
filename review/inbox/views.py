"""The inbox list, and the page on which staff work on one conversation.

That page is one HTML form with many buttons. Most post to `act`, which autosaves the whole form and
then runs the handler that `@action` registered under the button's name.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from approvals import questions
from approvals.models import Question
from rebooking import door as booking_door
from rebooking import entitlements
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form
from rebooking.core.models import Role
from rebooking.core.money import Money, clean_currency
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy import KILL_SWITCH
from rebooking.models import Flight, Offer
from rebooking.models.offers import describe_assistance
from rebooking.offers import holds
from review.conversations import handover, party_wording, thread
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import casework, flights, forms, ownership, replies, saved_replies, triage
from review.inbox.forms import Typed
from review.inbox.ownership import Tray
from review.inbox.scope import Scope
from review.inbox.wordings import Attachment, Facts
from review.models import Conversation, Handover, Message, Review

_MAX_SIDEBAR_ROWS = 20
"""How many of passengers in danger, Finance's questions and callbacks the inbox lists."""

Values = dict[str, Any]
Handler = Callable[[Conversation, Values, Actor], str]
_INBOX = "review:inbox"


# The list


@for_roles(*CONTACT_CENTRE)
def inbox(request: StaffRequest) -> HttpResponse:
    """List one tray of the inbox, with Finance's open questions and the callbacks that are owed."""
    tray, filters = Tray.named(request.GET.get("tray", "")), triage.Filters.read(request.GET)
    counts = {tab: ownership.in_tray(tab, request.user).count() for tab in Tray}
    in_tray = ownership.in_tray(tray, request.user)
    groups = triage.groups(in_tray, filters)
    grouped_by = next((facet for facet in groups if facet == request.GET.get("group")), None)
    listed = ownership.in_order(in_tray.filter(filters.condition))
    page = paginate(request, listed, count=None if filters else counts[tray])
    asked = questions.unanswered().select_related(
        "asked_by",
        "request__booking__conversation",
        "request__offer__made_by",
        "request__offer__shown_by",
    )
    calls = casework.open_callbacks().select_related("conversation__booking", "author")
    in_danger = (
        ownership.with_staff().filter(ownership.IN_DANGER).select_related("booking", "owner")
    )
    context = {
        "in_danger": in_danger.prefetch_related("booking__passengers").order_by("waiting_since")[
            :_MAX_SIDEBAR_ROWS
        ],
        "tray": tray,
        "counts": counts,
        "page": page,
        "rows": [] if grouped_by else ownership.as_rows(page),
        "filters": filters,
        "facets": [triage.chips(facet, found, filters) for facet, found in groups.items()],
        "grouped_by": grouped_by,
        "groups": groups[grouped_by] if grouped_by else [],
        "own": ownership.in_order(ownership.unanswered().filter(owner=request.user)).first(),
        "questions": asked[:_MAX_SIDEBAR_ROWS],
        "callbacks": calls[:_MAX_SIDEBAR_ROWS],
        "callbacks_owed": calls.count(),
    }
    return render(request, "review/inbox/inbox.html", context)


@require_POST
@for_roles(*CONTACT_CENTRE)
def take_next(request: StaffRequest) -> HttpResponse:
    """Take the most urgent conversation in the pool, and open it."""
    filters = triage.Filters.read(request.GET)
    if conversation := ownership.take_next(among=filters.condition, actor=Actor.signed_in(request)):
        return redirect(conversation)
    who = "in that group" if filters else "who is waiting"
    messages.info(request, f"Everyone {who} has someone already.")
    return redirect("review:inbox")


# A conversation's page


@for_roles(*CONTACT_CENTRE)
def conversation_page(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    """Show a conversation. A poll gets 204 if nothing has changed."""
    if request.htmx and request.GET.get("v") == thread.version(conversation_id):
        return HttpResponse(status=204)
    return _render_conversation(request, conversation_id)


def _render_conversation(
    request: StaffRequest, conversation_id: UUID, refusal: Refusal | None = None, panel: str = ""
) -> HttpResponse:
    """Render the conversation's page, with any `refusal` shown in the part named by `panel`."""
    version = thread.version(conversation_id)
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    seen = {"seen": conversation.last_spoken, "seen_handover": handover.latest_id(conversation)}
    unanswered = _unanswered_handover(conversation)
    rights = entitlements.of_booking(conversation.booking)
    may_reply = not request.user.roles.isdisjoint(CONTACT_CENTRE)
    context = {
        "conversation": conversation,
        "booking": conversation.booking,
        "version": version,
        "seen": seen,  # Read first, so that the timeline shows at least this much.
        "is_rejecting": _is_rejecting(request, conversation),
        "timeline": casework.timeline(conversation),
        "handover": unanswered,
        "rights": rights,
        "needs": [
            (passenger, describe_assistance([passenger]))
            for passenger in conversation.booking.passengers.all()
        ],
        "questions": questions.unanswered().filter(request__booking=conversation.booking),
        "refusal": refusal,
        "panel": panel or request.GET.get("open", ""),
    }
    if may_reply and not request.htmx:  # A poll needs only the timeline.
        context |= _form_context(request, conversation, unanswered) | _rulings_context(
            request, rights
        )
    status = refusal.status if refusal else 200
    return render(request, "review/inbox/conversation.html", context, status=status)


def _is_rejecting(request: StaffRequest, conversation: Conversation) -> bool:
    """Return whether the user has rejected this conversation's draft, and can still undo that."""
    pending = request.user.reviews.filter(verdict=Review.Verdict.REJECTED, due_at__isnull=False)
    is_in_review = conversation.state == Conversation.State.IN_REVIEW
    return is_in_review and pending.filter(draft__conversation=conversation).exists()


def _unanswered_handover(conversation: Conversation) -> Handover | None:
    """Return the latest hand-over, unless staff have replied since."""
    latest = conversation.handovers.last() if conversation.is_with_staff else None
    from_staff = conversation.messages.filter(role=Message.Role.STAFF, is_announcement=False)
    return None if latest and from_staff.filter(at__gt=latest.at).exists() else latest


def _form_context(
    request: StaffRequest, conversation: Conversation, unanswered: Handover | None
) -> dict[str, Any]:
    """Return the template context for the page's form, filled in with what was autosaved."""
    booking, kept = conversation.booking.snapshot(), forms.unsent_of(conversation, request.user)
    typed = Typed(kept.fields)
    if "text" in request.POST:  # Use what was posted, since autosave cuts long values short.
        for name in forms.AUTOSAVED_FIELDS & set(request.POST):
            typed.setlist(name, request.POST.getlist(name))
    if unanswered and request.GET.get("candidate") and not KILL_SWITCH.get():
        _insert_suggested_reply(unanswered, typed)
    shown = booking.offers.filter(state=Offer.State.SHOWN).prefetch_related("legs__flight")
    scope = Scope.chosen(booking, typed.getlist("only"), typed.get("direction") or "")
    likely, others = saved_replies.for_conversation(conversation, actor=Actor.signed_in(request))
    return {
        "has_form": True,
        "likeliest": likely[:1],
        "other_saved": [*likely[1:], *others],
        "typed": typed.dict(),
        "ticked": typed.getlist("flights"),
        "kept_receipt": kept.receipt_name,
        "scope": scope,
        "found": flights.find(scope, typed, actor=Actor.signed_in(request)),
        "most_flights": holds.MAX_ITINERARIES,
        "money": {name: label for name, (label, *_) in replies.MONEY.items()},
        "shown": shown,
        "channels": booking_door.STAFF_CHANNELS,
        "colleagues": ownership.contact_centre().exclude(pk=request.user.pk).order_by("username"),
    }


def _rulings_context(request: StaffRequest, rights: entitlements.Rights) -> dict[str, Any]:
    """Return the template context for the questions about rights that a person must settle."""
    unexplained = (flight for question in rights.questions for flight in question.unexplained)
    return {
        "disputed": [question for question in rights.for_staff if question.takes_a_sum],
        "unexplained": list(dict.fromkeys(unexplained)),
        "cause_rulings": forms.CAUSE_RULINGS,
        "is_lead": Role.LEAD in request.user.roles,
    }


def _insert_suggested_reply(source: Handover, typed: Typed) -> None:
    """Add the hand-over's suggested reply below what is typed. A reload does not add it again."""
    if typed.get("started_from") != str(source.pk) or not typed.get("text"):
        typed["text"] = f"{typed.get('text', '')}\n\n{source.candidate_reply}".strip()
        typed["started_from"] = str(source.pk)


# Posting its form


@dataclass(frozen=True)
class Action:
    """One button on the conversation's page."""

    handler: Handler
    """Does the work, and returns the success message."""
    form: type[Form]
    panel: str
    """The part of the page in which a refusal is shown."""
    then: str
    """Where to go on success: `_INBOX`, or else a suffix for this page's URL."""
    ends: str
    """If it ends the conversation for staff, its verb. It then asks about an unsent reply."""


class UnsentReply(Refusal):
    """A button would end the conversation while there is a reply in the box."""

    def __init__(self, name: str, verb: str) -> None:
        super().__init__("The reply that you typed has not been sent. Nothing changed.")
        self.button, self.verb = name, verb


ACTIONS: dict[str, Action] = {}


def action(
    name: str, form: type[Form] = Form, *, panel: str = "", then: str = "", ends: str = ""
) -> Callable[[Handler], Handler]:
    """Register a handler for the button that posts to `name`."""

    def register(handler: Handler) -> Handler:
        ACTIONS[name] = Action(handler, form, panel, then, ends)
        return handler

    return register


@require_POST
@for_roles(*CONTACT_CENTRE)
def act(request: StaffRequest, conversation_id: UUID, name: str) -> HttpResponse:
    """Autosave the page's form, and then run the named action."""
    conversation, chosen = get_object_or_404(Conversation, pk=conversation_id), ACTIONS[name]
    _autosave(request, conversation)
    if chosen.ends and request.POST.get("text", "").strip() and "unsent" not in request.POST:
        return _render_conversation(
            request, conversation_id, UnsentReply(name, chosen.ends), "reply"
        )
    try:
        with timezone.override(conversation.booking.zone):
            values = chosen.form(request.POST, request.FILES).values()
        ownership.finish_rejecting(conversation, actor=Actor.signed_in(request))
        with _unless_stale(conversation, values):
            done = chosen.handler(conversation, values, Actor.signed_in(request))
    except Refusal as refusal:
        return _render_conversation(request, conversation_id, refusal, chosen.panel)
    forms.clear_unsent(conversation, request.user, forms.names_in(chosen.form))
    if done:
        messages.success(request, done)
    return redirect(
        _INBOX if chosen.then == _INBOX else conversation.get_absolute_url() + chosen.then
    )


@require_POST
@for_roles(*CONTACT_CENTRE)
def autosave(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    """Autosave the page's form as staff type.

    Typing a reply also takes or keeps the conversation.
    """
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    _autosave(request, conversation)
    if request.POST.get("text", "").strip() or conversation.owner_id == request.user.pk:
        ownership.work_on(conversation, actor=Actor.signed_in(request))
    return HttpResponse(status=204)


@require_POST
@for_roles(*CONTACT_CENTRE)
def withdraw_card(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    """Withdraw an offer that the passenger has been sent."""
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    _autosave(request, conversation)
    with showing_refusals(request):
        card = forms.WithdrawalForm(request.POST).values()["card"]
        offer = replies.withdraw_offer(conversation, card, actor=Actor.signed_in(request))
        what = party_wording.summary(offer)
        messages.success(request, f"Withdrawn: {what}. The passenger has been told.")
    return redirect(conversation)


def _unless_stale(conversation: Conversation, form: Values) -> AbstractContextManager[None]:
    """Return a context that refuses the action if a hand-over came after the page was rendered."""
    seen = form.get("seen_handover")
    if seen is None:
        return nullcontext()
    return handover.lock_unless_newer(conversation, seen=seen)


def _autosave(request: StaffRequest, conversation: Conversation) -> None:
    if "text" in request.POST:  # Answers to Finance come from separate forms.
        receipt = request.FILES.get("receipt")
        forms.save_unsent(conversation, request.user, request.POST, forms.AUTOSAVED_FIELDS, receipt)


# Its buttons


@action("answer", forms.AnswerForm, panel="reply")
def _answer(conversation: Conversation, form: Values, actor: Actor) -> str:
    if form["kept_receipt"] and not form["receipt"]:
        unsent = forms.unsent_of(conversation, actor.require(*CONTACT_CENTRE))
        form["receipt"] = bytes(unsent.receipt)
    if not replies.was_just_sent(conversation, form["text"], seen=form["seen"], actor=actor):
        replies.send(
            conversation,
            form["text"],
            replies.Offering(
                **{field.name: form[field.name] for field in fields(replies.Offering)}
            ),
            agreed=form["agreed"],
            overruling=form["overruling"],
            seen=form["seen"],
            actor=actor,
        )
    return f"Sent to {conversation.booking.names}."


@action("answer-and-close", forms.AnswerForm, panel="reply", then=_INBOX)
@transaction.atomic
def _answer_and_close(conversation: Conversation, form: Values, actor: Actor) -> str:
    conversation.lock()
    if not replies.was_just_sent(conversation, form["text"], seen=form["seen"], actor=actor):
        _answer(conversation, form, actor)
        handover.close(conversation, seen=conversation.last_spoken, actor=actor)
    return f"Sent to {conversation.booking.names}, and closed."


@action("saved", forms.UseSavedReplyForm, panel="saved")
def _send_saved(conversation: Conversation, form: Values, actor: Actor) -> str:
    return _use_saved(conversation, form, actor, close=False)


def _use_saved(conversation: Conversation, form: Values, actor: Actor, *, close: bool) -> str:
    key, shown = form["saved_reply"].split()
    wording = saved_replies.named(key)
    with transaction.atomic():
        conversation.lock()
        if not saved_replies.was_just_sent(conversation, shown, seen=form["seen"], actor=actor):
            saved_replies.send(
                conversation, wording, shown=shown, close=close, seen=form["seen"], actor=actor
            )
    return f"Sent to {conversation.booking.names}{', and closed' if close else ''}."


@action("saved-and-close", forms.UseSavedReplyForm, panel="saved", then=_INBOX, ends="Close")
def _send_saved_and_close(conversation: Conversation, form: Values, actor: Actor) -> str:
    return _use_saved(conversation, form, actor, close=True)


@action("saved-edit", forms.UseSavedReplyForm, panel="saved", then="#text")
def _edit_saved(conversation: Conversation, form: Values, actor: Actor) -> str:
    """Add a saved reply's English below what is typed, and tick its cards."""
    staff, facts = actor.require(*CONTACT_CENTRE), Facts(conversation, actor=actor)
    filled = saved_replies.named(form["saved_reply"].split()[0]).fill(facts)
    typed = Typed(forms.unsent_of(conversation, staff).fields)
    if filled.english not in (text := str(typed.get("text", "")).replace("\r\n", "\n")):
        typed["text"] = f"{text}\n\n{filled.english}".strip()
    for attachment in filled.wording.attached:
        if attachment == Attachment.FLIGHTS:
            typed.setlist("flights", [option.key for option in facts.options])
        else:
            typed[attachment.value] = "on"
    forms.save_unsent(conversation, staff, typed, forms.AUTOSAVED_FIELDS)
    ownership.work_on(conversation, actor=actor)
    return ""


@action("search", then="?open=flights#flights")
@action("choose", then="?open=party#party")
@action("price", then="?open=money#money")
@action("start", then="?candidate=1#text")
@action("keep", then="#text")
def _reload(conversation: Conversation, form: Values, actor: Actor) -> str:
    """Handle buttons that only reload the page, which is rendered from what was just autosaved."""
    if conversation.owner == actor.staff:
        ownership.work_on(conversation, actor=actor)
    return ""


@action("take-over", forms.TakeOverForm)
def _take_over(conversation: Conversation, form: Values, actor: Actor) -> str:
    ownership.take(conversation, away_from=form["owner"], actor=actor)
    return "This conversation is yours, and the assistant stays silent."


@action("put-back", then=_INBOX)
def _put_back(conversation: Conversation, form: Values, actor: Actor) -> str:
    ownership.put_back(conversation, actor=actor)
    return f"{conversation.booking} is free for anyone to take."


@action("hand-back", forms.SeenForm, panel="reply", then=_INBOX, ends="Hand back")
def _hand_back(conversation: Conversation, form: Values, actor: Actor) -> str:
    handover.hand_back(conversation, seen=form["seen"], actor=actor)
    return f"{conversation.booking} is back with the assistant."


@action("close", forms.SeenForm, panel="reply", then=_INBOX, ends="Close")
def _close(conversation: Conversation, form: Values, actor: Actor) -> str:
    handover.close(conversation, seen=form["seen"], actor=actor)
    return f"Closed {conversation.booking}. It opens again if the passenger writes."


@action("close-self-served", then=_INBOX, ends="Close")
def _close_self_served(conversation: Conversation, form: Values, actor: Actor) -> str:
    handover.close_self_served(conversation, actor=actor)
    return f"Closed {conversation.booking}. It opens again if the passenger writes."


@action("consent", forms.ConsentForm, panel="consent")
def _record_consent(conversation: Conversation, form: Values, actor: Actor) -> str:
    offer = replies.record_consent(
        conversation, form["offer"], channel=form["channel"], seen=form["seen"], actor=actor
    )
    return f"Recorded, in your name, that the passenger accepted: {party_wording.summary(offer)}."


@action("note", forms.NoteForm, panel="note")
def _leave_a_note(conversation: Conversation, form: Values, actor: Actor) -> str:
    casework.add_note(conversation, form["private_note"], actor=actor)
    return "Noted. The passenger cannot see it."


@action("callback", forms.CallbackForm, panel="callback")
def _note_a_callback(conversation: Conversation, form: Values, actor: Actor) -> str:
    casework.add_callback(
        conversation,
        number=form["callback_number"],
        due_at=form["callback_due"],
        about=form["callback_about"],
        actor=actor,
    )
    return "The callback is in the inbox until someone has made it."


@action("called", forms.CallMadeForm)
def _mark_called(conversation: Conversation, form: Values, actor: Actor) -> str:
    if (callback := conversation.callbacks.filter(pk=form["callback"]).first()) is None:
        raise Invalid("This conversation has no such callback.")
    casework.complete_callback(callback, actor=actor)
    return "The callback is done."


@action("transfer", forms.ColleagueForm, panel="transfer", then=_INBOX)
def _transfer(conversation: Conversation, form: Values, actor: Actor) -> str:
    transfer = casework.transfer_to_colleague(
        conversation, form["colleague"], note=form["transfer_note"], seen=form["seen"], actor=actor
    )
    return f"{conversation.booking} is now with {transfer.colleague}."


@action("helpdesk", forms.HelpdeskForm, panel="transfer", then=_INBOX, ends="Pass it on")
def _send_to_the_helpdesk(conversation: Conversation, form: Values, actor: Actor) -> str:
    transfer = casework.transfer_to_helpdesk(
        conversation, form["ticket"], note=form["transfer_note"], seen=form["seen"], actor=actor
    )
    return f"The passenger on {conversation.booking} has the reference {transfer.ticket}."


@action("settle", forms.RulingForm, panel="settle", then="?open=money")
def _settle(conversation: Conversation, form: Values, actor: Actor) -> str:
    amount = Money.parse(form["ruling_amount"], clean_currency(form["ruling_currency"]))
    replies.check_sum(conversation.booking, amount, confirmed=form["confirmed_sum"])
    entitlements.settle(
        conversation.booking, form["ruling_question"], amount, note=form["ruling_note"], actor=actor
    )
    return f"Settled at {amount} for each passenger. Nothing is offered until you send it."


@action("settle-cause", forms.CauseForm, panel="settle", then="?open=money")
def _settle_cause(conversation: Conversation, form: Values, actor: Actor) -> str:
    theirs = Flight.objects.filter(segments__booking=conversation.booking_id)
    if (flight := theirs.filter(pk=form["cause_flight"]).first()) is None:
        raise Invalid("That flight is not on this booking.")
    entitlements.settle_cause(flight, form["cause"], note=form["cause_note"], actor=actor)
    return f"The cause is settled for everyone on {flight}."


@action("answer-finance", forms.QuestionForm)
def _answer_finance(conversation: Conversation, form: Values, actor: Actor) -> str:
    about_this = Question.objects.filter(request__booking=conversation.booking_id)
    if (question := about_this.filter(pk=form["question"]).first()) is None:
        raise Invalid("Finance has asked no such question about this booking.")
    questions.answer(question, form["answer"], actor=actor)
    return "Finance has your answer."
