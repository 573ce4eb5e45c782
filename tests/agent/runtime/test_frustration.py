import pytest

from agent.runtime.frustration import is_rising

CALM = "Please rebook me"
CROSS = "This is ridiculous!! WORST AIRLINE EVER. Get me on a damn flight tomorrow"


@pytest.mark.parametrize(
    "texts",
    [
        [CALM, "I already told you, Sunday!!"],
        [CALM, "that's not what I asked", "you’re not listening"],
        [CALM, "this is ridiculous", "wtf is going on"],
        [CALM, "what a useless bot"],
        [CROSS, "still nothing, pathetic and useless"],
        ["this is awful", "WHERE ARE THE FLIGHTS", "ugh"],
        ["I need to get to Boston"] * 3,
    ],
)
def test_frustration_that_builds_is_rising(texts):
    assert is_rising(texts)


@pytest.mark.parametrize(
    "text",
    [
        "You will be hearing from my lawyer",
        "Refund me or I'll sue",
        "I am reporting you to the DOT",
        "I'm filing a complaint with the FAA",
        "you are all idiots",
        "f*ck you",
    ],
)
def test_one_extreme_message_is_enough(text):
    assert is_rising([text])


@pytest.mark.parametrize(
    "texts",
    [
        [],
        [""],
        [CROSS],
        [CROSS, "Sunday then"],
        [CROSS, "ugh, fine, Sunday"],
        [CROSS, CROSS, "PERFECT, THANK YOU!!"],
        ["EWR to FLL", "JFK or LGA to MIA", "JFK MIA ASAP"],
        [CALM, "hello?", "hello??", "anyone there?", "anyone there?", "anyone there?"],
        [CALM, CALM + " now", "the weather is terrible"],
        ["can I fly on Monday", "can I fly on Tuesday", "can I fly on Friday"],
        ["wtf", "this is bullshit", CALM, "Sunday", "ugh, the evening then"],
        ["I'll sue", "sorry. Sunday please"],
        ["I'm a lawyer and am due in court on Monday. Sue is flying with me"],
        ["What do the DOT rules say about refunds?"],
    ],
)
def test_being_cross_once_or_merely_waiting_is_not(texts):
    assert not is_rising(texts)
