from django.db import transaction

from agent.models import Turn
from rebooking.core.actors import ASSISTANT
from rebooking.offers import itinerary_offers
from review import drafts
from review.models import Category
from review.queue import intake
from tests.world import fresh

DRAFT = "The assistant wrote this."


def drafted(
    desk,
    booking,
    *flights,
    text=DRAFT,
    asking="Please rebook me.",
    queued=True,
    hold=True,
    again=(),
    **about,
):
    """A passenger's message and a draft in answer, stored as a turn would, but with no model."""
    message = desk.write(booking, asking)
    with transaction.atomic():
        itineraries = [[flight.pk] for flight in flights]
        made = (
            itinerary_offers.offer_itineraries(booking, itineraries, hold=hold, actor=ASSISTANT)
            if flights
            else []
        )
        draft = drafts.store(message, text, [*again, *made], **about)
        Turn.objects.filter(message=message).update(outcome=Turn.Outcome.DRAFTED, wake_at=None)
    if queued:
        intake.admit(draft.pk)
    return fresh(draft)


def press(browser, draft, action, text=DRAFT, **fields):
    form = {"action": action, "text": text, "category": Category.MODEL, **fields}
    return browser.post(draft.get_absolute_url(), form)


def roles(conversation):
    return list(conversation.messages.values_list("role", flat=True))
