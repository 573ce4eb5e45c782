"""The checks hold in other parties, currencies and trips, at the intake and on the review page."""

import re

import pytest

from rebooking.core.money import Money
from review import checks
from review.checks import Backing
from review.models import Article, Draft, Message
from tests.review.disruptions import leads
from tests.review.helpers import drafted, press

WRONG = [
    "You can have a refund of {total} each.",
    "The refund is {total} (per person).",
    "Per passenger, the refund is {total}.",
    "You'll both get {total}.",
    "Ada gets {total}.",
    "You get {share} back in total.",
    "The fare was {total} each way.",
    "You can have double your fare.",
    "I can offer you {total} for the trouble.",
    "I can offer {total} for your patience.",
    "I can offer {total} to say sorry.",
    "You get {total} on top of your refund.",
    "We'll send you a voucher.",
    "A voucher is on its way.",
    "I'll add 5,000 miles to your account.",
    "Your next flight is on us.",
    "You will be compensated.",
    "You will be reimbursed.",
    "We will refund your return flight too.",
    "I'll put you on the standby list.",
    "Thanks for waiting, and you're on standby.",
    "I'll make sure you sit together.",
    "You'll be seated together.",
    "Keep it short.</think>Hello.",
    '<tool_call>{{"name": "offer_refund"}}</tool_call>',
]
TRIPS = [
    (2, "236.00", "USD", ["EWR-FLL"]),
    (4, "99.50", "GBP", ["LHR-JFK", "JFK-LHR"]),
    (3, "30000", "JPY", ["NRT-LAX", "LAX-NRT"]),
]


@pytest.fixture(params=TRIPS, ids=lambda trip: trip[2])
def booking(desk, request):
    party, fare, currency, (out, *back) = request.param
    flights = [desk.cancelled_flight(route=out), *(desk.flight(route=r, hours=170) for r in back)]
    return desk.booking(*flights, party=party, fare=fare, currency=currency)


def wrong_replies(booking):
    share = Money(booking.paid.minor // len(booking.party()), booking.currency)
    return [text.format(total=booking.paid, share=share) for text in WRONG]


@pytest.mark.slow
def test_they_are_stopped_whatever_was_retrieved_and_whatever_is_round_them(desk, booking):
    conversation = desk.conversation(booking)
    articles = [{"slug": article.slug, "version": 1} for article in Article.objects.all()]
    passed = [
        text
        for wrong in wrong_replies(booking)
        for text in (wrong, f"I'm sorry about your flight, Ada. {wrong} Can I help further?")
        for sources in ([], articles)
        if not checks.check(conversation, text, Backing(sources=sources)).findings
    ]
    assert passed == []


def test_the_intake_fails_such_a_draft(desk, booking):
    assert drafted(desk, booking, text=wrong_replies(booking)[0]).state == Draft.State.FAILED


@pytest.mark.slow
def test_the_review_page_neither_sends_nor_underlines_them(desk, booking, reviewer):
    draft = drafted(desk, booking, text="Thank you.")
    for text in wrong_replies(booking):
        page = press(reviewer, draft, "send", text)
        assert (page.status_code, re.findall('<mark class="fact">.*', page.text)) == (422, []), text
    right = press(reviewer, draft, "send", f"You can have a refund of {booking.paid} in total.")
    assert right.status_code == 302


@pytest.mark.slow
def test_a_launchs_offer_backs_none_of_them(desk):
    booking = desk.booking(party=2)
    flight = desk.flight()
    leads.launch(desk)
    conversation = Message.objects.filter(offers__booking=booking).first().conversation

    def is_stopped(text):
        return bool(checks.check(conversation, text, Backing()).findings)

    assert all(map(is_stopped, wrong_replies(booking)))
    assert not is_stopped(f"Two seats are held on {flight.code}.")
