"""Saved replies: the starters and the leads' own, which of them fit a passenger, and sending one.

`best_for` says which one answers a hand-over, and `send` takes it through the door.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count

from django.db import transaction
from django.utils.text import slugify

from rebooking.core import events, languages
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, NotFound, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.phrases import listed
from rebooking.models import Offer
from review import door
from review.checks import Backing, objections
from review.conversations import handover
from review.inbox import replies, wordings
from review.inbox.starter_replies import STARTERS
from review.inbox.wordings import Attachment, DoesNotFit, Facts, Filled, Wording
from review.models import MAX_TITLE_LENGTH, Conversation, Message, SavedReply, Topic

_OWN = "own-"
_MAX_KEY_STEM = 60
_CHANGED = "This reply or their records have changed since it was shown. Read it again."


# The library


def every() -> dict[str, Wording]:
    """Return every saved reply by key, retired or not. The leads' own come first."""
    starters = {starter.key: starter for starter in STARTERS}
    stored = {
        row.key: _wording(row, starters.get(row.key)) for row in SavedReply.objects.order_by("pk")
    }
    own = {key: wording for key, wording in stored.items() if key not in starters}
    return own | starters | stored


def in_use() -> list[Wording]:
    return [wording for wording in every().values() if not wording.is_retired]


def named(key: str) -> Wording:
    """Return a saved reply that is in use, or raise `Stale`."""
    wording = every().get(key)
    if wording is None or wording.is_retired:
        raise Stale("That saved reply is no longer in use.")
    return wording


def _wording(row: SavedReply, starter: Wording | None) -> Wording:
    if starter and not row.text:
        return replace(starter, is_retired=row.is_retired)
    return Wording(
        row.text,
        row.translations,
        key=row.key,
        title=row.title,
        topics=row.topics,
        attached=[Attachment(name) for name in row.attached],
        settles=row.settles,
        only_if=starter.only_if if starter else None,
        is_retired=row.is_retired,
    )


@transaction.atomic
def save(
    *,
    key: str = "",
    title: str,
    text: str,
    translations: Mapping[str, str] | None = None,
    answers: Collection[str] = (),
    attached: Collection[str] = (),
    settles: bool = False,
    translations_agree: bool = False,
    actor: Actor,
) -> SavedReply:
    """Add a saved reply or, with `key`, change one. `answers` are its topics.

    A translation that is left as it was, under new English, needs `translations_agree`.
    """
    actor.require(Role.LEAD)
    if not 0 < len(title := " ".join(title.split())) <= MAX_TITLE_LENGTH:
        raise Invalid(f"Give it a title of up to {MAX_TITLE_LENGTH} characters.")
    text, translations = wordings.clean(text, translations or {})
    lock(Space.NAME, "saved replies")
    known = every()
    if key and key not in known:
        raise NotFound("There is no such saved reply.")
    if any(one.title.casefold() == title.casefold() for one in known.values() if one.key != key):
        raise Invalid(f"There is already a saved reply called “{title}”.")
    if key and text != known[key].text and not translations_agree:
        _refuse_old_translations(known[key], translations)
    earlier = list(known[key].topics) if key else []
    row, _ = SavedReply.objects.update_or_create(
        key=key or _new_key(title, known),
        defaults={
            "title": title,
            "text": text,
            "translations": translations,
            "topics": [one for one in dict.fromkeys([*earlier, *Topic.values]) if one in answers],
            "attached": [name for name in Attachment.values if name in attached],
            "settles": settles,
        },
    )
    events.record("reply.wording_saved", row, actor=actor)
    return row


@transaction.atomic
def set_retired(key: str, is_retired: bool, *, actor: Actor) -> None:
    """Take a saved reply out of use, or bring it back."""
    actor.require(Role.LEAD)
    lock(Space.NAME, "saved replies")
    if (wording := every().get(key)) is None:
        raise NotFound("There is no such saved reply.")
    if wording.is_retired != is_retired:
        row, _ = SavedReply.objects.update_or_create(key=key, defaults={"is_retired": is_retired})
        event = "reply.wording_retired" if is_retired else "reply.wording_restored"
        events.record(event, row, actor=actor)


def _refuse_old_translations(before: Wording, translations: Mapping[str, str]) -> None:
    same = [code for code, text in translations.items() if text == before.written_in(code)]
    if same:
        raise Invalid(
            f"You changed the English, but not the {listed(map(languages.english_name, same))}. "
            "Change or empty each, or tick the box to say that they still agree.",
            code="old_translations",
        )


def _new_key(title: str, known: Collection[str]) -> str:
    """Return an unused key. Its prefix keeps it clear of any later starter's."""
    stem = f"{_OWN}{slugify(title)[:_MAX_KEY_STEM]}"
    return next(key for n in count(1) if (key := stem if n == 1 else f"{stem}-{n}") not in known)


# Choosing one


def for_conversation(
    conversation: Conversation, *, actor: Actor
) -> tuple[list[Filled], list[Filled]]:
    """Fill in the saved replies that fit: those for its topic, likeliest first, and the others."""
    facts, topic, filled = Facts(conversation, actor=actor), conversation.topic, []
    for wording in in_use():
        with suppress(DoesNotFit):
            filled.append(wording.fill(facts))
    likely = [one for one in filled if topic in one.wording.topics]
    likely.sort(key=lambda one: _likelihood(one.wording, topic))
    others = (one for one in filled if topic not in one.wording.topics)
    return likely, sorted(others, key=lambda one: one.wording.title)


def _likelihood(wording: Wording, topic: str) -> int:
    """Rank a wording for one of its topics: a lead's own first, then by the topic's place in it."""
    return -1 if wording.key.startswith(_OWN) else list(wording.topics).index(topic)


def best_for(conversation: Conversation, *, actor: Actor) -> Filled | None:
    """Return the likeliest saved reply for a waiting passenger that the checks would pass.

    Its `wording.settles` says whether it is the whole answer, or only begins one.
    """
    for filled in for_conversation(conversation, actor=actor)[0]:
        with suppress(Refusal):
            return preview(conversation, filled.wording, actor=actor)
    return None


# Sending one


def preview(conversation: Conversation, wording: Wording, *, actor: Actor) -> Filled:
    """Return what `send` would send, or raise what would stop it. It changes nothing."""
    facts = Facts(conversation, actor=actor)
    filled = wording.fill(facts)
    if not wording.has_cards:
        check(conversation, filled, [])
        return filled
    with transaction.atomic():  # The checks read cards from the records, so make and undo them.
        conversation.lock()
        check(conversation, filled, _cards(wording, facts))
        transaction.set_rollback(True)
    return filled


@transaction.atomic
def send(
    conversation: Conversation,
    wording: Wording,
    *,
    shown: str,
    close: bool = False,
    seen: int,
    actor: Actor,
) -> Message:
    """Fill in a wording, make its cards, and send it as the actor's own reply.

    `shown` is the `Filled.digest` of what the actor read, and `seen` is as for the door.
    """
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    facts = Facts(conversation, actor=actor)
    filled = wording.fill(facts)
    if filled.digest != shown:
        raise Stale(_CHANGED)
    message = door.answer_in_person(
        conversation,
        text=filled.english,
        translation=filled.translation,
        offers=_cards(wording, facts),
        with_buttons=Attachment.BUTTONS in wording.attached,
        is_ready_made=wording.settles or not wording.key,  # A first question answers nothing.
        seen=seen,
        actor=actor,
    )
    if close:
        handover.close(conversation, seen=message.number, actor=actor)
    return message


def was_just_sent(conversation: Conversation, shown: str, *, seen: int, actor: Actor) -> bool:
    """Return whether the actor has just sent the words with this digest, as in a double click."""
    sent = conversation.messages.filter(number__gt=seen, sent_by=actor.staff)
    return any(shown.startswith(wordings.digest_of(message.english)) for message in sent)


def check(conversation: Conversation, filled: Filled, cards: list[Offer]) -> None:
    """Raise `Stopped` if the checks object to it, as they would at the door."""
    backing = Backing(cards, by_staff=True, translation=filled.translation)
    objections.require_clear(conversation, filled.english, backing, objections.NOT_OVERRULED)


def _cards(wording: Wording, facts: Facts) -> list[Offer]:
    """Make the wording's offers, as ticking them on the conversation's page would."""
    with_flights = Attachment.FLIGHTS in wording.attached
    standing = facts.flight_cards if with_flights else []
    offering = replies.Offering(
        flights=[option.key for option in facts.options] if with_flights else (),
        refund=Attachment.REFUND in wording.attached,
        compensation=Attachment.COMPENSATION in wording.attached,
        care=Attachment.CARE in wording.attached,
    )
    return [*standing, *replies.make_offers(facts.conversation.booking, offering, facts.actor)]
