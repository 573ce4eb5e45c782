"""The list of saved replies, and the page on which a lead writes one."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, showing_refusals
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import saved_replies, wordings
from review.inbox.forms import SavedReplyForm
from review.inbox.wordings import Attachment, Wording
from review.models import Topic

_LIST = "review:saved_replies"


@for_roles(*CONTACT_CENTRE)
def listing(request: StaffRequest) -> HttpResponse:
    """List the saved replies, with the retired ones last."""
    context = {
        "saved": sorted(saved_replies.every().values(), key=lambda wording: wording.is_retired),
        "is_lead": Role.LEAD in request.user.roles,
    }
    return render(request, "review/inbox/saved_replies.html", context)


@for_roles(Role.LEAD)
def edit(request: StaffRequest, key: str = "") -> HttpResponse:
    """Add a saved reply, or change the one with this key."""
    if (wording := saved_replies.every().get(key) if key else Wording("")) is None:
        raise Http404
    has_a_condition = wording.only_if is not None
    typed = {f"text_{code}": text for code, text in wording.by_language} if key else {}
    with showing_refusals(request) as page:
        if request.method == "POST":
            posted, typed = request.POST, request.POST.dict()
            wording = Wording(
                posted.get("text", ""),
                title=posted.get("title", ""),
                topics=posted.getlist("answers"),
                attached=[one for one in Attachment if one in posted.getlist("attached")],
                settles="settles" in posted,
            )
            values = SavedReplyForm(posted).values()
            del values["saved_reply"]
            row = saved_replies.save(key=key, **values, actor=Actor.signed_in(request))
            messages.success(request, f"Saved “{row.title}”.")
            return redirect(_LIST)
    context = {
        "key": key,
        "has_a_condition": has_a_condition,
        "wording": wording,
        "text": wording.text,
        "translations": SavedReplyForm.boxes(typed),
        "placeholders": wordings.PLACEHOLDERS,
        "topics": Topic.choices,
        "attachments": Attachment.choices,
    }
    return render(request, "review/inbox/saved_reply.html", context, status=page.status)


@require_POST
@for_roles(Role.LEAD)
def set_retired(request: StaffRequest, key: str, is_retired: bool) -> HttpResponse:
    """Retire a saved reply, or bring it back."""
    with showing_refusals(request):
        saved_replies.set_retired(key, is_retired, actor=Actor.signed_in(request))
        messages.success(request, "Retired." if is_retired else "It is in use again.")
    return redirect(_LIST)
