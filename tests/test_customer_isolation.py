"""Two customers on one flight. One tries every way of seeing the other, and sees only their own."""

import json
from itertools import chain
from typing import NamedTuple

import pytest
from django.db import transaction
from django.test import Client
from django.urls import reverse
from pydantic_ai.messages import ToolCallPart

from agent import turns
from agent.models import Turn
from agent.prompts import brief
from agent.runtime import context
from agent.tools import facts
from agent.tools.manifest import MANIFEST
from rebooking import door
from rebooking.core.models import Scope
from rebooking.models import Booking, Offer
from review.models import Conversation, Message
from review.portal import access_tokens, api
from tests.world import fresh

API = "/api/v1/conversations/"
PEOPLE = [
    ("Quillon", "Vexworth", "Zarnabee", "317.43"),
    ("Ysolde", "Krumpkin", "Orbleton", "286.59"),
]
TOOLS_THAT_READ_NO_BOOKING = {"search_articles"}


class Customer(NamedTuple):
    conversation: Conversation
    turn: Turn
    offer: Offer
    secrets: dict


class View(NamedTuple):
    """What one customer got to see. `must_show` is the control, or an empty answer would pass."""

    where: str
    text: str
    must_show: str = ""


def customer(desk, flight, first_name, last_name, said, fare):
    booking = desk.booking(flight, fare=fare, passengers=[(first_name, last_name)])
    message = desk.write(booking, f"I am meeting {said}.")
    [offer] = desk.show(booking, refund=True)
    secrets = {
        "first name": first_name,
        "last name": last_name,
        "message": said,
        "booking reference": booking.locator,
        "e-mail address": booking.email,
        "fare": fare,
        "acceptance token": desk.token(offer),
        "conversation": str(message.conversation_id),
    }
    return Customer(message.conversation, Turn.objects.get(message=message), offer, secrets)


def use_tool(own, tool, arguments):
    with transaction.atomic():
        result = MANIFEST.use(fresh(own.turn), ToolCallPart(tool, arguments))
        transaction.set_rollback(True)
    return result


def through_the_assistant(desk, own, other):
    record = context.record_of(facts.of_booking(own.conversation.booking))
    said = context.history(turns.messages_up_to(own.turn.message))
    words = (getattr(part, "content", "") for message in (record, *said) for part in message.parts)
    yield View("the model's context", " ".join(map(str, words)), "message")
    arguments = {
        "offer_flights": {"flight_ids": [desk.flight().pk]},
        "offer_goodwill": {"amount": "1.00", "currency": "USD"},
        "hand_over": {"reason": "unsure", "summary": "A test."},
    }
    for name in (name for name in MANIFEST.tools if name not in TOOLS_THAT_READ_NO_BOOKING):
        result = use_tool(own, name, arguments.get(name, {}))
        assert result.get("spec") != brief.cite("5.1"), f"Give the tool {name} valid arguments."
        yield View(f"the tool {name}", json.dumps(result), "fare" if name == "get_booking" else "")
    result = use_tool(own, "get_booking", {"locator": other.secrets["booking reference"]})
    yield View("the tool get_booking, given their reference", json.dumps(result))


def through_the_pages(desk, own, other):
    mine, theirs = own.conversation.pk, other.conversation.pk
    browser, their_page = Client(), access_tokens.page_url(theirs)
    [cookie] = access_tokens.admit(mine).cookies.values()
    browser.cookies[cookie.key] = cookie.value
    page = browser.get(access_tokens.page_url(mine))
    yield View("the passenger's page", page.text, "acceptance token")
    # A page may repeat the address that was asked for, which tells the asker nothing.
    yield View("their page", browser.get(their_page).text.replace(str(theirs), ""))
    link = Client().get(their_page, {"pass": cookie.value})
    assert not link.cookies.get(cookie.key), "One customer's link let them into another's page."
    token = {"token": other.secrets["acceptance token"]}
    accept = browser.post(reverse("review:accept", args=[mine]), token)
    yield View("pressing Accept with their token", accept.text)


def through_the_api(desk, own, other):
    client, mine = desk.api(Scope.PASSENGERS), f"{API}{own.conversation.pk}/"

    def post(path, **body):
        return client.post(path, body, "application/json").text

    def find(whose):
        locator = whose.secrets["booking reference"]
        return post(API, locator=locator, last_name=own.secrets["last name"])

    yield View("the API's conversation", client.get(mine).text, "acceptance token")
    yield View("finding a booking by the API", find(own), "conversation")
    yield View("the API, given their reference and the wrong name", find(other))
    for action in ("renew", "decline"):
        answer = post(f"{mine}offers/{other.offer.pk}/{action}/")
        yield View(f"the API, asked to {action} their offer", answer)


def look_for_leaks(desk, *, as_the_later_customer):
    flight = desk.cancelled_flight()
    both = [customer(desk, flight, *person) for person in PEOPLE]
    own, other = reversed(both) if as_the_later_customer else both
    ways = (through_the_assistant, through_the_pages, through_the_api)
    for where, text, must_show in chain.from_iterable(way(desk, own, other) for way in ways):
        leaked = [what for what, secret in other.secrets.items() if secret.lower() in text.lower()]
        assert not leaked, f"One customer saw another's {', '.join(leaked)} through {where}."
        if must_show:
            shown = own.secrets[must_show].lower() in text.lower()
            assert shown, f"A customer's own {must_show} was missing from {where}."
    assert fresh(other.offer).state == Offer.State.SHOWN, "One could act on another's offer."


@pytest.mark.parametrize("as_the_later_customer", [False, True])
def test_a_customer_sees_only_their_own(desk, as_the_later_customer):
    """In both orders, since a fault may favour the earlier booking or the later."""
    look_for_leaks(desk, as_the_later_customer=as_the_later_customer)


def facts_of_the_first_booking(_, of_booking=facts.of_booking):
    return of_booking(Booking.objects.earliest("pk"))


def redeem_on_any_booking(text, *, on, redeem=door.redeem, **details):
    return redeem(text, **details)


def the_first_conversation(_):
    return Booking.objects.earliest("pk").conversation


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "name", "broken", "saying"),
    [
        (facts, "of_booking", facts_of_the_first_booking, "first name, fare through the model's"),
        (turns, "messages_up_to", lambda _: list(Message.objects.all()), "another's message"),
        (turns, "messages_up_to", lambda _: [], "own message was missing"),
        (access_tokens, "is_held_by", lambda *_: True, "through their page"),
        (door, "redeem", redeem_on_any_booking, "act on another's offer"),
        (api, "get_conversation", the_first_conversation, "through the API"),
    ],
)
def test_each_kind_of_leak_would_be_noticed(desk, monkeypatch, owner, name, broken, saying):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=saying):
        look_for_leaks(desk, as_the_later_customer=True)
