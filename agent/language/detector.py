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

    A capitalised word after the first is left out, since it is often a person or a place. So are
    the short words between two of them, as in "Santa Cruz de la Sierra".
    """
    words = re.findall(r"[^\W\d_]+", text)[:_MAX_WORDS]
    shapes = "".join("N" if word.istitle() else "s" if len(word) < 3 else "w" for word in words[1:])
    shapes = "w" + re.sub("(?<=N)ss?(?=N)", lambda short: "N" * len(short[0]), shapes)
    kept = [word for word, shape in zip(words, shapes, strict=False) if shape != "N"]
    pieces = []
    for word in (f" {word.lower()} " for word in kept):
        pieces += [word, *word.strip()]
        pieces += [word[at : at + size] for size in (2, 3, 4) for at in range(len(word) - size + 1)]
    hashes = [zlib.crc32(piece.encode()) % FEATURES for piece in pieces]
    return hashes, max(len(hashes), 1) ** -0.25
