"""This app's part in erasure.

Messages, drafts and reviews lose their words and keep their rows, because oversight counts them.
"""

from collections.abc import Callable

from django.db.models import OuterRef, Q, QuerySet, Subquery

from rebooking.models import Acceptance, Offer
from rebooking.privacy import inventory
from rebooking.privacy.erasure import still_to_fly
from rebooking.privacy.inventory import Blocker, Bookings, Erased, Exported, Kept, Rows, overwrite
from review.models import (
    Callback,
    Conversation,
    Draft,
    Handover,
    Letter,
    Message,
    Note,
    Overrule,
    Review,
    SecondLook,
    Transfer,
    Unsent,
)

State = Conversation.State


def _messages(bookings: Bookings) -> QuerySet[Message]:
    return Message.objects.filter(conversation__booking__in=bookings).exclude(text="")


def _notices_that_stay(bookings: Bookings) -> Q:
    accepted = Acceptance.objects.filter(offer__booking__in=bookings).values("offer__booking")
    return Q(role=Message.Role.NOTICE) & (
        Q(conversation__booking__in=accepted) | Q(conversation__booking__in=still_to_fly(bookings))
    )


def _words_of_consent(bookings: Bookings) -> Q:
    """Where staff took a passenger's “yes” in the conversation as consent to money."""
    before_it = Message.objects.filter(
        conversation__booking=OuterRef("offer__booking"),
        role=Message.Role.PASSENGER,
        at__lte=OuterRef("at"),
    )
    consents = (
        Acceptance.objects.filter(offer__booking__in=bookings, channel=Acceptance.Channel.CHAT)
        .exclude(offer__kind=Offer.Kind.ITINERARY)
        .annotate(said=Subquery(before_it.order_by("-number").values("pk")[:1]))
    )
    return Q(pk__in=[each for each in consents.values_list("said", flat=True) if each])


def _cards_not_taken(bookings: Bookings) -> Rows:
    shown = Message.offers.through.objects.filter(message__conversation__booking__in=bookings)
    return shown.filter(message__text="", offer__acceptance=None)


def _conversations(bookings: Bookings, *conditions: Q) -> QuerySet[Conversation]:
    return Conversation.objects.filter(*conditions, booking__in=bookings)


def _where(why: str, condition: Q, *, only_on_request: bool = False) -> Blocker:
    return Blocker(
        why,
        lambda ids: _conversations(ids, condition).values_list("booking", flat=True),
        only_on_request,
    )


def _theirs(rows: Rows) -> Callable[[Bookings], Rows]:
    return lambda ids: rows.filter(conversation__booking__in=ids)


def _all(label: str, rows: Rows) -> Erased:
    return Erased(label, _theirs(rows))


_OWED_AN_ANSWER = Q(waiting_since__isnull=False) | Q(state__in=Conversation.WITH_THE_ASSISTANT)
_LEFT_WITH_STAFF = Q(state=State.WITH_STAFF, waiting_since=None)

INVENTORY: list[inventory.Entry] = [
    Exported("messages", _messages, "at role text"),
    Exported("handovers", _theirs(Handover.objects.all()), "at reason"),
    Exported("staff_notes", _theirs(Note.objects.all()), "at text"),
    Exported("transfers", _theirs(Transfer.objects.all()), "at text ticket"),
    Exported("callbacks", _theirs(Callback.objects.all()), "at number text done_at"),
    _where("The passenger is waiting for an answer.", _OWED_AN_ANSWER),
    _where(
        "The passenger is owed a call.",
        Q(callbacks__isnull=False, callbacks__done_at__isnull=True),
    ),
    # One that staff answered and never closed must not be kept for ever.
    _where(
        "Staff have the conversation, and have yet to close it or hand it back.",
        _LEFT_WITH_STAFF,
        only_on_request=True,
    ),
    Erased(
        "",
        lambda ids: _conversations(ids, _LEFT_WITH_STAFF),
        overwrite(state=State.CLOSED, owner=None, owner_active_at=None, ticket=""),
    ),
    Erased(
        "Messages",
        lambda ids: _messages(ids).exclude(_notices_that_stay(ids) | _words_of_consent(ids)),
        overwrite(text="", citations=[], form_key=""),
    ),
    Erased("", _cards_not_taken),
    Erased(
        "Drafts, with their edits and findings",
        lambda ids: Draft.objects.filter(conversation__booking__in=ids).exclude(text="", edit=""),
        overwrite(text="", uncertain="", findings=[], edit="", dropped="", to_tell=None),
    ),
    Erased(
        "Reviewers' wording",
        lambda ids: Review.objects.filter(draft__conversation__booking__in=ids).exclude(
            text="", overrule=""
        ),
        overwrite(text="", overrule="", overruled=[]),
    ),
    Erased(
        "Reasons for overruling the checks",
        lambda ids: Overrule.objects.filter(message__conversation__booking__in=ids),
    ),
    Erased(
        "",
        lambda ids: SecondLook.objects.filter(
            review__draft__conversation__booking__in=ids, at=None
        ),
    ),
    Erased(
        "Notes from second looks",
        lambda ids: SecondLook.objects.filter(review__draft__conversation__booking__in=ids).exclude(
            note=""
        ),
        overwrite(note=""),
    ),
    _all("Hand-over notes", Handover.objects.all()),
    _all("Private notes", Note.objects.all()),
    _all("Transfers", Transfer.objects.all()),
    _all("Callbacks, with their phone numbers", Callback.objects.all()),
    _all("Answers that staff began and never sent", Unsent.objects.all()),
    _all("E-mails not yet sent", Letter.objects.all()),
    Kept(
        "Notices",
        lambda ids: _messages(ids).filter(_notices_that_stay(ids)),
        "They show what the passenger was told of their trip and money, in fixed words.",
    ),
    Kept(
        "Messages that gave consent",
        lambda ids: _messages(ids).filter(_words_of_consent(ids)),
        "Staff accepted money for the passenger on these words.",
    ),
]
