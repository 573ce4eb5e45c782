"""What the buttons answer, and why they refuse, in each language."""

from datetime import date

import pytest

from rebooking import entitlements
from rebooking.bookings import lookup, trips
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal
from rebooking.core.phrases import in_language
from rebooking.offers import quotes, showing
from review.conversations import messaging
from review.portal import flight_buttons, self_service
from review.portal.flight_buttons import DepartureTime
from tests.languages import OTHERS, english_in
from tests.rebooking.entitlements.helpers import in_europe


def assert_translated(*texts):
    for text in texts:
        for language in OTHERS:
            said = in_language(text, language)
            assert (said == text, english_in(said)) == (False, []), said


def refusal(do, *args, **named):
    with pytest.raises(Refusal) as raised:
        do(*args, **named)
    return str(raised.value)


def find(conversation, *when):
    answer = flight_buttons.find_flights(conversation, DepartureTime(*when), None, actor=PASSENGER)
    return answer.message.words


def test_answers_are_stored_in_every_language(desk):
    conversation = desk.conversation(in_europe(desk))
    none = find(conversation)
    desk.flight(route="AMS-BCN", carrier="KL", hours=27)
    nearest = find(conversation, date(2027, 2, 10), "evening")
    found = find(conversation)
    refund = self_service.ask_for_refund(conversation, actor=PASSENGER).message
    note = entitlements.compensation_note(refund.offers.get())

    assert_translated(none, nearest, found, refund.words, note)
    assert "Ningún vuelo con plazas sale el mié, 10 feb por la noche." in in_language(nearest, "es")
    assert in_language(note, "de").endswith("eine Entschädigung von 250,00\xa0€ zu.")


def test_with_no_day_named_the_nearest_flight_is_near_the_booked_time(desk):
    booking = desk.booking(desk.cancelled_flight(hours=500))
    desk.flight(hours=30)
    assert "No flight with seats leaves near your booked time." in find(desk.conversation(booking))


def test_fare_terms(desk):
    booking, terms = desk.booking(desk.flight(hours=20)), []
    for rule in ("change=0 cancel=0 back=refund", "change=75 cancel=100 back=credit"):
        for cut_off in ("2h", "24h"):
            desk.policy(fare_rule=f"{rule} cutoff={cut_off}")
            change = quotes.for_change(booking, trips.journey_to_change(booking))
            terms += [change.sentence, quotes.for_cancelling(booking).sentence]
    assert_translated(*terms)
    assert (
        in_language(terms[2], "de") == "Dieser Tarif war nur bis 24 Stunden vor Abflug umbuchbar."
    )


def test_refusals(desk, booking, flight):
    conversation = desk.conversation(booking)
    find(conversation)
    offer = booking.offers.get()
    token = desk.token(offer)
    showing.decline(offer, actor=PASSENGER)
    claim = {"amount": "12", "currency": "", "what_for": "Taxi", "receipt": b"text"}
    wrong = [{}, {"amount": "x"}, {"amount": "0"}, {"amount": "1.234"}, {"currency": "QQQ"}]
    guess = {"locator": "NOSUCH", "last_name": "Okafor", "caller": (lookup.PER_ADDRESS, "here")}
    guesses = [refusal(lookup.verify, **guess) for _ in range(9)]

    assert_translated(
        *guesses[-2:],
        refusal(desk.redeem, token),
        refusal(desk.redeem, "x"),
        refusal(showing.renew, offer, actor=PASSENGER),
        refusal(find, conversation, date(2020, 1, 1)),
        refusal(self_service.ask_for_compensation, conversation, actor=PASSENGER),
        refusal(self_service.ask_for_refund, conversation, positions=[4], actor=PASSENGER),
        *(refusal(messaging.receive, conversation, t, actor=PASSENGER) for t in (" ", "a" * 9_000)),
        *(
            refusal(self_service.claim_expenses, conversation, **claim | typed, actor=PASSENGER)
            for typed in wrong
        ),
    )
    assert in_language(guesses[-1], "es").startswith("Demasiados intentos. Espere 10 minutos")
