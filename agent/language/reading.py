"""What the classifier finds in a message. `examples/README.md` defines each label and role."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from rebooking.core.languages import ENGLISH

SURE_ENOUGH = 0.7
"""The least confidence in a next step at which the assistant takes it (spec 7.1)."""


class Label(StrEnum):
    """Something that a message asks for or says. A message can have several."""

    FLIGHTS = auto()
    BROWSING = auto()
    SOONEST = auto()
    LATEST = auto()
    LATER = auto()
    EARLIER = auto()
    OTHERS = auto()
    ANY_TIME = auto()
    NONSTOP = auto()
    STOPS_OK = auto()
    SAME_AIRPORTS = auto()
    ANY_AIRPORT = auto()
    SAME_CABIN = auto()
    RETURN = auto()
    BOTH_WAYS = auto()
    ACCEPT = auto()
    KEEP = auto()
    REFUND = auto()
    REFUND_QUESTION = auto()
    REFUND_WHEN = auto()
    NO_REFUND = auto()
    ONE_WAY = auto()
    SOME_OF_US = auto()
    COMPENSATION = auto()
    MEAL = auto()
    HOTEL = auto()
    EXPENSES = auto()
    GOODWILL = auto()
    CREDIT = auto()
    VOUCHER_HELP = auto()
    STATUS = auto()
    WHY = auto()
    CONNECTION = auto()
    BUTTON = auto()
    FEE = auto()
    POLICY = auto()
    STRANDED = auto()
    GREETING = auto()
    THANKS = auto()
    PERSON = auto()
    DANGER = auto()
    STAFF = auto()
    FRUSTRATED = auto()
    THREAT = auto()
    OFF_TOPIC = auto()
    UNCLEAR = auto()
    FOREIGN = auto()


class Intent(StrEnum):
    """A message's main subject. Traces and the `understand` command report it."""

    HUMAN = auto()
    REFUND = auto()
    REBOOK = auto()
    STATUS = auto()
    POLICY = auto()
    OTHER = auto()


class Kind(StrEnum):
    """What a mention looks like."""

    DAY = auto()
    PART_OF_DAY = auto()
    CLOCK = auto()
    PERIOD = auto()
    NUMBER = auto()
    POSITION = auto()
    PLACE = auto()


class Role(StrEnum):
    """What a mention is for."""

    NONE = auto()
    AT = auto()
    AFTER = auto()
    PAST = auto()
    BEFORE = auto()
    BY = auto()
    ARRIVE = auto()
    NOT = auto()
    FROM = auto()
    TO = auto()
    ALSO = auto()
    PICK = auto()


@dataclass(frozen=True)
class Mention:
    """A day, time, number or place in a message."""

    start: int
    end: int
    kind: Kind
    value: Any
    """A `times.Time`, or a `places.Place`."""
    role: Role = Role.NONE
    possible_role: Role = Role.NONE
    """Its role if there is other reason to think that it has one."""

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


@dataclass(frozen=True)
class Reading:
    """A message, with the probability of each label."""

    text: str
    chances: Mapping[Label, float]
    intent: Intent
    confidence: float
    """The probability of `intent`."""
    language: str = ENGLISH
    """The code of the language that it is in, or "other"."""

    def has(self, *labels: Label) -> bool:
        """Whether any of these labels is likelier than not."""
        return any(self.chances[label] >= 0.5 for label in labels)
