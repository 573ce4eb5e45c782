"""The world in which a draft was written, as a case would describe it.

Flights keep no history, so their status and seats are as they stand now.
"""

# MERGED: What reviewers' edits and rejections teach: new cases, and spec sections to amend.

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q

from agent.evaluation.anonymise import Disguise
from approvals.models import RefundRequest
from rebooking.core import fares, policy, policy_travel, rights
from rebooking.core.airports import airport
from rebooking.core.durations import short_duration
from rebooking.core.errors import Refusal
from rebooking.core.money import Money
from rebooking.models import Acceptance, Flight, Offer, Segment
from rebooking.models.fares import Waiver
from rebooking.models.flights import Cabin
from review.models import ArticleVersion, Draft, Message

MOST_EARLIER_MESSAGES = 10
_SHAPES_A_REPLY = (
    *(each for area in (policy_travel, rights) for group in area.GROUPS.values() for each in group),
    *(policy.GOODWILL_CEILING, policy.SCARCE_SEATS, policy.APPROVAL_LINE),
)


def of(draft: Draft, disguise: Disguise) -> dict[str, Any]:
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
            for each in earlier[-MOST_EARLIER_MESSAGES:]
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


def _booking(segments: list[Segment], disguise: Disguise) -> dict[str, Any]:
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
    own_rule = fares.FareRule.named(f"{fares.DEFAULT_NAME}-{fare_family}") if fare_family else None
    values = {each: each.stored() for each in filter(None, [*_SHAPES_A_REPLY, own_rule])}
    return {
        each.name: each.write(value)
        for each, value in values.items()
        if value != each.read(each.default) and each is not rights.GO_LIVE_DATE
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
