"""Says what a message asks for, and what each day, time and place in it is for.

It is an embedding model with a small adapter, which `training/` fits to labelled examples. So to
change what the assistant understands, add examples and train it again.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from agent.language import places, times
from agent.language.embeddings import Adapter, Embedder, softmax
from agent.language.reading import Intent, Kind, Label, Mention, Reading, Role

ENGLISH_WEIGHTS = Path(__file__).with_name("weights.npz")
MULTILINGUAL_WEIGHTS = Path(__file__).with_name("multilingual.npz")

_MAX_PIECE_LENGTH = 420
"""A longer message is read in pieces, since the examples are no longer than this."""
_SENTENCE = re.compile(r".{1,200}?(?:[.!?\n]+(?=\s|$)|$)|.{1,200}\s|.{1,200}", re.DOTALL)
_NEEDS_THE_WHOLE = (Label.STRANDED, Label.GREETING, Label.THANKS, Label.OFF_TOPIC, Label.UNCLEAR)

_SURELY = 0.97
_SURELY_A_TIME = (Kind.DAY, Kind.PART_OF_DAY, Kind.CLOCK)
_WHEN = (Role.AT, Role.AFTER, Role.PAST, Role.BEFORE, Role.BY, Role.ARRIVE, Role.NOT)
_POSSIBLE_ROLES = {
    Kind.PLACE: (Role.FROM, Role.TO, Role.ALSO, Role.NOT),
    Kind.POSITION: (Role.PICK, Role.NOT),
    Kind.NUMBER: (*_WHEN, Role.PICK),
}

Vectors = NDArray[np.float32]
Model = TypeVar("Model", bound=Embedder)


class Classifier(Generic[Model]):
    """Call `read` for a message's labels, and `mentions` for its wishes. Threads may share it."""

    def __init__(self, weights: Path, adapt: Callable[[Adapter], Model]) -> None:
        with np.load(weights) as stored:
            names = set(stored) - {"trained_on"}
            self._weights = {name: stored[name].astype(np.float32) for name in names}
        layers = [name.removesuffix("/up") for name in self._weights if name.endswith("/up")]
        adapter: Adapter = {
            layer: (self._weights.pop(f"{layer}/down"), self._weights.pop(f"{layer}/up"))
            for layer in layers
        }
        self.embedder = adapt(adapter)
        # A turn reads the conversation's latest messages again, and the engine then its mentions.
        self._encode = lru_cache(maxsize=32)(self.embedder.encode)
        self.read = lru_cache(maxsize=256)(self._read)

    def _read(self, text: str) -> Reading:
        pieces = [self._encode(piece).vectors for _, piece in _pieces(text)]
        each = np.array([self._chances(tokens) for tokens in pieces])
        chances = dict(zip(Label, each.max(axis=0).tolist(), strict=True))
        chances |= {
            label: float(each[:, list(Label).index(label)].min()) for label in _NEEDS_THE_WHOLE
        }
        intents = softmax(self._layer("intent", np.concatenate(pieces).mean(axis=0)))
        return Reading(text, chances, list(Intent)[intents.argmax()], float(intents.max()))

    def mentions(self, reading: Reading, near: Collection[str] = ()) -> list[Mention]:
        """Return the message's days, times and places, each with its role, in order.

        `near` holds the codes of the airports that the passenger is likely to name.
        """
        found = times.find(reading.text, reading.language)
        found += [
            place
            for place in places.find(reading.text, near, reading.language)
            if not any(place.overlaps(time.start, time.end) for time in found)
        ]
        spans: list[tuple[int, int]] = []
        roles: list[Vectors] = []
        for start, piece in _pieces(reading.text) if found else ():
            tokens = self._encode(piece)
            spans += [(start + first, start + last) for first, last in tokens.offsets]
            roles += list(softmax(self._layer("role", tokens.vectors)))
        return [
            _with_its_role(
                mention,
                [r for r, at in zip(roles, spans, strict=True) if mention.overlaps(*at)],
                is_about_flights=reading.has(Label.FLIGHTS),
            )
            for mention in sorted(found, key=lambda mention: mention.start)
        ]

    def _chances(self, tokens: Vectors) -> Vectors:
        """Score each label on the text as a whole, plus on whichever word most suggests it."""
        scores = self._layer("whole", tokens.mean(axis=0)) + self._layer("anywhere", tokens).max(0)
        return np.asarray((1 + np.tanh(scores / 2)) / 2)  # The logistic function.

    def _layer(self, name: str, values: Vectors) -> Vectors:
        weights = self._weights[name]
        return np.asarray(values @ weights[:-1] + weights[-1])


def _with_its_role(
    mention: Mention, of_its_tokens: list[Vectors], *, is_about_flights: bool
) -> Mention:
    """Give a mention its role. In a request for flights, a time is probably a wish."""
    if not of_its_tokens:
        return mention
    chances = dict(zip(Role, np.mean(of_its_tokens, axis=0), strict=True))
    role = max(_POSSIBLE_ROLES.get(mention.kind, _WHEN), key=chances.__getitem__)
    none_from = _SURELY if is_about_flights and mention.kind in _SURELY_A_TIME else 0.5
    return replace(
        mention,
        role=role if chances[Role.NONE] < none_from else Role.NONE,
        possible_role=role if chances[Role.NONE] < _SURELY else Role.NONE,
    )


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Cut a long text between sentences. Yield each piece with where it starts."""
    start = 0
    for sentence in _SENTENCE.finditer(text):
        if sentence.end() - start > _MAX_PIECE_LENGTH:
            yield start, text[start : sentence.start()]
            start = sentence.start()
    yield start, text[start:]
