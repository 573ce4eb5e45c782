"""What a passenger's message asks for, learnt at start-up from the examples beside this file.

The examples are model-written and model-labelled: one file for each intent, one message a line.
"""

from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from agent.builtin.embeddings import Embedder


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
    """Takes a few seconds to train, so build one and share it between threads."""

    def __init__(self, embedder: Embedder) -> None:
        labelled = [(text, intent.value) for intent in Intent for text in load_examples(intent)]
        texts, labels = zip(*labelled, strict=True)
        # Weak regularisation, because the default leaves even plain requests in doubt.
        regression = LogisticRegression(C=30, max_iter=500)
        self._model = make_pipeline(_features(embedder), regression).fit(list(texts), labels)

    def read(self, text: str) -> Reading:
        [chances] = self._model.predict_proba([text])
        best = chances.argmax()
        return Reading(Intent(self._model.classes_[best]), float(chances[best]))


def _features(embedder: Embedder) -> FeatureUnion:
    """Embeddings carry the meaning, word pairs the negations, and letter runs survive typos."""
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\?", sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True)
    return FeatureUnion(
        [("meaning", FunctionTransformer(embedder.embed)), ("words", words), ("letters", letters)],
        transformer_weights={"meaning": 1.0, "words": 0.7, "letters": 0.7},
    )
