"""What every page behind a pass shares: checking the pass, and acting on a form."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from rebooking.core.errors import NotAllowed, Refusal
from review.portal import access_tokens, pages

View = Callable[..., HttpResponse]


def with_pass(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, conversation_id: UUID, **route: Any) -> HttpResponse:
        linked = request.GET.get("pass", "")
        if request.method == "GET" and access_tokens.is_valid(linked, conversation_id):
            response = access_tokens.admit(conversation_id, linked)
        elif access_tokens.is_held_by(request, conversation_id):
            response = view(request, conversation_id, **route)
        elif request.headers.get("HX-Request"):
            response = HttpResponseClientRefresh()
        else:
            problem = NotAllowed("To open this conversation, tell us which booking is yours.")
            response = pages.show(request, "find", {"problem": problem})
        add_never_cache_headers(response)
        return response

    return guarded


def action(change: Callable[..., None]) -> View:
    """Make a view of a function that changes something, or raises a Refusal to explain."""

    @require_POST
    @with_pass
    @wraps(change)
    def view(request: HttpRequest, conversation_id: UUID, **route: Any) -> HttpResponse:
        try:
            change(request, pages.conversation_or_404(conversation_id), **route)
        except Refusal as refusal:
            return pages.trip(request, conversation_id, problem=refusal)
        if request.headers.get("HX-Request"):
            return pages.trip(request, conversation_id)
        return to_the_latest(conversation_id)

    return view


def to_the_latest(conversation_id: UUID) -> HttpResponse:
    return redirect(f"{access_tokens.page_url(conversation_id)}#latest")
