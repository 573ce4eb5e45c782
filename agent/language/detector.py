"""Tells which language a message is in, from its sequences of letters.

It is a logistic regression, which `training/` fits to the classifiers' examples. So it knows the
two-word messages that general detectors get wrong.
"""

import re
import zlib
from pathlib import Path

import numpy as np

from agent.language.embeddings import softmax

WEIGHTS = Path(__file__).with_name("detector.npz")
FEATURES = 1 << 16

_MAX_WORDS = 100


class Detector:
    def __init__(self) -> None:
        with np.load(WEIGHTS) as stored:
            self._languages: list[str] = stored["languages"].tolist()
            self._weights = stored["weights"].astype(np.float32)

    def chances(self, text: str) -> dict[str, float]:
        """Return the probability of each language that has examples, and of "other"."""
        found, weight = features(text)
        chances = softmax(self._weights[found].sum(axis=0) * weight)
        return dict(zip(self._languages, chances.tolist(), strict=True))


def features(text: str) -> tuple[list[int], float]:
    """Return the hashes of a text's words and runs of letters, and how much each one counts.

    A capitalised word after the first is left out, since it is often a person or a place.
    """
    words = re.findall(r"[^\W\d_]+", text)[:_MAX_WORDS]
    kept = [*words[:1], *(word for word in words[1:] if not word.istitle())]
    pieces = []
    for word in (f" {word.lower()} " for word in kept):
        pieces += [word, *word.strip()]
        pieces += [word[at : at + size] for size in (2, 3, 4) for at in range(len(word) - size + 1)]
    hashes = [zlib.crc32(piece.encode()) % FEATURES for piece in pieces]
    return hashes, max(len(hashes), 1) ** -0.25
