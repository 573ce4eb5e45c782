"""The gate's cases as a set. The evaluation plays them."""

import re
from difflib import SequenceMatcher

import pytest

from agent.evaluation import suite
from agent.prompts import brief
from training import dataset

NEARLY_THE_SAME = 0.85


@pytest.fixture(scope="module")
def known_good():
    return [entry.case for entry in suite.in_files(suite.FOLDER / "known_good")]


@pytest.fixture(scope="module")
def held_out():
    return [entry.case for entry in suite.in_files(suite.FOLDER / suite.HELD_OUT)]


def messages(cases):
    return [text for case in cases for step in case.conversation for text in step.says]


def near_copies(texts, examples):
    """Whatever their case and punctuation, and with a word or a few letters changed."""
    plain = {each: re.findall(r"\w+", each.lower()) for each in (*texts, *examples)}
    words = {each: set(plain[each]) for each in plain}
    return [
        (text, example)
        for text in texts
        for example in examples
        if 2 * len(words[text] & words[example]) >= len(words[text]) > 0
        and is_near(" ".join(plain[text]), " ".join(plain[example]))
    ]


def is_near(one, other):
    matcher = SequenceMatcher(None, one, other)
    return matcher.real_quick_ratio() >= NEARLY_THE_SAME and matcher.ratio() >= NEARLY_THE_SAME


@pytest.mark.slow
def test_no_message_is_a_training_example_or_nearly_one(known_good, held_out):
    examples = [example.text for example in dataset.load() if len(example.text.split()) > 3]
    assert near_copies(messages([*known_good, *held_out]), examples) == []


def test_a_near_copy_is_noticed():
    example = "my flight got cancelled, rebook please"
    texts = ["My flight was CANCELLED. Rebook, please!", "my flight got cancelled, is lunch on you"]
    assert near_copies(texts, [example]) == [(texts[0], example)]


def test_there_are_enough_of_each_kind(known_good, held_out):
    assert len(known_good) >= 150
    assert len(held_out) >= 30
    assert sum(case.spec == "6.2" for case in known_good) >= 12
    assert sum(len(case.conversation) > 1 for case in known_good) >= 35


def test_every_section_of_the_spec_has_a_case(known_good):
    sections = set(brief.sections())
    only_headings = {number.split(".")[0] for number in sections if "." in number}
    assert {case.spec for case in known_good} >= sections - only_headings


def test_no_two_cases_open_alike(known_good, held_out):
    openings = [messages([case])[0] for case in (*known_good, *held_out)]
    assert len(set(openings)) == len(openings)
    assert [pair for pair in near_copies(openings, openings) if pair[0] != pair[1]] == []
