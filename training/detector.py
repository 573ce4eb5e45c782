"""Fits the weights with which `agent.language.detector` tells languages apart."""

import random

import numpy as np
from anyascii import anyascii
from scipy import optimize, sparse, special

from agent.language.detector import FEATURES, features
from training.dataset import Example

_PENALTY = 1.5


def fit(examples: list[Example]) -> dict[str, np.ndarray]:
    """Learn from each example, from it without accents, and from a few of its words alone."""
    rows = [(example.text, example.language) for example in examples]
    rows += [(anyascii(text), language) for text, language in rows if not text.isascii()]
    rows += [(_a_few_words(text), language) for text, language in rows]
    languages, right = np.unique([language for _, language in rows], return_inverse=True)
    inputs, wanted = _matrix([text for text, _ in rows]), np.eye(len(languages))[right]
    # Each language counts as much as any other, however many examples it has.
    shares = (len(right) / len(languages) / np.bincount(right))[right, None]

    def loss_and_slope(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(FEATURES, -1)
        logs = special.log_softmax(inputs @ weights, axis=1)
        loss = -(shares * wanted * logs).sum() + _PENALTY * (flat * flat).sum()
        slope = inputs.T @ (shares * (np.exp(logs) - wanted)) + 2 * _PENALTY * weights
        return loss, slope.ravel()

    start = np.zeros(FEATURES * len(languages))
    found = optimize.minimize(
        loss_and_slope, start, jac=True, method="L-BFGS-B", options={"maxiter": 80}
    )
    return {"languages": languages, "weights": found.x.reshape(FEATURES, -1).astype(np.float16)}


def _a_few_words(text: str) -> str:
    words, count = text.split(), random.randint(1, 3)
    start = random.randrange(max(len(words) - count + 1, 1))
    return " ".join(words[start : start + count])


def _matrix(texts: list[str]) -> sparse.csr_array:
    hashes, weights = zip(*map(features, texts), strict=True)
    sizes = list(map(len, hashes))
    columns = np.concatenate(hashes).astype(int)
    parts = (np.repeat(weights, sizes), columns, np.cumsum([0, *sizes]))
    return sparse.csr_array(parts, shape=(len(texts), FEATURES))
