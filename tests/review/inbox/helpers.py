from html import unescape

from rebooking.core.actors import PASSENGER
from rebooking.core.models import Alert, Event
from review.conversations import handover
from review.models import Handover
from tests.world import fresh


def waiting(desk, booking=None, text="Please help."):
    booking = booking or desk.booking()
    conversation = desk.conversation(booking)
    handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER)
    desk.write(booking, text)
    return fresh(conversation)


class Page:
    """One person's view of one conversation."""

    def __init__(self, desk, conversation, actor):
        self.browser, self.conversation = desk.browser(actor), conversation
        self.address = conversation.get_absolute_url()

    def read(self, query=""):
        return unescape(self.browser.get(self.address + query).text)

    def press(self, button, **fields):
        form = {"seen": self.conversation.last_spoken, "text": "", **fields}
        return self.browser.post(f"{self.address}{button}/", form)

    def search(self, **fields):
        self.press("search", **fields)
        return self.read()


def owner(conversation):
    return getattr(fresh(conversation).owner, "username", None)


def alerts():
    return list(Alert.objects.filter(topic="UNANSWERED").values_list("text", flat=True))


def logged(kind):
    return list(Event.objects.filter(kind=kind).values_list("actor_name", flat=True))
