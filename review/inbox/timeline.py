"""A conversation as staff read it: the messages, and between them what the passenger never sees."""

import heapq
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter

from django.db.models import Model

from rebooking.models import Offer
from review.conversations import thread
from review.models import Conversation, Overrule


@dataclass(frozen=True)
class Item:
    at: datetime
    record: Model
    offers: list[Offer] = field(default_factory=list)
    overrule: Overrule | None = None

    @property
    def kind(self) -> str:
        return str(self.record._meta.model_name)


def of(conversation: Conversation) -> list[Item]:
    logged = Overrule.objects.filter(message__conversation=conversation)
    overrules = {each.message_id: each for each in logged}
    said = [
        Item(each.message.at, each.message, each.offers, overrules.get(each.message.pk))
        for each in thread.entries(conversation)
    ]
    private = [
        [Item(record.at, record) for record in records]
        for records in (
            conversation.handovers.all(),
            conversation.notes.select_related("author"),
            conversation.transfers.select_related("author", "colleague"),
            conversation.callbacks.select_related("author", "done_by"),
        )
    ]
    return list(heapq.merge(said, *private, key=attrgetter("at")))
