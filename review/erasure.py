"""The personal data that this app holds, and what exporting or erasing a booking does with it.

Erased messages, drafts and reviews lose their text but keep their rows, because oversight counts
them. `rebooking.privacy.inventory` defines the kinds of entry.
"""

from collections.abc import Callable

from django.db.models import OuterRef, Q, QuerySet, Subquery

from rebooking.models import Acceptance, Leg, Offer, Segment
from rebooking.privacy import inventory
from rebooking.privacy.erasure import still_to_fly, with_money
from rebooking.privacy.inventory import Blocker, Bookings, Erased, Exported, Kept, Rows, overwrite
from review.models import (
    Callback,
    Conversation,
    Delivery,
    Draft,
    Handover,
    Letter,
    Message,
    Note,
    Overrule,
    Recipient,
    Review,
    SecondLook,
    Transfer,
    Unsent,
)

State = Conversation.State


def _messages(bookings: Bookings) -> QuerySet[Message]:
    return Message.objects.filter(conversation__booking__in=bookings).exclude(text="")


def _notices_that_stay(bookings: Bookings) -> Q:
    """Match the notices of bookings that have an accepted offer, or a flight still to come."""
    accepted = Acceptance.objects.filter(offer__booking__in=bookings).values("offer__booking")
    return Q(role=Message.Role.NOTICE) & (
        Q(conversation__booking__in=accepted) | Q(conversation__booking__in=still_to_fly(bookings))
    )


def _notices_with_names(bookings: Bookings) -> QuerySet[Message]:
    """Return the notices that may name passengers whose names a request erases.

    A notice names passengers only when something is for part of their party.
    """
    offers = Offer.objects.filter(booking__in=bookings)
    legs = Leg.objects.filter(offer__booking__in=bookings)
    apart = Segment.objects.filter(booking__in=bookings, group__gt=0)
    names_some = (
        Q(conversation__booking__in=offers.exclude(passenger_ids=[]).values("booking"))
        | Q(conversation__booking__in=legs.exclude(passenger_ids=[]).values("offer__booking"))
        | Q(conversation__booking__in=apart.values("booking"))
    )
    notices = _messages(bookings).filter(names_some, _notices_that_stay(bookings))
    return notices.exclude(conversation__booking__in=still_to_fly(bookings)).exclude(
        conversation__booking__in=with_money(bookings)
    )


def _consent_messages(bookings: Bookings) -> Q:
    """Match the passenger's messages that staff recorded as a yes to an offer of money."""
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
    return Q(pk__in=[pk for pk in consents.values_list("said", flat=True) if pk])


def _unaccepted_cards(bookings: Bookings) -> Rows:
    """Return the links from erased messages to offers that were never accepted."""
    shown = Message.offers.through.objects.filter(message__conversation__booking__in=bookings)
    return shown.filter(message__text="", offer__acceptance=None)


def _conversations(bookings: Bookings, *conditions: Q) -> QuerySet[Conversation]:
    return Conversation.objects.filter(*conditions, booking__in=bookings)


def _blocked_while(why: str, condition: Q, *, only_on_request: bool = False) -> Blocker:
    """Return an entry that postpones erasure while the conversation matches `condition`."""
    return Blocker(
        why,
        lambda ids: _conversations(ids, condition).values_list("booking", flat=True),
        only_on_request,
    )


def _for_bookings(rows: Rows) -> Callable[[Bookings], Rows]:
    """Return a function that narrows `rows` to the given bookings."""
    return lambda ids: rows.filter(conversation__booking__in=ids)


def _deleted(label: str, rows: Rows) -> Erased:
    """Return an entry that deletes all of the bookings' `rows`."""
    return Erased(label, _for_bookings(rows))


_OWED_AN_ANSWER = Q(waiting_since__isnull=False) | Q(state__in=Conversation.WITH_THE_ASSISTANT)
_LEFT_WITH_STAFF = Q(state=State.WITH_STAFF, waiting_since=None)

INVENTORY: list[inventory.Entry] = [
    Exported("messages", _messages, "at role text language translations"),
    Exported("handovers", _for_bookings(Handover.objects.all()), "at reason"),
    Exported("staff_notes", _for_bookings(Note.objects.all()), "at text"),
    Exported("transfers", _for_bookings(Transfer.objects.all()), "at text ticket"),
    Exported("callbacks", _for_bookings(Callback.objects.all()), "at number text done_at"),
    Exported("emails_and_texts", _for_bookings(Delivery.objects.all()), "at address opened_at"),
    _blocked_while("The passenger is waiting for an answer.", _OWED_AN_ANSWER),
    _blocked_while(
        "The passenger is owed a call.",
        Q(callbacks__isnull=False, callbacks__done_at__isnull=True),
    ),
    # Only for an erasure that was asked for: retention must not keep for ever a conversation that
    # staff answered and never closed.
    _blocked_while(
        "Staff have the conversation, and have yet to close it or hand it back.",
        _LEFT_WITH_STAFF,
        only_on_request=True,
    ),
    Erased(
        "",
        lambda ids: _conversations(ids, _LEFT_WITH_STAFF),
        overwrite(
            state=State.CLOSED, owner=None, owner_active_at=None, ticket="", self_served=None
        ),
    ),
    Erased(
        "Messages",
        lambda ids: _messages(ids).exclude(_notices_that_stay(ids) | _consent_messages(ids)),
        overwrite(text="", translations={}, citations=[], form_key=""),
    ),
    Erased(
        "Notices of a divided party, which name its passengers",
        _notices_with_names,
        overwrite(text="", translations={}),
        only_on_request=True,
    ),
    Erased("", _unaccepted_cards),
    Erased(
        "Drafts, with their edits and findings",
        lambda ids: Draft.objects.filter(conversation__booking__in=ids).exclude(text="", edit=""),
        overwrite(
            **dict.fromkeys(("text", "translation", "edit", "translation_edit"), ""),
            uncertain="",
            wording="",
            blanks=[],
            findings=[],
            dropped="",
            to_tell=None,
        ),
    ),
    Erased(
        "Reviewers' wording",
        lambda ids: Review.objects.filter(draft__conversation__booking__in=ids).exclude(
            text="", overrule=""
        ),
        overwrite(text="", translation="", overrule="", overruled=[]),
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
    _deleted("Hand-over notes", Handover.objects.all()),
    _deleted("Private notes", Note.objects.all()),
    _deleted("Transfers", Transfer.objects.all()),
    _deleted("Callbacks, with their phone numbers", Callback.objects.all()),
    _deleted("Answers that staff began and never sent", Unsent.objects.all()),
    Erased(
        "Their rows in replies to a group",
        lambda ids: Recipient.objects.filter(booking__in=ids),
    ),
    _deleted("E-mails and texts not yet sent", Letter.objects.all()),
    _deleted("Records of e-mails and texts, with their addresses", Delivery.objects.all()),
    Kept(
        "Notices",
        lambda ids: (
            _messages(ids).filter(_notices_that_stay(ids)).exclude(pk__in=_notices_with_names(ids))
        ),
        "They show what the passenger was told of their trip and money, in fixed words.",
    ),
    Kept(
        "Messages that gave consent",
        lambda ids: _messages(ids).filter(_consent_messages(ids)),
        "Staff accepted money for the passenger on these words.",
    ),
]
