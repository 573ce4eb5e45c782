"""Telling orders from questions, and recognising stock phrases."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.language import phrases
from agent.language.intents import Want, triage
from agent.language.phrases import asks_for_person, is_assent, is_pleasantry, is_thanks
from agent.language.routes import insists_on_their_own, read_elsewhere


@pytest.mark.parametrize(
    "text",
    [
        "Are there any other flights tomorrow? I'm only asking for now.",
        "which planes go out Friday",
        "I need to know if there are seats on Tuesday",
        "Just curious, could you put me on a Tuesday flight?",
        "don't change anything, but how about Thursday",
        "Am I entitled to a refund?",
        "how much would the refund be",
        "Hmm, we'll think about it and get back to you",
    ],
)
def test_a_question_only_asks(text):
    assert phrases.only_asks(text)


@pytest.mark.parametrize(
    "text",
    [
        "Can you get me out tonight?",
        "could I get a refund?",
        "what about Tuesday?",
        "What a mess. Tuesday then",
        "Is there a flight tonight? If so, book me on it",
        "Are there seats on Friday? We'll take them",
        "I want a refund. How long will it take?",
        "I'm just looking for another flight",
        "I'm only asking for my money back",
        "I'm not rebooked yet, please move me",
        "Don't refund me, find me a seat",
    ],
)
def test_a_request_does_not(text):
    assert not phrases.only_asks(text)


def test_what_they_forbid_is_no_order():
    assert phrases.orders("Don't move me, refund the fare") == ["refund the fare"]


def test_their_own_next_flight_is_not_another_flight():
    assert phrases.about_other_flights("when is the next flight")
    assert not phrases.about_other_flights("when is my next flight")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("what time is the last plane to Tampa", Want.FLIGHTS),
        ("Hmm, let me sleep on it", Want.TO_WAIT),
        ("My cousin says that is the sensible one, so yes please", Want.TO_ACCEPT),
    ],
)
def test_what_the_classifier_has_no_intent_for(classifier, text, want):
    assert triage(classifier, [text], is_follow_up=True).want is want


def test_their_own_airport_can_be_insisted_on():
    ends = {"origin": "FLL", "destination": "JFK"}
    assert insists_on_their_own("it must be into JFK", **ends)
    assert not insists_on_their_own("it must be into LGA", **ends)
    assert not insists_on_their_own("get me into JFK", **ends)


def test_where_they_connect_is_not_elsewhere():
    text, ends = "get me a later flight out of Denver", {"origin": "OMA", "destination": "SFO"}
    assert read_elsewhere(text, **ends).wanted
    assert not read_elsewhere(text, **ends, stops={"DEN"}).wanted


@pytest.mark.parametrize(
    "text",
    [
        "yes",
        "OK",
        "ok book it",
        "I'll take the second one",
        "I’ll take the second one, thanks!",
        "the 7:05 please",
        "go ahead",
        "Yes please, thank you",
        "That works for me.",
        "option 2",
        "let's go with the 9am flight",
        "👍",
    ],
)
def test_agreeing_or_picking_is_assent(text):
    assert is_assent(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "no",
        "please",
        "yes but on Sunday",
        "ok, refund it",
        "not the first one",
        "don't book it",
        "no, 2",
        "is that ok?",
        "the 7:05?",
        "great, thanks",
        "good morning",
        "ok 👎",
        pytest.param("yes " * 400 + "no", id="very long"),
    ],
)
def test_anything_more_or_less_is_not_assent(text):
    assert not is_assent(text)


@pytest.mark.parametrize("text", ["hi", "hello??", "anyone there", "Good morning!", "??"])
def test_a_greeting_or_nudge_is_a_pleasantry_but_not_thanks(text):
    assert is_pleasantry(text)
    assert not is_thanks(text)


@pytest.mark.parametrize("text", ["thank you!", "ok thx", "Great, thanks so much for your help"])
def test_thanks_are_a_pleasantry(text):
    assert is_thanks(text)
    assert is_pleasantry(text)


@pytest.mark.parametrize(
    "text", ["", "hi, I need a flight", "thanks for nothing", "no thanks", "yes thanks", "morning"]
)
def test_a_message_with_content_is_no_pleasantry(text):
    assert not is_pleasantry(text)
    assert not is_thanks(text)


@pytest.mark.parametrize(
    "text",
    [
        "I want to talk to a real person",
        "Refund me and let me speak with a supervisor",
        "AGENT!",
        "human please",
        "Rebook me for Sunday. Also, can someone call me?",
        "I don't want a bot, get me a human",
        "I don't care just get me an agent",
        "I can't reach an agent",
        "put me through to customer service",
        "please call me on 202-555-0101",
    ],
)
def test_a_request_for_a_person_is_found_anywhere(text):
    assert asks_for_person(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "my travel agent booked it",
        "one person",
        "a seat for one person please",
        "a refund for each person please",
        "I don't need an agent",
        "I don’t want to talk to anyone",
        "no need to call me",
        "The gate agent was rude",
        "I spoke to an agent yesterday",
        "Do I have to talk to an agent to change it?",
        "can I rebook without having to speak to someone",
        "should I talk to my travel agent?",
    ],
)
def test_merely_mentioning_a_person_is_no_request(text):
    assert not asks_for_person(text)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(max_size=200))
def test_no_message_is_both_assent_and_pleasantry(text):
    assert not (is_assent(text) and is_pleasantry(text))
