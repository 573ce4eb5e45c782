import pytest

from agent.models import Turn
from review.models import Handover
from tests.agent.llm.local_server import LocalServer
from tests.agent.llm.server import Call

REBOOK = "My flight was cancelled. Please rebook me."
REFUND = "My flight was cancelled. I'd like my money back, please."
LOOK = Call("get_booking")

local_only = pytest.mark.parametrize("provider", [LocalServer], indirect=True)


def begin(desk, text=REBOOK, booking=None):
    return desk.write(booking or desk.booking(), text).turns.get()


def ask(desk, text=REBOOK, booking=None):
    """A passenger writes, and the workers catch up. Gives the message's last turn."""
    message = begin(desk, text, booking).message
    desk.settle()
    return Turn.objects.filter(message=message).latest("pk")


def why_people_have(turn):
    return Handover.objects.get(
        conversation=turn.message.conversation, reason="assistant_failed"
    ).note


def controls(desk):
    return desk.browser(desk.admin).get("/controls/").text
