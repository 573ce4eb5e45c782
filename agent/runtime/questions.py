"""Reads the messages that staff must answer, so that the inbox can list them by topic.

The classifier has one label for all that only staff can do. Keywords tell those matters apart:
English ones here, and each other language's in its `topics.txt`.
"""

import logging
import re
from functools import cache
from typing import Any

from agent.language import loading
from agent.language.reading import Label, Reading
from rebooking.core import database, languages
from review.conversations.topics import OTHER_LANGUAGE, Question
from review.models import Topic

logger = logging.getLogger(__name__)

_MAX_READ = 5
_MAY_NEED_STAFF = 0.2

_KEYWORDS = {
    Topic.ASSISTANCE: r"wheel ?chair\w*|mobility|disab\w+|blind|deaf|autis\w+|stairs|escort|ramp"
    r"|(?:service|guide|assistance) (?:dog|animal)|special assistance|meet and assist|crutches",
    Topic.LETTER: r"insur\w+|letter|written (?:proof|confirmation)|proof of|in writing",
    Topic.ACCOUNT: r"miles|mileage|points|loyalty|frequent fl\w+|account|billed|overcharged"
    r"|charged|charge on|(?:duplicate|wrong|double) charge|statement",
    Topic.BAG: r"bags?|baggage|lugg?age|suitcases?|duffel|backpack|stroller|pram|skis|golf clubs"
    r"|lost (?:and found|property)|left (?:my|a|our) (?!\w*flight)\w+",
    Topic.NAME: r"surname|names?(?! is \w+(?:[,.]| and))|misspel\w+|spel(?:t|led|ling)|passport"
    r"|date of birth",
    Topic.PET: r"pets?|dogs?|cats?|puppy|kitten|rabbit|kennel",
    Topic.SEAT: r"window|aisle|legroom|exit row|sit|seated|seat (?:us|me|my|\d+[a-k]|next)"
    r"|seats? (?:together|assignment|selection|number)|next to|check.?in|boarding (?:pass|card)",
    Topic.COMPLAINT: r"complain\w*",
}
"""In order: a message that has several gets the first."""

_OF_LABELS = {
    Topic.PART: (Label.SOME_OF_US, Label.ONE_WAY),
    Topic.EXPENSES: (Label.EXPENSES,),
    Topic.GOODWILL: (Label.GOODWILL,),
    Topic.COMPENSATION: (Label.COMPENSATION,),
    Topic.REFUND: (Label.REFUND, Label.REFUND_QUESTION, Label.REFUND_WHEN),
    Topic.FLIGHTS: (Label.FLIGHTS, Label.ACCEPT, Label.CONNECTION),
    Topic.CARE: (Label.MEAL, Label.HOTEL),
    Topic.STATUS: (Label.STATUS, Label.WHY, Label.STRANDED),
    Topic.COMPLAINT: (Label.FRUSTRATED, Label.THREAT),
    Topic.OFF_TOPIC: (Label.OFF_TOPIC,),
    Topic.PERSON: (Label.PERSON,),
}


def read(*, texts: list[str], expected: str, **_: Any) -> Question | None:
    """Return the topic and language of a passenger's messages. Receives `topic_wanted`."""
    try:
        readings = loading.reader().read_all(texts[-_MAX_READ:], expected)
    except database.FAULTS:
        raise
    except Exception:  # Whatever is wrong with the classifier, they must still reach a person.
        logger.exception("A passenger's messages could not be read for their topic.")
        return None
    last = readings[-1]
    return Question(_topic(readings), OTHER_LANGUAGE if last.has(Label.FOREIGN) else last.language)


def _topic(readings: list[Reading]) -> Topic:
    for reading in readings:
        if reading.chances[Label.STAFF] >= _MAY_NEED_STAFF or reading.has(Label.POLICY):
            text = reading.text.replace("’", "'")
            for topic, words in _keywords(reading.language).items():
                if words.search(text):
                    return topic
    if any(reading.has(Label.STAFF) for reading in readings):
        return Topic.OTHER  # Whatever else they ask, this part is why staff have them.
    for topic, labels in _OF_LABELS.items():
        if any(reading.has(*labels) for reading in readings):
            return topic
    return Topic.OTHER


@cache
def _keywords(language: str) -> dict[Topic, re.Pattern[str]]:
    words = dict(_KEYWORDS) if language == languages.ENGLISH else {}
    for line in languages.data_lines(language, "topics.txt"):
        name, _, pattern = line.partition(" = ")
        words[Topic(name)] = pattern
    return {topic: re.compile(rf"\b(?:{some})\b", re.I) for topic, some in words.items()}
