"""Which language a passenger's pages are in, and storing it so that e-mails and texts follow.

A device on which they switched keeps that language, so people who share a booking can each read
their own.
"""

from uuid import UUID

from django.db import transaction
from django.http import HttpRequest

from rebooking.core import browser_language, events, languages
from rebooking.core.actors import Actor
from review.models import Conversation
from review.portal import access_tokens

_CONVERSATIONS = Conversation.objects.select_related("booking")


def for_page(request: HttpRequest, conversation: Conversation | None) -> str:
    return browser_language.choose(request, *_own(conversation))


def for_error_page(request: HttpRequest) -> str:
    """Like `for_page`, but it finds the conversation from the route. Staff's routes get English."""
    route = request.resolver_match.kwargs if request.resolver_match else {}
    conversation_id, conversation = route.get("conversation_id"), None
    if conversation_id and access_tokens.is_held_by(request, conversation_id):
        conversation = _CONVERSATIONS.filter(pk=conversation_id).first()
    return browser_language.for_error_page(request, *_own(conversation))


def switch(request: HttpRequest, conversation: Conversation, code: str, *, actor: Actor) -> None:
    """Store the language that they chose, with their booking's or browser's region for it."""
    tag = browser_language.with_region(code, request, conversation.booking.language)
    _store(conversation, tag, replace=True, actor=actor)


def adopt(request: HttpRequest, conversation_id: UUID, *, actor: Actor) -> None:
    """If no language is stored, store the one that this device switched to.

    Failing that, store the browser's, unless that is English or the booking has its own.
    """
    switched = browser_language.switched_to(request)
    tag = switched or browser_language.preferred(request)
    if not switched and languages.base(tag) in ("", languages.ENGLISH):
        return
    conversation = _CONVERSATIONS.filter(pk=conversation_id, language="").first()
    if conversation and (switched or not languages.supported(conversation.booking.language)):
        _store(conversation, for_page(request, conversation), replace=False, actor=actor)


@transaction.atomic
def _store(conversation: Conversation, tag: str, *, replace: bool, actor: Actor) -> None:
    conversation.lock()
    if conversation.language != tag and (replace or not conversation.language):
        conversation.language = tag
        conversation.save(update_fields=["language"])
        events.record("conversation.language_changed", conversation, actor=actor, language=tag)


def _own(conversation: Conversation | None) -> tuple[str, ...]:
    return (conversation.language, conversation.booking.language) if conversation else ()
