"""Filtering and grouping the inbox's waiting passengers by flight, question and language."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self
from urllib.parse import urlencode

from django.db import models
from django.db.models import Count, Min, Q, QuerySet

from rebooking.core import languages
from rebooking.models import Flight
from review.conversations import topics
from review.models import Conversation, Topic

_MAX_ID_DIGITS = 18
_MAX_CHIPS = 5


class Facet(models.TextChoices):
    """A way to group the inbox. Its value names its parameter in a URL."""

    FLIGHT = "flight"
    QUESTION = "question"
    LANGUAGE = "language"


_COLUMNS = {Facet.FLIGHT: "flight", Facet.QUESTION: "topic", Facet.LANGUAGE: "wrote_in"}


@dataclass(frozen=True)
class Filters:
    """The value that each chosen facet must have."""

    chosen: Mapping[Facet, str] = field(default_factory=dict)

    @classmethod
    def read(cls, query: Mapping[str, Any]) -> Self:
        """Read a URL's parameters, passing over any value that can name nothing."""
        flight, topic, language = (str(query.get(facet.value, "")) for facet in Facet)
        is_an_id = flight.isascii() and flight.isdigit() and len(flight) <= _MAX_ID_DIGITS
        spoken = (*languages.served(), topics.OTHER_LANGUAGE)
        values = {
            Facet.FLIGHT: str(int(flight)) if is_an_id else "",
            Facet.QUESTION: topic if topic in Topic.values else "",
            Facet.LANGUAGE: language if language in spoken else "",
        }
        return cls({facet: value for facet, value in values.items() if value})

    def __bool__(self) -> bool:
        return bool(self.chosen)

    @property
    def condition(self) -> Q:
        """Match the waiting conversations that have these values. With none, match everything."""
        values = {_COLUMNS[facet]: value for facet, value in self.chosen.items()}
        return Q(waiting_since__isnull=False, **values) if values else Q()

    @property
    def query(self) -> str:
        return urlencode({facet.value: value for facet, value in self.chosen.items()})

    def where(self, facet: Facet, value: str) -> "Filters":
        """Return these filters with one facet changed or, for an empty value, cleared."""
        chosen = {**self.chosen, facet: value}
        return replace(self, chosen={key: one for key, one in chosen.items() if one})


@dataclass
class Group:
    """The waiting passengers who share a flight, a question or a language."""

    value: str
    label: str
    filters: Filters
    """Those that list only this group."""
    flight: Flight | None = None
    count: int = 0
    urgent: int = 0
    """How many are in danger, are children alone, or need assistance."""
    since: datetime | None = None


def groups(conversations: QuerySet[Conversation], filters: Filters) -> dict[Facet, list[Group]]:
    """Count the waiting conversations by each facet, largest group first, in two queries.

    Each facet's counts follow the other facets' filters, so that they say what a press would list.
    """
    is_urgent = Q(priority__lt=Conversation.Priority.NORMAL)
    rows = list(
        conversations.filter(waiting_since__isnull=False)
        .order_by()
        .values(*_COLUMNS.values())
        .annotate(n=Count("pk"), urgent=Count("pk", filter=is_urgent), since=Min("waiting_since"))
    )
    wanted = {row["flight"] for row in rows} | {int(filters.chosen.get(Facet.FLIGHT, 0))}
    flights = {str(pk): one for pk, one in Flight.objects.in_bulk(wanted - {None}).items()}

    def new_group(facet: Facet, value: str) -> Group:
        flight = flights.get(value) if facet == Facet.FLIGHT else None
        return Group(value, _label(facet, value, flight), filters.where(facet, value), flight)

    found = {}
    for facet, column in _COLUMNS.items():
        chosen, others = filters.chosen.get(facet), filters.where(facet, "").chosen
        by_value = {chosen: new_group(facet, chosen)} if chosen else {}
        for row in rows:
            if row[column] and all(str(row[_COLUMNS[key]]) == one for key, one in others.items()):
                if (value := str(row[column])) not in by_value:
                    by_value[value] = new_group(facet, value)
                group = by_value[value]
                group.count, group.urgent = group.count + row["n"], group.urgent + row["urgent"]
                group.since = min(group.since or row["since"], row["since"])
        found[facet] = sorted(by_value.values(), key=lambda group: (-group.count, group.label))
    return found


def _label(facet: Facet, value: str, flight: Flight | None) -> str:
    if facet == Facet.FLIGHT:
        return str(flight or "An unknown flight")
    return Topic(value).label if facet == Facet.QUESTION else topics.language_name(value)


def chips(facet: Facet, found: list[Group], filters: Filters) -> dict[str, Any]:
    """Return a facet's row of filters for the page: its chosen group, or else its largest."""
    chosen = [group for group in found if group.value == filters.chosen.get(facet)]
    return {
        "facet": facet,
        "groups": chosen or found[:_MAX_CHIPS],
        "is_chosen": bool(chosen),
        "more": 0 if chosen else len(found[_MAX_CHIPS:]),
        "cleared": filters.where(facet, ""),
    }
