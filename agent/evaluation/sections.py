"""Which section of the spec a miss points at, and which misses keep coming back."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import BooleanField, Count, Exists, ExpressionWrapper, OuterRef, Q, QuerySet
from django.utils import timezone

from agent.prompts import agent_brief
from rebooking.models import Offer
from review.models import Category, Review
from review.oversight.standing import carried_out

LOOKING_BACK = timedelta(days=30)
RECURS_FROM = 3
_SIGNS = ("category", "verdict", "offers_money", "offers_flights", "has_sources")


@dataclass(frozen=True)
class Recurring:
    category: Category
    section: str
    times: int


def misses() -> QuerySet[Review]:
    return carried_out().exclude(category=None)


def of(review: Review) -> str:
    return _section(*_signs(Review.objects.filter(pk=review.pk)).get()[:-1])


def recurring() -> list[Recurring]:
    times: Counter[tuple[int, str]] = Counter()
    for *signs, count in _signs(misses().filter(at__gte=timezone.now() - LOOKING_BACK)):
        times[signs[0], _section(*signs)] += count
    return [
        Recurring(Category(category), agent_brief.cite(number), count)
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
