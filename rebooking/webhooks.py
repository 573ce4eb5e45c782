"""The webhooks that put a change to the reservation system, and say how it ended."""

from rest_framework import serializers

from rebooking.confirming import Terms, with_terms
from rebooking.integrations.webhooks.catalogue import Payload, Type
from rebooking.models import Confirmation

REQUESTED = "change.requested"


class ChangeNews(Payload, Terms):
    example = Payload.example | Terms.example


class ChangeOutcome(ChangeNews):
    example = ChangeNews.example | {"by": "api", "settled_by": "answer"}

    settled_by = serializers.ChoiceField(Confirmation.Source.values, source="source")


def _type(name: str, summary: str, payload: type[ChangeNews]) -> Type:
    return Type(name, summary, (name,), with_terms(), payload)


TYPES = (
    _type(REQUESTED, "A change waits for you to confirm or refuse it.", ChangeNews),
    _type("change.overdue", "A change has had no answer in time, and is with staff.", ChangeNews),
    _type("change.confirmed", "A change is confirmed.", ChangeOutcome),
    _type("change.refused", "A change is refused, and the old flights stand.", ChangeOutcome),
    _type("change.withdrawn", "A change is no longer wanted. Do not make it.", ChangeOutcome),
)
