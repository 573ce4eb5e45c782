"""Decides what a passenger's messages ask for.

The entry point is `triage`, which both the runtime's screening and the built-in engine call. It
tries stock phrases, and then a classifier that is trained at start-up on the files in `examples/`.
Those are model-written and model-labelled: one file for each intent, one message a line.
"""

import hashlib
import re
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from platformdirs import user_cache_path
from scipy.sparse import hstack
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import FeatureUnion

from agent.language import phrases
from agent.language.embeddings import Embedder
from agent.language.phrases import lowered
from review.checks.parsing import lexicon

# The classifier


Weights = NDArray[np.float64]


class Intent(StrEnum):
    REBOOK = "rebook"
    REFUND = "refund"
    STATUS = "status"
    POLICY = "policy"
    HUMAN = "human"
    OTHER = "other"


@dataclass(frozen=True)
class Reading:
    """The classifier's best guess, and its probability."""

    intent: Intent
    confidence: float


def load_examples(intent: Intent) -> list[str]:
    source = files(__package__) / "examples" / f"{intent}.txt"
    return [line for line in source.read_text(encoding="utf-8").splitlines() if line.strip()]


class IntentClassifier:
    """Logistic regression over embeddings and n-grams. Call `read(text)` to classify.

    It takes a few seconds to train the first time. One instance may be shared between threads.
    """

    def __init__(self, embedder: Embedder) -> None:
        labelled = [(text, intent.value) for intent in Intent for text in load_examples(intent)]
        texts, labels = map(list, zip(*labelled, strict=True))
        self._embedder, self._spelling = embedder, _spelling().fit(texts)
        # Weak regularisation, because the default leaves even plain requests in doubt.
        regression = LogisticRegression(C=30, max_iter=500)

        def train() -> Weights:
            regression.fit(self._features(texts), labels)
            return np.column_stack([regression.coef_, regression.intercept_])

        recipe = [labelled, embedder.embed(texts[:1]).tobytes(), sklearn.__version__]
        recipe += [regression.get_params(), self._spelling.get_params()]
        self._weights = cached_weights(train, depends_on=repr(recipe))
        self.read = lru_cache(maxsize=256)(self._read)  # A turn reads its message in every round.

    def _read(self, text: str) -> Reading:
        [scores] = self._features([text]) @ self._weights[:, :-1].T + self._weights[:, -1]
        chances = softmax(scores)
        return Reading(sorted(Intent)[chances.argmax()], float(chances.max()))

    def _features(self, texts: list[str]) -> Any:
        """Combine embeddings for meaning, word pairs for negation and letters for typos."""
        return hstack([self._embedder.embed(texts), self._spelling.transform(texts)]).tocsr()


def cached_weights(train: Callable[[], Weights], *, depends_on: str) -> Weights:
    """Return the weights cached on disk under `depends_on`, or else train and cache them.

    It only spares a restart the training, so a missing, damaged or unwritable file is no error.
    """
    name = hashlib.sha256(depends_on.encode()).hexdigest()[:32]
    path = user_cache_path("rebooking-desk") / f"{name}.npz"
    # An .npz archive has a checksum, so a damaged file is noticed.
    with (
        suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile),
        np.load(path) as kept,
    ):
        return np.asarray(kept["weights"])
    weights = train()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.savez(file, weights=weights)
        Path(file.name).replace(path)
    return weights


def _spelling() -> FeatureUnion:
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\?", sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True)
    return FeatureUnion(
        [("words", words), ("letters", letters)], transformer_weights={"words": 0.7, "letters": 0.7}
    )


# Triage: the classifier and the stock phrases together


SURE_ENOUGH = 0.7
_MAX_ORDERS = 4

# "Sunday then" asks for flights. "A hotel tonight" names a time too, and must not.
_WORD_IN_A_BARE_TIME = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|week(?:end)?|days?"
    rf"|{lexicon.MONTH}|today|tonight|tomorrow|tmrw?|morning|afternoon"
    r"|evening|night|noon|midday|midnight|\d\w*|am|pm|o'clock|asap|soon(?:er|est)?|possible"
    r"|earl(?:y|ier|iest)|later?|next|following|first|thing|this|that|the|an?|of|on|in|at|by|as"
    r"|after|before|around|about|between|from|to|and|or|if|for|any(?:thing|time)?|something|time"
    r"|then|instead|please|maybe|actually|ok(?:ay)?|yes|no|how|what|make|try|it|i|we|me|us|let's"
    r"|can|could|would|will|do|be|is|works?|better|best|fine|good|prefer(?:ably)?|ideally|thanks"
    r"|leav(?:e|ing)|arriv(?:e|ing)|land|fly|go|flight|flt|take|[a-z]\d|hours?|within|until|but|except"
    r"|not|can'?t|cannot|won'?t|doesn'?t|sorry|mean|half|past"
    r"|non|nonstops?|stops?|direct|connections?|layovers?|only|just|without|same|airports?|cabin"
)


class Want(Enum):
    FLIGHTS = auto()
    REFUND = auto()
    NEWS = auto()
    THE_RULES = auto()
    TO_ACCEPT = auto()
    TO_WAIT = auto()
    NOTHING_MORE = auto()
    A_PERSON = auto()
    SOMETHING_ELSE = auto()
    UNCLEAR = auto()


_WANTS = {
    Intent.REBOOK: Want.FLIGHTS,
    Intent.REFUND: Want.REFUND,
    Intent.STATUS: Want.NEWS,
    Intent.HUMAN: Want.A_PERSON,
    Intent.POLICY: Want.THE_RULES,
    Intent.OTHER: Want.SOMETHING_ELSE,
}


@dataclass(frozen=True)
class Request:
    """What the passenger wants, and the evidence for it."""

    want: Want
    texts: list[str]
    """The messages that are more than a greeting or thanks, oldest first."""
    reading: Reading | None = None
    may_be_a_time: bool = False
    """Whether the last could be a bare "Sunday then", which is a request only in context."""


def triage(classifier: IntentClassifier, unanswered: list[str], *, is_follow_up: bool) -> Request:
    """Read the unanswered messages. `is_follow_up` says that they come after an earlier reply."""
    texts = [text for text in unanswered if not phrases.is_pleasantry(text)]
    if any(map(phrases.asks_for_person, texts)):
        return Request(Want.A_PERSON, texts)
    if not texts:
        only_thanks = all(map(phrases.is_thanks, unanswered))
        return Request(Want.NOTHING_MORE if only_thanks else Want.NEWS, texts)
    if is_follow_up and phrases.is_assent(texts[-1]):
        return Request(Want.TO_ACCEPT, texts)

    readings = [classifier.read(text) for text in texts]
    if any(_want(reading) is Want.A_PERSON for reading in readings):
        return Request(Want.A_PERSON, texts)
    reading = readings[-1]
    if _want(reading) is Want.UNCLEAR and len(texts) > 1:
        reading = classifier.read(" ".join(texts))  # One thought, sent in pieces.
    if _want(reading) is Want.UNCLEAR:
        reading = _by_its_orders(classifier, texts[-1]) or reading
    want = _by_its_wording(_want(reading), texts[-1], is_follow_up=is_follow_up)
    in_context = is_follow_up or any(_want(earlier) is Want.FLIGHTS for earlier in readings[:-1])
    return Request(want, texts, reading, in_context and _could_be_a_time(texts[-1]))


def _by_its_orders(classifier: IntentClassifier, text: str) -> Reading | None:
    """Classify only the clauses that ask for something, if they all agree.

    A long story around a request lowers the classifier's confidence in it.
    """
    readings = [classifier.read(order) for order in _new_orders(text)[:_MAX_ORDERS]]
    if {_want(reading) for reading in readings} in ({Want.FLIGHTS}, {Want.REFUND}):
        return min(readings, key=lambda reading: reading.confidence)
    return None


def _by_its_wording(want: Want, text: str, *, is_follow_up: bool) -> Want:
    """Recognise questions about a choice and answers to cards, which have no intent."""
    if want in (Want.NEWS, Want.UNCLEAR) and phrases.about_other_flights(text):
        return Want.FLIGHTS
    if want is not Want.UNCLEAR:
        return want
    if phrases.about_their_own_money(text):
        return Want.REFUND
    if is_follow_up and not _new_orders(text):
        if phrases.will_wait(text):
            return Want.TO_WAIT
        if phrases.mentions_the_cards(text):
            return Want.TO_ACCEPT
    return want


def _new_orders(text: str) -> list[str]:
    return [order for order in phrases.orders(text) if not phrases.mentions_the_cards(order)]


def _want(reading: Reading) -> Want:
    return _WANTS[reading.intent] if reading.confidence >= SURE_ENOUGH else Want.UNCLEAR


def _could_be_a_time(text: str) -> bool:
    words = re.findall(r"[\w']+", lowered(text))
    return all(map(_WORD_IN_A_BARE_TIME.fullmatch, words))
