import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.language.phrases import asks_for_person, is_assent, is_pleasantry, is_thanks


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
