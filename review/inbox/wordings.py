"""A reply with placeholders, and what it becomes for one passenger.

A placeholder is filled only from the booking's records. If one has no value, or a card that goes
with the reply cannot be offered, then the reply is not for that passenger.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from django.db import models

from rebooking import entitlements
from rebooking.bookings import feed, trips
from rebooking.core import languages, times
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.phrases import in_language
from rebooking.core.policy import AIRLINE_NAME, AIRLINE_PHONE
from rebooking.models import Flight, Offer, Passenger, Segment
from rebooking.models.offers import offers_with_flights
from rebooking.offers.search import Option
from review.checks import pipeline
from review.checks.report import Translation
from review.conversations import topics
from review.inbox import flights
from review.models import MAX_REPLY_LENGTH, Conversation, Topic
from review.translated import MAX_TRANSLATION_LENGTH

PLACEHOLDERS = {
    "first_name": "the first adult's first name",
    "flight": "the disrupted flight, or else the next",
    "day": "that flight's day",
    "destination": "the city that they are going to",
    "new_flight": "a flight that is new or retimed",
    "new_departure": "when it leaves",
    "new_arrival": "when it lands",
    "refund": "the refund that is owed",
    "compensation": "the compensation that is owed",
    "airline": "the airline's name",
    "phone": "the airline's phone number",
}
"""Each is the property of `Facts` that has its name."""
_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
_BRACES = re.compile(r"\{[^{}\n]{0,40}\}|[{}]")


class Attachment(models.TextChoices):
    """What can go with a saved reply."""

    FLIGHTS = "flights", "Cards for the best flights with seats"
    REFUND = "refund", "A card for the refund that is owed"
    COMPENSATION = "compensation", "A card for the compensation that is owed"
    CARE = "care", "Cards for the meal and hotel that are owed"
    BUTTONS = "buttons", "The self-service buttons"


class DoesNotFit(Refusal):
    """A wording cannot be filled in for this passenger."""

    code = "does_not_fit"


class Facts:
    """What one booking's records can fill in. Each is read on first use, and nothing is written.

    `about` is the flight of an announcement, which the placeholders are then about.
    """

    def __init__(
        self, conversation: Conversation, *, about: Flight | None = None, actor: Actor
    ) -> None:
        self.conversation, self.booking = conversation, conversation.booking.snapshot()
        self.about, self.actor = about, actor

    # The placeholders' values, or "" where there is none

    @property
    def first_name(self) -> str:
        named = (one for one in self.booking.party() if one.last_name_key != Passenger.ERASED_KEY)
        name = next((one.first_name for one in named if one.is_adult), "")
        return name.title() if name.isupper() else name  # Reservation systems write in capitals.

    @property
    def flight(self) -> str:
        return self.concerned.name if self.concerned else ""

    @property
    def day(self) -> str:
        return times.day(self.concerned.departure_day) if self.concerned else ""

    @property
    def destination(self) -> str:
        return self.journey.destination.city if self.journey else ""

    @property
    def new_flight(self) -> str:
        return self._changed.name if self._changed else ""

    @property
    def new_departure(self) -> str:
        return times.moment(self._changed.local_departs) if self._changed else ""

    @property
    def new_arrival(self) -> str:
        return times.moment(self._changed.local_arrives) if self._changed else ""

    @property
    def refund(self) -> str:
        due = None if self.booking.is_confirming else self.rights.refund
        return str(due.amount) if due else ""

    @property
    def compensation(self) -> str:
        """The sum, unless there are several, which no one figure would describe."""
        debts = self.rights.compensation
        return str(debts[0].amount) if len(debts) == 1 else ""

    @property
    def airline(self) -> str:
        return AIRLINE_NAME.get()

    @property
    def phone(self) -> str:
        return AIRLINE_PHONE.get()

    # The records behind them

    @cached_property
    def rights(self) -> entitlements.Rights:
        return entitlements.of_booking(self.booking)

    @cached_property
    def concerned(self) -> Flight | None:
        if self.about is None:
            return topics.flight_of(self.booking)
        return next((s.flight for s in self.booking.current_segments() if self._is_about(s)), None)

    @cached_property
    def journey(self) -> trips.Journey | None:
        found = trips.journeys_of(self.booking)
        return trips.first_to_change(j for j in found if any(map(self._is_about, j.segments)))

    @cached_property
    def is_stuck(self) -> bool:
        """Whether their journey is disrupted, and they can choose another flight for themselves."""
        journey = self.journey
        if not (journey and journey.is_broken and self.can_offer) or self.booking.charged_back:
            return False
        return not any(passenger.unaccompanied for passenger in journey.passengers)

    @cached_property
    def can_offer(self) -> bool:
        return not (self.booking.is_confirming or feed.is_stale())

    @cached_property
    def flight_cards(self) -> list[Offer]:
        """The flights that are on offer to them now. New ones would release those seats."""
        offers = offers_with_flights(self.booking) if self.is_stuck else []
        shown = (offer for offer in offers if offer.present_state == Offer.State.SHOWN)
        return [offer for offer in shown if offer.kind == Offer.Kind.ITINERARY]

    @cached_property
    def options(self) -> list[Option]:
        """The flights that could be offered. A change by choice gets none, as it may cost."""
        if not (self.journey and self.is_stuck) or self.flight_cards:
            return []
        return flights.best_for(self.booking, self.journey, actor=self.actor)

    @property
    def has_flights(self) -> bool:
        return bool(self.flight_cards or self.options)

    def describe(self, attachment: Attachment) -> str:
        """Say, for staff, what would be attached. Return "" if it cannot be."""
        if attachment == Attachment.BUTTONS:
            return "The self-service buttons"
        if attachment == Attachment.FLIGHTS:
            if self.flight_cards:
                return "The flights already on offer"
            return "The best flights with seats" if self.options else ""
        if not self.can_offer:
            return ""
        if attachment == Attachment.REFUND:
            return self.refund and f"Refund of {self.refund}"
        debts = self.rights.care if attachment == Attachment.CARE else self.rights.compensation
        return ", ".join(f"{debt.title} of {debt.amount}" for debt in debts)

    @cached_property
    def _changed(self) -> Flight | None:
        """The first flight that is new or retimed, unless their journey can no longer be flown."""
        journey = self.journey
        if not journey or journey.trouble not in (
            None,
            trips.Trouble.DELAYED,
            trips.Trouble.EARLIER,
        ):
            return None
        for segment in filter(self._is_about, journey.segments):
            flight = segment.flight
            is_new = segment.from_offer_id or flight.estimated_departs != segment.promised_departure
            if is_new and segment.state == Segment.State.ACTIVE and not flight.has_left:
                return None if self.booking.is_confirming else flight
        return None

    def _is_about(self, segment: Segment) -> bool:
        return self.about is None or segment.flight.aircraft_id == self.about.aircraft_id


@dataclass(frozen=True)
class Wording:
    """A saved reply, or what staff have typed for a group."""

    text: str
    translations: Mapping[str, str] = field(default_factory=dict)
    key: str = ""
    title: str = ""
    topics: Collection[str] = ()
    """What it answers, the likeliest first."""
    attached: Collection[Attachment] = ()
    settles: bool = False
    """Whether it is the whole answer, so that the conversation can be closed."""
    only_if: Callable[[Facts], object] | None = None
    """What the records must show for a starter's words to be true."""
    is_retired: bool = False

    @property
    def has_cards(self) -> bool:
        return any(attachment != Attachment.BUTTONS for attachment in self.attached)

    @property
    def topic_labels(self) -> list[str]:
        return [Topic(topic).label for topic in self.topics]

    @property
    def by_language(self) -> list[tuple[str, str]]:
        """Each translation, after its language's code."""
        return [(code, text) for code in languages.served() if (text := self.written_in(code))]

    def written_in(self, code: str) -> str:
        """Return its translation, or "" if it has none. A starter's is in the catalogue."""
        text = self.translations.get(code) or in_language(self.text, code)
        return "" if text == self.text else text

    def fill(self, facts: Facts) -> "Filled":
        """Fill it in for one passenger, or raise `DoesNotFit`."""
        values = {name: getattr(facts, name) for name in _PLACEHOLDER.findall(self.text)}
        if missing := [name for name, value in values.items() if not value]:
            raise DoesNotFit(f"Their records have nothing for {{{missing[0]}}}.")
        if self.only_if and not self.only_if(facts):
            raise DoesNotFit("By their records, these words do not apply to them.")
        described = {attachment: facts.describe(attachment) for attachment in self.attached}
        if lacking := [attachment for attachment, words in described.items() if not words]:
            raise DoesNotFit(f"They cannot be sent this: {lacking[0].label.lower()}.")

        def filled(text: str, tag: str) -> str:
            return _PLACEHOLDER.sub(lambda found: in_language(values[found[1]], tag), text)

        tag = facts.conversation.reply_language
        theirs = self.written_in(languages.base(tag))
        translation = Translation(filled(theirs, tag), tag, by_staff=True) if theirs else None
        english = filled(self.text, languages.ENGLISH)
        options = facts.options if Attachment.FLIGHTS in self.attached else []
        return Filled(self, english, translation, list(described.values()), options)


@dataclass(frozen=True)
class Filled:
    """A wording as one passenger would get it."""

    wording: Wording
    english: str
    translation: Translation | None
    attached: list[str]
    """Its cards and buttons, in words for staff."""
    options: list[Option]
    """The flights that it would offer now. Seats go quickly, so `digest` leaves them out."""

    @property
    def digest(self) -> str:
        """What a page posts to say that it showed exactly this."""
        return digest_of(self.english) + digest_of(repr([self.translation, self.attached]))


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def clean(text: str, translations: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Tidy a wording that staff typed. Raise `Invalid` if it could be sent to nobody."""
    text = text.strip()
    if not text:
        raise Invalid("Write the reply in English.")
    kept = {code: words.strip() for code, words in translations.items() if words.strip()}
    _check(text, None, MAX_REPLY_LENGTH)
    for code, words in kept.items():
        if code == languages.ENGLISH or code not in languages.served():
            raise Invalid(f"Passengers are not served in “{code}”.")
        _check(text, Translation(words, code, by_staff=True), MAX_TRANSLATION_LENGTH)
    return text, kept


def _check(english: str, translation: Translation | None, most: int) -> None:
    text = translation.text if translation else english
    name = f"The {languages.english_name(translation.language if translation else 'en')}"
    if len(text) > most:
        raise Invalid(f"{name} has {len(text):,} characters, and the most is {most:,}.")
    for found in _BRACES.findall(text):
        if found[1:-1] not in PLACEHOLDERS:
            known = ", ".join(f"{{{one}}}" for one in PLACEHOLDERS)
            raise Invalid(f"{name} has “{found}”, which is not a placeholder. They are {known}.")
    if set(_PLACEHOLDER.findall(text)) != set(_PLACEHOLDER.findall(english)):
        raise Invalid(f"{name} must have the same placeholders as the English.")
    bare, bare_english = (_PLACEHOLDER.sub("…", words) for words in (text, english))
    translated = translation and Translation(bare, translation.language, by_staff=True)
    for finding in pipeline.check_wording(bare_english, translated):
        raise Invalid(f"{name}, at “{bare[finding.start : finding.end][:80]}”: {finding.why}")
