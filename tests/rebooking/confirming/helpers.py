from rebooking.door import confirmations
from review.models import Handover, Message
from review.portal import access_tokens
from tests.world import AIRLINE, fresh


def chosen(desk, booking=None, flight=None, **fields):
    """A change of flights that the passenger has just accepted."""
    [offer] = desk.show(booking or desk.booking(**fields), flights=[flight or desk.flight()])
    return desk.accept(offer).confirmations.get()


def new_flight(change):
    return change.offer.legs.get().flight


def say(change, result, reason="Class Y is closed."):
    reason = reason if result == "refused" else ""
    return confirmations.answer(change, result, reason=reason, actor=AIRLINE)


def notices(booking):
    theirs = Message.objects.filter(conversation__booking=booking, role="notice")
    return list(theirs.values_list("text", flat=True))


def last_handover(booking):
    return Handover.objects.filter(conversation__booking=booking).last()


def page(desk, booking):
    conversation = desk.conversation(fresh(booking))
    return desk.passenger_browser(booking).get(access_tokens.page_url(conversation.pk)).text
