"""The types of webhook. Each layer registers its own, and says which events become them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from django.db.models import Model, QuerySet
from rest_framework import serializers

from rebooking.core.models import ActorKind, Event


class Payload(serializers.Serializer[Any]):
    """A webhook's `data`, read from the event's subject. A source may also begin with `event.`.

    It is read once, a moment after the event, and kept for retries. So it holds only what the
    event settled, and nothing that a later one may have changed in that moment.
    """

    personal: ClassVar[tuple[str, ...]] = ()
    """Fields that are never kept. Each attempt reads them afresh, as null once they are erased."""

    booking = serializers.CharField(source="booking.locator", help_text="The booking's locator.")
    sequence = serializers.IntegerField(
        default=0, help_text="1, 2, 3… for each booking at this endpoint, across all types."
    )
    by = serializers.ChoiceField(
        ActorKind.values, source="event.actor_kind", help_text="What kind of actor did it."
    )


@dataclass(frozen=True)
class Type:
    name: str
    summary: str
    kinds: tuple[str, ...]
    """The kinds of event that become this webhook."""
    subjects: QuerySet[Any]
    """The records that those events are about, with whatever the payload reads fetched too."""
    payload: type[Payload]

    def describe(self, events: Iterable[Event]) -> Iterator[tuple[Event, dict[str, Any]]]:
        """Each event with its payload, leaving out those whose subject is gone."""
        label = self.subjects.model._meta.label_lower
        events = [event for event in events if event.subject_type == label]
        found = self.subjects.filter(pk__in={event.subject_id for event in events})
        subjects: dict[str, Model] = {str(subject.pk): subject for subject in found}
        serializer = self.payload()
        for event in events:
            if subject := subjects.get(event.subject_id):
                vars(subject)["event"] = event
                yield event, serializer.to_representation(subject)

    @property
    def envelope(self) -> type[serializers.Serializer[Any]]:
        """The whole body of a request, for the OpenAPI document."""
        return _envelope(self.name, self.payload)


TYPES: dict[str, Type] = {}


def register(*types: Type) -> None:
    TYPES.update({each.name: each for each in types})


def every_type() -> list[Type]:
    return [TYPES[name] for name in sorted(TYPES)]


@cache
def _envelope(name: str, payload: type[Payload]) -> type[serializers.Serializer[Any]]:
    fields = {
        "type": serializers.CharField(help_text=f"Always `{name}`."),
        "timestamp": serializers.DateTimeField(help_text="When it happened."),
        "data": payload(),
    }
    title = "".join(word.title() for word in name.replace("_", ".").split("."))
    return type(f"{title}Webhook", (serializers.Serializer,), fields)
