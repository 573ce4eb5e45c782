import pytest

from agent.language import asking
from agent.language.routes import insists_on_their_own, read_elsewhere
from agent.language.triage import Want, triage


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
    assert asking.only_asks(text)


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
    assert not asking.only_asks(text)


def test_what_they_forbid_is_no_order():
    assert asking.orders("Don't move me, refund the fare") == ["refund the fare"]


def test_their_own_next_flight_is_not_another_flight():
    assert asking.about_other_flights("when is the next flight")
    assert not asking.about_other_flights("when is my next flight")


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
