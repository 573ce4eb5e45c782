"""What each booking's passenger wants, and how they go about it."""

import random
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

FLIGHT, REFUND, NOTHING = "flight", "refund", "nothing"


@dataclass(frozen=True)
class Script:
    """The ending that a passenger wants, any real need for staff, and what they write."""

    ending: str
    need: str = ""
    messages: tuple[str, ...] = ()
    takes_the_launch: bool = False


WITHOUT_WRITING = {
    Script(FLIGHT, takes_the_launch=True): 65,
    Script(FLIGHT): 25,
    Script(REFUND): 10,
}
"""Those who do not write take the launch's offer or press a button. The shares are assumed."""


def conversations() -> list[Script]:
    files = sorted(Path(__file__).with_name("conversations").glob("*.txt"))
    return [_parse(line) for file in files for line in file.read_text("utf-8").splitlines()]


def deal(writers: int, bookings: int, chance: random.Random) -> list[Script]:
    """Return a script for each booking. No conversation is used again until all have been."""
    written = conversations()
    chance.shuffle(written)
    others = chance.choices([*WITHOUT_WRITING], [*WITHOUT_WRITING.values()], k=bookings - writers)
    dealt = [*islice(cycle(written), writers), *others]
    chance.shuffle(dealt)
    return dealt


def _parse(line: str) -> Script:
    labels, said = line.split("|", 1)
    ending, need = labels.split()
    return Script(ending, need.strip("-"), tuple(text.strip() for text in said.split("||")))
