"""What a passenger's message asks for, learnt at start-up from the examples beside this file.

The examples are model-written and model-labelled: one file for each intent, one message a line.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from importlib.resources import files
from typing import Any

import numpy as np
import sklearn
from scipy.sparse import hstack
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import FeatureUnion

from agent.language import weights
from agent.language.embeddings import Embedder


class Intent(StrEnum):
    REBOOK = "rebook"
    REFUND = "refund"
    STATUS = "status"
    POLICY = "policy"
    HUMAN = "human"
    OTHER = "other"


@dataclass(frozen=True)
class Reading:
    intent: Intent
    confidence: float


def load_examples(intent: Intent) -> list[str]:
    source = files("agent.builtin") / "examples" / f"{intent}.txt"
    return [line for line in source.read_text(encoding="utf-8").splitlines() if line.strip()]


class IntentClassifier:
    """Takes a few seconds to train the first time. One instance may be shared between threads."""

    def __init__(self, embedder: Embedder) -> None:
        labelled = [(text, intent.value) for intent in Intent for text in load_examples(intent)]
        texts, labels = map(list, zip(*labelled, strict=True))
        self._embedder, self._spelling = embedder, _spelling().fit(texts)
        # Weak regularisation, because the default leaves even plain requests in doubt.
        regression = LogisticRegression(C=30, max_iter=500)

        def train() -> weights.Weights:
            regression.fit(self._features(texts), labels)
            return np.column_stack([regression.coef_, regression.intercept_])

        recipe = [labelled, embedder.embed(texts[:1]).tobytes(), sklearn.__version__]
        recipe += [regression.get_params(), self._spelling.get_params()]
        self._weights = weights.remembered(train, depends_on=repr(recipe))
        self.read = lru_cache(maxsize=256)(self._read)  # A turn reads its message in every round.

    def _read(self, text: str) -> Reading:
        [scores] = self._features([text]) @ self._weights[:, :-1].T + self._weights[:, -1]
        chances = softmax(scores)
        return Reading(sorted(Intent)[chances.argmax()], float(chances.max()))

    def _features(self, texts: list[str]) -> Any:
        """Embeddings carry the meaning, word pairs the negations, and letter runs survive typos."""
        return hstack([self._embedder.embed(texts), self._spelling.transform(texts)]).tocsr()


def _spelling() -> FeatureUnion:
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\?", sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True)
    return FeatureUnion(
        [("words", words), ("letters", letters)], transformer_weights={"words": 0.7, "letters": 0.7}
    )
