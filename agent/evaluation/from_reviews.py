"""Turns a reviewer's edit or rejection (a "miss") into an evaluation case.

A case needs a world, an expectation and a spec section, and this module derives all three from the
records. It also counts the misses that recur, which point at a spec section to amend.
"""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import (
    BooleanField,
    Count,
    Exists,
    ExpressionWrapper,
    F,
    OuterRef,
    Q,
    QuerySet,
)
from django.utils import timezone

from agent.evaluation import suite
from agent.evaluation.anonymise import Anonymiser
from agent.evaluation.grading import contains_phrase
from agent.models import MadeCase
from agent.prompts import brief
from approvals.models import RefundRequest
from rebooking.core import events, policy, policy_travel
from rebooking.core.actors import Actor
from rebooking.core.airports import airport
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.policy_currency import AIRLINE_CURRENCY
from rebooking.core.times import short_duration
from rebooking.models import Acceptance, Booking, Flight, Offer, Passenger, Segment
from rebooking.models.flights import Cabin
from rebooking.models.groups import by_group
from rebooking.models.offers import Waiver
from review import diffs
from review.checks.parsing.lexicon import is_filler
from review.models import ArticleVersion, Category, Draft, Message, Review
from review.oversight.phases import final_reviews

MAX_CASE_LENGTH = 100_000

MAX_EARLIER_MESSAGES = 10
_POLICY_AFFECTING_REPLIES = (
    AIRLINE_CURRENCY,
    *(setting for group in policy_travel.GROUPS.values() for setting in group),
    *policy.GROUPS["Passengers' rights"],
    *(policy.GOODWILL_CEILING, policy.SCARCE_SEATS, policy.APPROVAL_LINE),
)

MAX_PHRASES = 3
_WORDS_IN_A_PHRASE = 6
_FIGURE = re.compile(r"\b(?:[A-Z][A-Z\d]|\d[A-Z]) \d{1,4}\b|(?<![\d,])\d[\d,]*\.\d\d\b")

LOOKING_BACK = timedelta(days=30)
RECURS_FROM = 3
_FEATURES = ("category", "verdict", "offers_money", "offers_flights", "has_sources")


@transaction.atomic
def make(review: Review, *, actor: Actor) -> MadeCase:
    """Make an anonymised case from a review. Idempotent: a review has at most one case."""
    lead = actor.require(Role.LEAD)
    lock(Space.NAME, "made cases")
    if made := MadeCase.objects.filter(review=review).first():
        return made
    if not misses().filter(pk=review.pk).exists():
        raise Invalid("Only an edit or a rejection that can no longer be undone makes a case.")
    booking = Booking.lock(review.booking_id)
    if Review.objects.filter(pk=review.pk, draft__text="").exists():
        raise Stale("This conversation has been erased.")
    anonymise = Anonymiser(booking)
    category = review.get_category_display().lower()
    written = {
        "name": f"review-{review.pk}-{category}",
        "spec": spec_section_of(review),
        "about": f"A reviewer {review.verdict} this reply: “{anonymise(review.draft.text)}”",
        **describe_world(review.draft, anonymise),
    }
    written["conversation"][-1]["expect"] = guess_expectation(review, anonymise)
    text = suite.as_yaml([written])
    made = MadeCase.objects.create(name=_name_in(text), text=text, review=review, made_by=lead)
    events.record("case.made", made, actor=actor, review=review.pk)
    return made


@transaction.atomic
def amend(made: MadeCase, text: str, *, seen: int, actor: Actor) -> None:
    """Replace a made case's YAML, unless it has changed since revision `seen`."""
    actor.require(Role.LEAD)
    if len(text) > MAX_CASE_LENGTH:
        raise Invalid(f"A case has up to {MAX_CASE_LENGTH:,} characters.")
    if _name_in(text) != made.name:
        raise Invalid(f"Keep its name, {made.name}, since results are filed under it.")
    _update_case(made, "case.amended", seen, actor, text=text)


@transaction.atomic
def set_retired(made: MadeCase, retired: bool, *, seen: int, actor: Actor) -> None:
    """Take a made case out of the suite, or put it back."""
    actor.require(Role.LEAD)
    _update_case(
        made, "case.retired" if retired else "case.brought_back", seen, actor, retired=retired
    )


def _name_in(text: str) -> str:
    entries = suite.read(text, "The case")
    if len(entries) != 1:
        raise Invalid("Write exactly one case.")
    return entries[0].name


def _update_case(made: MadeCase, event: str, seen: int, actor: Actor, **fields: object) -> None:
    as_seen = MadeCase.objects.filter(pk=made.pk, revision=seen)
    if not as_seen.update(revision=F("revision") + 1, **fields):
        raise Stale("Somebody changed this case after you opened it. Nothing was saved.")
    events.record(event, made, actor=actor)


# The case's world


def describe_world(draft: Draft, anonymise: Anonymiser) -> dict[str, Any]:
    """Describe the world in which a draft was written, as the fields of a case.

    Flights keep no history, so their status and seats are those of today.
    """
    segments = _segments_then(draft)
    said = draft.conversation.messages.filter(number__lte=draft.answers.number)
    earlier, burst = _split_at_last_reply(list(said.filter(Message.SPOKEN).exclude(text="")))
    before = _cards_then(draft)
    legs = [leg.flight_id for card in (*draft.offers.all(), *before) for leg in card.legs.all()]
    ids = {*draft.flights, *legs, *(segment.flight_id for segment in segments)}
    flights = Flight.objects.filter(pk__in=ids).order_by("departs", "pk")
    party, origin = len(anonymise.passengers), segments[0].flight.origin
    return _without_blanks(
        now=f"{_local_time(draft.written_at, origin)} {origin}",
        flights=[_flight_line(flight, party if flight.pk in legs else 0) for flight in flights],
        booking=_booking(segments, anonymise) | _without_blanks(language=draft.language),
        policy=_changed_policy(draft.conversation.booking.fare_family),
        waiver=_waiver(segments, draft.written_at),
        articles=_articles(draft),
        history=[
            {
                "passenger" if message.role == Message.Role.PASSENGER else "desk": anonymise(
                    message.english
                )
            }
            for message in earlier[-MAX_EARLIER_MESSAGES:]
        ],
        conversation=[
            *_earlier_steps(before, draft, anonymise),
            {"says": [anonymise(message.text) for message in burst]},
        ],
    )


def _without_blanks(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _segments_then(draft: Draft) -> list[Segment]:
    """Return the booking's segments as they were when the draft was written.

    A refunded flight is included, so that the case can refund it again.
    """
    booking = draft.conversation.booking
    accepted = booking.offers.filter(state=Offer.State.ACCEPTED)
    since = accepted.filter(acceptance__at__gt=draft.written_at)
    stood = Q(state__in=(*Segment.CURRENT, Segment.State.GIVEN_UP)) | Q(
        pk__in=since.values("segments")
    )
    segments = booking.segments.filter(stood).exclude(from_offer__in=since).select_related("flight")
    if not (found := list(segments.order_by("flight__departs"))):
        raise Refusal("The airline has since removed this booking's flights, so it makes no case.")
    if len(by_group(segments)) > 1:
        raise Refusal("This party has been divided, and a case gives everyone the same flights.")
    return found


def _split_at_last_reply(said: list[Message]) -> tuple[list[Message], list[Message]]:
    """Split messages into the history, and the passenger's messages since the last reply."""
    answered = [at for at, message in enumerate(said, 1) if message.role != Message.Role.PASSENGER]
    return said[: max(answered, default=0)], said[max(answered, default=0) :]


def _cards_then(draft: Draft) -> list[Offer]:
    """Return the refund that the passenger had asked for, or else the last cards shown to them."""
    shown = Offer.objects.filter(
        booking=draft.booking_id, shown_at__lt=draft.written_at, ground=Offer.Ground.DISRUPTION
    )
    taken = shown.filter(acceptance__at__lt=draft.written_at)
    if taken.exists():
        standing = taken.exclude(refund_request__state__in=RefundRequest.UNCOUNTED)
        return list(standing.filter(kind=Offer.Kind.REFUND)[:1])
    latest = draft.conversation.messages.filter(offers__in=shown, at__lt=draft.written_at).last()
    kinds = (Offer.Kind.ITINERARY, Offer.Kind.REFUND)
    cards = shown.filter(kind__in=kinds, pk__in=latest.offers.all()) if latest else shown.none()
    gone = Q(legs__flight__status=Flight.Status.CANCELLED) | Q(legs__departs__lt=draft.written_at)
    return list(cards.exclude(gone))


def _earlier_steps(cards: list[Offer], draft: Draft, anonymise: Anonymiser) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = (
        [{"staff_offer": [_card_notation(card, anonymise) for card in cards]}] if cards else []
    )
    taken = Acceptance.objects.filter(offer__in=cards, at__lt=draft.written_at)
    return steps + [
        {"accepts": _card_notation(acceptance.offer, anonymise)} for acceptance in taken
    ]


def _card_notation(offer: Offer, anonymise: Anonymiser) -> str:
    names = {passenger: name.rpartition(" ")[0] for passenger, name in anonymise.passengers}

    def whose(passengers: list[Passenger]) -> str:
        return f" for {' and '.join(names[one] for one in passengers)}" if offer.is_partial else ""

    parts = (
        " then ".join(_flight_name(leg.flight) for leg in legs) + whose(legs[0].passengers)
        for legs in offer.itineraries
    )
    return " / ".join(parts) or offer.kind + (whose(offer.passengers) if offer.replaced else "")


def _flight_name(flight: Flight) -> str:
    return f"{flight.code} {flight.departure_day}"


def _local_time(at: datetime, code: str, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return at.astimezone(airport(code).zone).strftime(pattern)


def _flight_line(flight: Flight, least_seats: int) -> str:
    route = f"{flight.origin}-{flight.destination}"
    lands = _local_time(flight.arrives, flight.destination, "%H:%M")
    times = f"{_local_time(flight.departs, flight.origin)}-{lands}"
    delay, late = (
        flight.estimated_departs - flight.departs,
        flight.estimated_arrives - flight.arrives,
    )
    notes = [
        f"delayed {short_duration(delay)}" if delay > timedelta(0) else "",
        f"lands {short_duration(late)} late" if timedelta(0) < late != delay else "",
        "cancelled" if flight.is_cancelled else "",
        flight.cause,
        f"{max(flight.seats_free, least_seats)} seats",
        *(
            f"{seats} {cabin}"
            for cabin in Cabin.values[1:]
            if (seats := getattr(flight, f"seats_{cabin}"))
        ),
        f"announced {_local_time(flight.announced_at, flight.origin)}"
        if flight.announced_at
        else "",
    ]
    return ", ".join(filter(None, [f"{flight.code} {route} {times}", *notes]))


def _booking(segments: list[Segment], anonymise: Anonymiser) -> dict[str, Any]:
    booking = segments[0].booking

    def amount(minor: int) -> str:
        return str(Money(minor, booking.currency).decimal)

    passengers = [
        # Keep that a passenger needs assistance, but not which kind, which is medical data.
        _without_blanks(
            name=name,
            type=passenger.type != passenger.Type.ADULT and passenger.type,
            assistance=passenger.assistance and "MAAS",
            unaccompanied=passenger.unaccompanied,
        )
        for passenger, name in anonymise.passengers
    ]
    flights = [
        _without_blanks(
            flight=_flight_name(segment.flight),
            fare=amount(segment.fare_minor),
            taxes=segment.taxes_minor and amount(segment.taxes_minor),
            extras=segment.extras_minor and amount(segment.extras_minor),
            cabin=segment.cabin != Cabin.ECONOMY and segment.cabin,
            flown=segment.flown,
            denied_boarding=segment.denied_boarding,
        )
        for segment in segments
    ]
    copied = ("currency", "fare_family", "payment_method", "paid_through_agency", "charged_back")
    return _without_blanks(
        passengers=[entry if len(entry) > 1 else entry["name"] for entry in passengers],
        flights=flights,
        **{name: getattr(booking, name) for name in copied},
    )


def _changed_policy(fare_family: str) -> dict[str, str]:
    """Return the settings that affect replies and differ from their defaults."""
    own_rule = (
        policy_travel.FareRule.named(f"{policy_travel.DEFAULT_FARE_RULE}-{fare_family}")
        if fare_family
        else None
    )
    values = {
        setting: setting.stored()
        for setting in filter(None, [*_POLICY_AFFECTING_REPLIES, own_rule])
    }
    return {
        setting.name: setting.write(value)
        for setting, value in values.items()
        if value != setting.read(setting.default) and setting is not policy.GO_LIVE_DATE
    }


def _waiver(segments: list[Segment], at: datetime) -> dict[str, Any]:
    for waiver in Waiver.objects.filter(published_at__lte=at).exclude(ended_at__lte=at):
        if waiver.last_day >= at.date() and any(
            waiver.covers(segment.flight) for segment in segments
        ):
            terms = ("name", "airports", "first_day", "last_day", "rebook_by")
            return {name: getattr(waiver, name) for name in terms}
    return {}


def _articles(draft: Draft) -> list[dict[str, str]]:
    """Return the airline's own articles that the turn read.

    The sandbox has only the starter ones.
    """
    read = Q(pk__in=[])
    for source in draft.sources:
        read |= Q(article__slug=source["slug"], number=source["version"])
    starter = ArticleVersion.objects.filter(source=ArticleVersion.Source.STARTER)
    starter_slugs = set(starter.values_list("article__slug", flat=True))
    own = ArticleVersion.objects.filter(read).exclude(pk__in=starter).select_related("article")
    return [
        _without_blanks(
            title=version.title,
            text=version.text,
            replaces=version.article.slug in starter_slugs and version.article.slug,
        )
        for version in own
    ]


# The case's expectation


def guess_expectation(review: Review, anonymise: Anonymiser) -> dict[str, Any]:
    """Guess an `expect` that the draft would fail and the reviewer's version would pass."""
    kinds = {card.kind for card in review.draft.offers.all()}
    cards = sorted("flights" if kind == Offer.Kind.ITINERARY else kind for kind in kinds)
    is_unasked_for = review.category == Category.SCOPE
    if review.verdict == Review.Verdict.REJECTED:
        if is_unasked_for and cards:
            return {"does_not_offer": cards, "hands_over": ["yes", "no"]}
        return {"hands_over": "yes"}
    drafted, sent = anonymise(review.draft.text), anonymise(review.text)
    if drafted == sent:  # Only the translation was edited.
        drafted, sent = anonymise(review.draft.translation), anonymise(review.translation)
    stretches = diffs.between(drafted, sent)
    taken_out = [
        phrase
        for at, stretch in enumerate(stretches)
        if stretch.removed.strip()
        and contains_phrase(
            drafted, phrase := _phrase_to_forbid(stretch.removed, before=stretches[:at])
        )
        and not contains_phrase(sent, phrase)
    ]
    added = " ".join(stretch.added for stretch in stretches)
    put_in = [figure for figure in _FIGURE.findall(sent) if not contains_phrase(drafted, figure)]
    if not (put_in or taken_out) and (words := _new_words(added, drafted)):
        put_in = [words]
    return _without_blanks(
        offers=[] if is_unasked_for else cards,
        mentions=put_in[:MAX_PHRASES],
        does_not_mention=taken_out[:MAX_PHRASES],
    ) or {"validation": "first_time"}


def _phrase_to_forbid(removed: str, *, before: list[diffs.Chunk]) -> str:
    """Choose a phrase from text that the reviewer removed.

    One or two words are too common to forbid alone, so the words before them are added.
    """
    words = removed.split()
    if len(words) < 3:
        words = "".join(stretch.same + stretch.removed for stretch in before).split()[-2:] + words
    return " ".join(words[:_WORDS_IN_A_PHRASE]).strip(".,;:!?") or removed.strip()


def _new_words(added: str, drafted: str) -> list[str]:
    """Choose words that the reviewer added. Any one will do, so their wording is not required."""
    words = dict.fromkeys(re.findall(r"[^\W\d_]{4,}", added.lower()))
    new = [word for word in words if not is_filler(word) and not contains_phrase(drafted, word)]
    return sorted(new, key=len, reverse=True)[:MAX_PHRASES]


# The spec section that a miss points at


@dataclass(frozen=True)
class Recurring:
    """A kind of miss that keeps happening, with the spec section that it points at."""

    category: Category
    section: str
    times: int


def misses() -> QuerySet[Review]:
    """Return the edits and rejections that can no longer be undone."""
    return final_reviews().exclude(category=None)


def spec_section_of(review: Review) -> str:
    """Return the number of the spec section that a miss points at."""
    return _section(*_features(Review.objects.filter(pk=review.pk)).get()[:-1])


def recurring_misses() -> list[Recurring]:
    """Count recent misses by category and spec section, and return the frequent ones."""
    times: Counter[tuple[int, str]] = Counter()
    for *signs, count in _features(misses().filter(at__gte=timezone.now() - LOOKING_BACK)):
        times[signs[0], _section(*signs)] += count
    return [
        Recurring(Category(category), brief.cite(number), count)
        for (category, number), count in times.most_common()
        if count >= RECURS_FROM
    ]


def _features(reviews: QuerySet[Review]) -> QuerySet[Review, tuple[Any, ...]]:
    """Count reviews by each combination of `_FEATURES`."""
    cards = Offer.objects.filter(drafts=OuterRef("draft"))
    described = reviews.annotate(
        offers_money=Exists(cards.exclude(kind=Offer.Kind.ITINERARY)),
        offers_flights=Exists(cards.filter(kind=Offer.Kind.ITINERARY)),
        has_sources=ExpressionWrapper(Q(draft__sources__0__isnull=False), BooleanField()),
    )
    return described.order_by().values_list(*_FEATURES).annotate(times=Count("pk"))


def _section(category: int, verdict: str, money: bool, flights: bool, sources: bool) -> str:
    """Choose a spec section from what the reviewer said was wrong and what the reply was about."""
    match category:
        case Category.SCOPE:
            return "6.2" if money or flights else "3"
        case Category.CAPABILITY:
            return "5.4" if money else "5.3" if flights else "5.2"
        case Category.OVERSIGHT:
            return "7.1" if verdict == Review.Verdict.REJECTED else "6.1"
    return "2.2" if money else "2.1" if flights else "2.4" if sources else "2.3"
