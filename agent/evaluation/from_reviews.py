"""Making a case from a review, and amending or retiring it afterwards."""

# MERGED: The world in which a draft was written, as a case would describe it. Flights keep no
# MERGED: history, so their status and seats are as they stand now.

# MERGED: What a reviewer's decision says that the assistant should have done: a first guess.

# MERGED: Which section of the spec a miss points at, and which misses keep coming back.

# MERGED: What reviewers' edits and rejections teach: new cases, and spec sections to amend.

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
from rebooking.core.times import short_duration
from rebooking.models import Acceptance, Booking, Flight, Offer, Segment
from rebooking.models.bookings import Cabin
from rebooking.models.offers import Waiver
from review import diffs
from review.checks.parsing.lexicon import is_filler
from review.models import ArticleVersion, Category, Draft, Message, Review
from review.oversight.phases import final_reviews

MAX_CASE_LENGTH = 100_000


MAX_EARLIER_MESSAGES = 10
_SHAPES_A_REPLY = (
    *(setting for group in policy_travel.GROUPS.values() for setting in group),
    *policy.GROUPS["Passengers' rights"],
    *(policy.GOODWILL_CEILING, policy.SCARCE_SEATS, policy.APPROVAL_LINE),
)


MAX_PHRASES = 3
_WORDS_IN_A_PHRASE = 6
_FIGURE = re.compile(r"\b(?:[A-Z][A-Z\d]|\d[A-Z]) \d{1,4}\b|(?<![\d,])\d[\d,]*\.\d\d\b")


LOOKING_BACK = timedelta(days=30)
RECURS_FROM = 3
_SIGNS = ("category", "verdict", "offers_money", "offers_flights", "has_sources")


@transaction.atomic
def make(review: Review, *, actor: Actor) -> MadeCase:
    """Asking twice gives the same case."""
    lead = actor.require(Role.LEAD)
    lock(Space.NAME, "made cases")
    if made := MadeCase.objects.filter(review=review).first():
        return made
    if not misses().filter(pk=review.pk).exists():
        raise Invalid("Only an edit or a rejection that can no longer be undone makes a case.")
    booking = Booking.lock(review.booking_id)
    if Review.objects.filter(pk=review.pk, draft__text="").exists():
        raise Stale("This conversation has been erased.")
    disguise = Anonymiser(booking)
    category = review.get_category_display().lower()
    written = {
        "name": f"review-{review.pk}-{category}",
        "spec": spec_section_of(review),
        "about": f"A reviewer {review.verdict} this reply: “{disguise(review.draft.text)}”",
        **describe_world(review.draft, disguise),
    }
    written["conversation"][-1]["expect"] = guess_expectation(review, disguise)
    text = suite.as_yaml([written])
    made = MadeCase.objects.create(name=_name_in(text), text=text, review=review, made_by=lead)
    events.record("case.made", made, actor=actor, review=review.pk)
    return made


@transaction.atomic
def amend(made: MadeCase, text: str, *, seen: int, actor: Actor) -> None:
    actor.require(Role.LEAD)
    if len(text) > MAX_CASE_LENGTH:
        raise Invalid(f"A case has up to {MAX_CASE_LENGTH:,} characters.")
    if _name_in(text) != made.name:
        raise Invalid(f"Keep its name, {made.name}, since results are filed under it.")
    _change(made, "case.amended", seen, actor, text=text)


@transaction.atomic
def set_retired(made: MadeCase, retired: bool, *, seen: int, actor: Actor) -> None:
    actor.require(Role.LEAD)
    _change(made, "case.retired" if retired else "case.brought_back", seen, actor, retired=retired)


def _name_in(text: str) -> str:
    entries = suite.read(text, "The case")
    if len(entries) != 1:
        raise Invalid("Write exactly one case.")
    return entries[0].name


def _change(made: MadeCase, event: str, seen: int, actor: Actor, **fields: object) -> None:
    as_seen = MadeCase.objects.filter(pk=made.pk, revision=seen)
    if not as_seen.update(revision=F("revision") + 1, **fields):
        raise Stale("Somebody changed this case after you opened it. Nothing was saved.")
    events.record(event, made, actor=actor)


def describe_world(draft: Draft, disguise: Anonymiser) -> dict[str, Any]:
    segments = _segments_then(draft)
    said = draft.conversation.messages.filter(number__lte=draft.answers.number)
    earlier, burst = _split(list(said.exclude(role=Message.Role.NOTICE).exclude(text="")))
    before = _cards_then(draft)
    legs = [leg.flight_id for card in (*draft.offers.all(), *before) for leg in card.legs.all()]
    ids = {*draft.flights, *legs, *(segment.flight_id for segment in segments)}
    flights = Flight.objects.filter(pk__in=ids).order_by("departs", "pk")
    party = len(disguise.passengers)
    return without_blanks(
        now=f"{_local(draft.written_at, segments[0].flight.origin)} {segments[0].flight.origin}",
        flights=[_line(each, party if each.pk in legs else 0) for each in flights],
        booking=_booking(segments, disguise),
        policy=_policy(draft.conversation.booking.fare_family),
        waiver=_waiver(segments, draft.written_at),
        articles=_articles(draft),
        history=[
            {"passenger" if each.role == Message.Role.PASSENGER else "desk": disguise(each.text)}
            for each in earlier[-MAX_EARLIER_MESSAGES:]
        ],
        conversation=[
            *_earlier_steps(before, draft),
            {"says": [disguise(each.text) for each in burst]},
        ],
    )


def without_blanks(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _segments_then(draft: Draft) -> list[Segment]:
    """As before whatever was accepted since. A refunded flight stays, to be refunded again."""
    booking = draft.conversation.booking
    accepted = booking.offers.filter(state=Offer.State.ACCEPTED)
    since = accepted.filter(acceptance__at__gt=draft.written_at)
    stood = Q(state__in=(*Segment.CURRENT, Segment.State.GIVEN_UP)) | Q(
        pk__in=since.values("segments")
    )
    segments = booking.segments.filter(stood).exclude(from_offer__in=since).select_related("flight")
    if found := list(segments.order_by("flight__departs")):
        return found
    raise Refusal("The airline has since removed this booking's flights, so it makes no case.")


def _split(said: list[Message]) -> tuple[list[Message], list[Message]]:
    answered = [at for at, each in enumerate(said, 1) if each.role != Message.Role.PASSENGER]
    return said[: max(answered, default=0)], said[max(answered, default=0) :]


def _cards_then(draft: Draft) -> list[Offer]:
    """The refund that they had asked for, or else the cards that they had last been shown."""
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


def _earlier_steps(cards: list[Offer], draft: Draft) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = [{"staff_offer": list(map(_card, cards))}] if cards else []
    taken = Acceptance.objects.filter(offer__in=cards, at__lt=draft.written_at)
    return steps + [{"accepts": _card(each.offer)} for each in taken]


def _card(offer: Offer) -> str:
    return " then ".join(_name(leg.flight) for leg in offer.legs.all()) or offer.kind


def _name(flight: Flight) -> str:
    return f"{flight.code} {flight.departure_day}"


def _local(at: datetime, code: str, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return at.astimezone(airport(code).zone).strftime(pattern)


def _line(flight: Flight, least_seats: int) -> str:
    route, lands = f"{flight.origin}-{flight.destination}", flight.destination
    times = f"{_local(flight.departs, flight.origin)}-{_local(flight.arrives, lands, '%H:%M')}"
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
        f"announced {_local(flight.announced_at, flight.origin)}" if flight.announced_at else "",
    ]
    return ", ".join(filter(None, [f"{flight.code} {route} {times}", *notes]))


def _booking(segments: list[Segment], disguise: Anonymiser) -> dict[str, Any]:
    booking = segments[0].booking

    def amount(minor: int) -> str:
        return str(Money(minor, booking.currency).decimal)

    passengers = [
        # That somebody needs help matters to the case. What they need it for does not.
        without_blanks(
            name=name, assistance=each.assistance and "MAAS", unaccompanied=each.unaccompanied
        )
        for each, name in disguise.passengers
    ]
    flights = [
        without_blanks(
            flight=_name(each.flight),
            fare=amount(each.fare_minor),
            taxes=each.taxes_minor and amount(each.taxes_minor),
            extras=each.extras_minor and amount(each.extras_minor),
            cabin=each.cabin != Cabin.ECONOMY and each.cabin,
            flown=each.flown,
            denied_boarding=each.denied_boarding,
        )
        for each in segments
    ]
    copied = ("currency", "fare_family", "payment_method", "paid_through_agency", "charged_back")
    return without_blanks(
        passengers=[each if len(each) > 1 else each["name"] for each in passengers],
        flights=flights,
        **{name: getattr(booking, name) for name in copied},
    )


def _policy(fare_family: str) -> dict[str, str]:
    own_rule = (
        policy_travel.FareRule.named(f"{policy_travel.DEFAULT_FARE_RULE}-{fare_family}")
        if fare_family
        else None
    )
    values = {each: each.stored() for each in filter(None, [*_SHAPES_A_REPLY, own_rule])}
    return {
        each.name: each.write(value)
        for each, value in values.items()
        if value != each.read(each.default) and each is not policy.GO_LIVE_DATE
    }


def _waiver(segments: list[Segment], at: datetime) -> dict[str, Any]:
    for waiver in Waiver.objects.filter(published_at__lte=at).exclude(ended_at__lte=at):
        if waiver.last_day >= at.date() and any(waiver.covers(each.flight) for each in segments):
            terms = ("name", "airports", "first_day", "last_day", "rebook_by")
            return {name: getattr(waiver, name) for name in terms}
    return {}


def _articles(draft: Draft) -> list[dict[str, str]]:
    """Those of the airline's own that the turn read. A case's desk has only the starter ones."""
    read = Q(pk__in=[])
    for source in draft.sources:
        read |= Q(article__slug=source["slug"], number=source["version"])
    starter = ArticleVersion.objects.filter(source=ArticleVersion.Source.STARTER)
    starter_slugs = set(starter.values_list("article__slug", flat=True))
    own = ArticleVersion.objects.filter(read).exclude(pk__in=starter).select_related("article")
    return [
        without_blanks(
            title=each.title,
            text=each.text,
            replaces=each.article.slug in starter_slugs and each.article.slug,
        )
        for each in own
    ]


def guess_expectation(review: Review, disguise: Anonymiser) -> dict[str, Any]:
    """The draft itself would fail it, and what the reviewer did would pass."""
    kinds = {card.kind for card in review.draft.offers.all()}
    cards = sorted("flights" if kind == Offer.Kind.ITINERARY else kind for kind in kinds)
    is_unasked_for = review.category == Category.SCOPE
    if review.verdict == Review.Verdict.REJECTED:
        if is_unasked_for and cards:
            return {"does_not_offer": cards, "hands_over": ["yes", "no"]}
        return {"hands_over": "yes"}
    drafted, sent = disguise(review.draft.text), disguise(review.text)
    stretches = diffs.between(drafted, sent)
    taken_out = [
        phrase
        for at, each in enumerate(stretches)
        if each.removed.strip()
        and contains_phrase(drafted, phrase := _opening(each.removed, before=stretches[:at]))
        and not contains_phrase(sent, phrase)
    ]
    added = " ".join(each.added for each in stretches)
    put_in = [each for each in _FIGURE.findall(sent) if not contains_phrase(drafted, each)]
    if not (put_in or taken_out) and (words := _new_words(added, drafted)):
        put_in = [words]
    return without_blanks(
        offers=[] if is_unasked_for else cards,
        mentions=put_in[:MAX_PHRASES],
        does_not_mention=taken_out[:MAX_PHRASES],
    ) or {"validation": "first_time"}


def _opening(removed: str, *, before: list[diffs.Chunk]) -> str:
    """A word or two alone is too common to forbid, so it gets the words that led up to it."""
    words = removed.split()
    if len(words) < 3:
        words = "".join(each.same + each.removed for each in before).split()[-2:] + words
    return " ".join(words[:_WORDS_IN_A_PHRASE]).strip(".,;:!?") or removed.strip()


def _new_words(added: str, drafted: str) -> list[str]:
    """Any one of them will do, so that the reviewer's wording is not required."""
    words = dict.fromkeys(re.findall(r"[^\W\d_]{4,}", added.lower()))
    new = [word for word in words if not is_filler(word) and not contains_phrase(drafted, word)]
    return sorted(new, key=len, reverse=True)[:MAX_PHRASES]


@dataclass(frozen=True)
class Recurring:
    category: Category
    section: str
    times: int


def misses() -> QuerySet[Review]:
    return final_reviews().exclude(category=None)


def spec_section_of(review: Review) -> str:
    return _section(*_signs(Review.objects.filter(pk=review.pk)).get()[:-1])


def recurring_misses() -> list[Recurring]:
    times: Counter[tuple[int, str]] = Counter()
    for *signs, count in _signs(misses().filter(at__gte=timezone.now() - LOOKING_BACK)):
        times[signs[0], _section(*signs)] += count
    return [
        Recurring(Category(category), brief.cite(number), count)
        for (category, number), count in times.most_common()
        if count >= RECURS_FROM
    ]


def _signs(reviews: QuerySet[Review]) -> QuerySet[Review, tuple[Any, ...]]:
    cards = Offer.objects.filter(drafts=OuterRef("draft"))
    described = reviews.annotate(
        offers_money=Exists(cards.exclude(kind=Offer.Kind.ITINERARY)),
        offers_flights=Exists(cards.filter(kind=Offer.Kind.ITINERARY)),
        has_sources=ExpressionWrapper(Q(draft__sources__0__isnull=False), BooleanField()),
    )
    return described.order_by().values_list(*_SIGNS).annotate(times=Count("pk"))


def _section(category: int, verdict: str, money: bool, flights: bool, sources: bool) -> str:
    """By what the reviewer said was wrong, and by what the reply was about."""
    match category:
        case Category.SCOPE:
            return "6.2" if money or flights else "3"
        case Category.CAPABILITY:
            return "5.4" if money else "5.3" if flights else "5.2"
        case Category.OVERSIGHT:
            return "7.1" if verdict == Review.Verdict.REJECTED else "6.1"
    return "2.2" if money else "2.1" if flights else "2.4" if sources else "2.3"
