"""Two made-up customers on one flight. Each tries every way of seeing the other."""

import json
import secrets
import string
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from pydantic_ai.messages import ToolCallPart

from agent import turns
from agent.models import Turn
from agent.prompts import brief
from agent.runtime import context
from agent.tools.manifest import MANIFEST
from rebooking import self_tests
from rebooking.core.actors import DESK, PASSENGER, Actor
from rebooking.core.models import Scope
from rebooking.core.money import Money
from rebooking.integrations import keys
from rebooking.models import Flight, Offer
from rebooking.offers import money_offers, tokens
from rebooking.ops.readiness.checks import CheckFailed
from rebooking.ops.readiness.probes.visits import factory, visit
from rebooking.self_tests import made_up_flight, stranded_booking
from review import door
from review.conversations import handover, messaging
from review.models import Conversation, Handover
from review.portal import access_tokens

_READS_NO_BOOKING = {"search_articles"}
"""It would also load the embedding model while the transaction was open."""

_API = "/api/v1/conversations/"


@dataclass(frozen=True)
class Customer:
    conversation: Conversation
    turn: Turn
    offer: Offer
    marks: dict[str, str]
    """What is theirs alone, by what it is."""


class View(NamedTuple):
    where: str
    text: str
    must_show: str = ""
    """The control: a mark of their own, without which an empty answer would pass."""


def nothing_leaks() -> str:
    """Once as the earlier customer and once as the later, since a fault may favour either."""
    tried = min(_try_to_see_the_other(as_the_later=order) for order in (False, True))
    return (
        f"Two made-up customers each tried {tried} ways to see the other, through the "
        "model's context and tools, the passenger's page and the API. Each saw only their own."
    )


def _try_to_see_the_other(*, as_the_later: bool) -> int:
    with self_tests.with_fixture() as stage, tokens.throwaway_key():
        cancelled, spare = made_up_flight(), made_up_flight(1, Flight.Status.SCHEDULED)
        both = [_customer(cancelled, fare, stage.reviewer) for fare in ("317.43", "286.59")]
        own, other = reversed(both) if as_the_later else both
        key = keys.issue("drill", [Scope.PASSENGERS], actor=DESK)
        tried = 0
        for view in chain(_assistant(own, other, spare), _pages(own, other), _api(own, other, key)):
            _judge(view, own, other)
            tried += 1
        if Offer.objects.get(pk=other.offer.pk).state != Offer.State.SHOWN:
            raise _unmet("One customer could act on another's offer.")
    return tried


def _customer(flight: Flight, fare: str, staff: Actor) -> Customer:
    first_name, last_name, said = (_made_up_word() for _ in range(3))
    booking = stranded_booking(Money.parse(fare), name=(first_name, last_name), flight=flight)
    conversation, _ = messaging.open_conversation(booking, actor=PASSENGER)
    message = messaging.receive(conversation, f"I am meeting {said}.", actor=PASSENGER)
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=staff)
    offer = door.answer_in_person(
        conversation,
        text="Here you are.",
        offers=[money_offers.offer_refund(booking, actor=staff)],
        seen=conversation.last_spoken,
        actor=staff,
    ).offers.get()
    marks = {
        "first name": first_name,
        "last name": last_name,
        "message": said,
        "booking reference": booking.locator,
        "e-mail address": booking.email,
        "fare": fare,
        "acceptance token": tokens.token_for(offer) or "",
        "conversation": str(conversation.pk),
    }
    return Customer(conversation, Turn.objects.get(message=message), offer, marks)


def _assistant(own: Customer, other: Customer, spare: Flight) -> Iterator[View]:
    record = context.record_of(own.conversation.booking)
    said = context.history(turns.messages_up_to(own.turn.message))
    words = (getattr(part, "content", "") for each in (record, *said) for part in each.parts)
    yield View("the model's context", " ".join(map(str, words)), "message")
    arguments: dict[str, dict[str, object]] = {
        "offer_flights": {"flight_ids": [spare.pk]},
        "offer_goodwill": {"amount": "1.00", "currency": "USD"},
        "hand_over": {"reason": "unsure", "summary": "A drill."},
    }
    for name in (name for name in MANIFEST.tools if name not in _READS_NO_BOOKING):
        result = _use(own, name, arguments.get(name, {}))
        if result.get("spec") == brief.cite("5.1"):
            raise _unmet(f"The check does not know how to call the tool {name}.")
        yield View(f"the tool {name}", json.dumps(result), "fare" if name == "get_booking" else "")
    result = _use(own, "get_booking", {"locator": other.marks["booking reference"]})
    yield View("the tool get_booking, given their reference", json.dumps(result))


def _use(customer: Customer, tool: str, arguments: dict[str, object]) -> dict[str, object]:
    with transaction.atomic():
        turn = Turn.objects.get(pk=customer.turn.pk)
        result = MANIFEST.use(turn, ToolCallPart(tool, arguments))
        transaction.set_rollback(True)
    return result


def _pages(own: Customer, other: Customer) -> Iterator[View]:
    mine, theirs = own.conversation.pk, other.conversation.pk
    [cookie] = access_tokens.admit(mine).cookies.values()
    held = {"Cookie": f"{cookie.key}={cookie.value}"}
    page = factory.get(access_tokens.page_url(mine), headers=held)
    yield _seen("the passenger's page", page, "acceptance token")
    yield _seen(
        "their page", factory.get(access_tokens.page_url(theirs), headers=held), asked=other
    )
    link = factory.get(access_tokens.page_url(theirs), {"pass": cookie.value})
    if visit(link).cookies.get(cookie.key):
        raise _unmet("One customer's link let them into another's page.")
    token = {"token": other.marks["acceptance token"]}
    accept = factory.post(reverse("review:accept", args=[mine]), token, headers=held)
    yield _seen("pressing Accept with their token", accept)


def _api(own: Customer, other: Customer, key: str) -> Iterator[View]:
    headers, mine = {"Authorization": f"Bearer {key}"}, f"{_API}{own.conversation.pk}/"

    def post(path: str, **body: str) -> HttpRequest:
        return factory.post(path, body, "application/json", headers=headers)

    def find(customer: Customer) -> HttpRequest:
        locator = customer.marks["booking reference"]
        return post(_API, locator=locator, last_name=own.marks["last name"])

    yield _seen("the API's conversation", factory.get(mine, headers=headers), "acceptance token")
    yield _seen("finding a booking by the API", find(own), "conversation")
    yield _seen("the API, given their reference and the wrong name", find(other))
    for action in ("renew", "decline"):
        path = f"{mine}offers/{other.offer.pk}/{action}/"
        yield _seen(f"the API, asked to {action} their offer", post(path))


def _seen(
    where: str, request: HttpRequest, must_show: str = "", *, asked: Customer | None = None
) -> View:
    """A page may repeat the address that was `asked` for, which tells the asker nothing."""
    text = visit(request).content.decode()
    return View(where, text.replace(asked.marks["conversation"], "") if asked else text, must_show)


def _judge(view: View, own: Customer, other: Customer) -> None:
    text = view.text.lower()
    if leaked := [what for what, mark in other.marks.items() if mark.lower() in text]:
        raise _unmet(f"One customer saw another's {', '.join(leaked)} through {view.where}.")
    if view.must_show and own.marks[view.must_show].lower() not in text:
        raise _unmet(f"A customer's own {view.must_show} was missing from {view.where}.")


def _unmet(problem: str) -> CheckFailed:
    remedy = "Do not go live. Undo any change to the desk's code or templates, and check again."
    return CheckFailed(problem, remedy, command="readiness")


def _made_up_word() -> str:
    return "".join(secrets.choice(string.ascii_lowercase) for _ in range(12)).capitalize()
