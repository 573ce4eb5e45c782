"""Makes further examples from the written ones, afresh for each epoch."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from string import ascii_lowercase

from agent.language.reading import Label, Role
from training.dataset import ENGLISH, Example

JOINED_SHARE = 0.15
REWORDED_SHARE = 0.6
GIBBERISH_SHARE = 0.015
_ASKS_NOTHING = {Label.STRANDED, Label.GREETING, Label.THANKS}
_NEVER_JOINED = {
    Label.OFF_TOPIC,
    Label.UNCLEAR,
    Label.KEEP,
    Label.ACCEPT,
    Label.NO_REFUND,
    Label.FOREIGN,
}
_ONE_EACH = {Label.FLIGHTS, Label.REFUND, Label.REFUND_QUESTION, Label.CREDIT}
_SORTS = {
    "day": r"(?i)(mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|today|tonight|day after \w+",
    "part": r"(?i)morning|afternoon|evening|night",
    "clock": r"(?i)\d\d?([:.]\d\d)? ?[ap]m|\d\d?([:h]\d\d|h)?|noon",
    "flight": r"([A-Z]{2} ?)?\d{3,4}",
}


def varied(examples: list[Example]) -> list[Example]:
    """Return the examples and their variations. No variation mixes two languages."""
    made = list(examples)
    for language in sorted({example.language for example in examples}):
        same = [example for example in examples if example.language == language]
        more = [*joined(same), *reworded(same), *gibberish(same)]
        made += [replace(example, language=language) for example in more]
    return made


def joined(examples: list[Example]) -> Iterator[Example]:
    """Yield messages made of two, which teach that a request counts wherever it stands."""
    usable = [example for example in examples if not example.labels & _NEVER_JOINED]
    stories = [example for example in usable if example.labels == {Label.STRANDED}]
    others = [example for example in usable if not example.labels & _ONE_EACH]
    for _ in range(int(len(examples) * JOINED_SHARE) if stories else 0):
        pair = [random.choice(usable), random.choice(random.choice([stories, others]))]
        first, second = random.sample(pair, 2)
        if labels := (first.labels | second.labels) - _ASKS_NOTHING:
            links = [". Also ", ", and "] if first.language == ENGLISH else [", "]
            start = first.text + random.choice([". ", " ", *links])
            moved = [(at + len(start), end + len(start), role) for at, end, role in second.marks]
            yield Example(start + second.text, labels, (*first.marks, *moved))


def reworded(examples: list[Example]) -> Iterator[Example]:
    """Yield messages with other days, times and places. A role comes from the words around."""
    marked = [example for example in examples if example.marks]
    words = defaultdict(list)
    for example in marked:
        for start, end, role in example.marks:
            words[_sort(example.text[start:end], role)].append(example.text[start:end])
    for example in random.sample(marked, int(len(marked) * REWORDED_SHARE)):
        text, marks, done = "", [], 0
        for start, end, role in example.marks:
            said = example.text[start:end]
            new = random.choice(words[sort]) if (sort := _sort(said, role)) else said
            text += example.text[done:start]
            marks.append((len(text), len(text) + len(new), role))
            text, done = text + new, end
        if text != example.text[:done]:
            yield Example(text + example.text[done:], example.labels, tuple(marks))


def gibberish(examples: list[Example]) -> Iterator[Example]:
    """Yield strings of random letters, which would otherwise be read as typos."""
    for _ in range(int(len(examples) * GIBBERISH_SHARE)):
        sizes = random.choices(range(2, 9), k=random.randint(1, 4))
        words = ("".join(random.choices(ascii_lowercase, k=size)) for size in sizes)
        if len(text := " ".join(words)) > 4:
            yield Example(text, frozenset([Label.UNCLEAR]))


def _sort(words: str, role: Role) -> str:
    """Return the sort of words that could stand in their place, or "" if unsure."""
    if role in (Role.FROM, Role.TO, Role.ALSO):
        return "place"
    fitting = (sort for sort, pattern in _SORTS.items() if re.fullmatch(pattern, words))
    return "" if role == Role.PICK else next(fitting, "")
