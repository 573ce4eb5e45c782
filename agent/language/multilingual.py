"""Runs the multilingual sentence-embedding model, a BERT, in NumPy.

It reads the publisher's own weights, so it needs neither PyTorch nor a converted copy. Four fifths
of them are the vocabulary, which stays on disk.
"""

from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agent.language import hub
from agent.language.embeddings import DIMENSIONS, Adapter, Embedder, softmax

_LAYERS = 12
_HEADS = 12
_VOCABULARY = "embeddings.word_embeddings.weight"

Vectors = NDArray[np.float32]


class MultilingualEmbedder(Embedder):
    def __init__(self, model_folder: Path) -> None:
        from safetensors import safe_open

        try:
            super().__init__(model_folder)
            stored = safe_open(model_folder / hub.MULTILINGUAL.weights, framework="numpy")
            names = set(stored.keys()) - {_VOCABULARY}
            self._weights: dict[str, Vectors] = {name: stored.get_tensor(name) for name in names}
            self._vocabulary = stored.get_slice(_VOCABULARY)
            self.encode("Some damage shows only when the model runs.")
        except Exception as error:  # The two libraries' errors share no base.
            raise hub.cannot_load(hub.MULTILINGUAL, model_folder, error) from error

    def adapted(self, adapter: Adapter) -> Self:
        """Return a copy with the adapter added in, which shares all that is unchanged."""
        adapted = copy(self)
        adapted._weights = dict(self._weights)
        for layer, (down, up) in adapter.items():
            name = f"{layer.strip('/').replace('/', '.')}.weight"
            adapted._weights[name] = self._weights[name] + (down @ up).T
        return adapted

    def _run(self, ids: list[int]) -> Vectors:
        words = np.concatenate([self._vocabulary[token : token + 1] for token in ids])
        places = self._weights["embeddings.position_embeddings.weight"][: len(ids)]
        kind = self._weights["embeddings.token_type_embeddings.weight"][0]
        tokens = self._normalised("embeddings", words + places + kind)
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            attended = self._attend(f"{layer}.attention.self", tokens)
            tokens = self._added(f"{layer}.attention.output", attended, tokens)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", tokens))
            tokens = self._added(f"{layer}.output", widened, tokens)
        return tokens

    def _attend(self, name: str, tokens: Vectors) -> Vectors:
        queries, keys, values = (
            self._linear(f"{name}.{part}", tokens).reshape(len(tokens), _HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        shares = softmax(queries @ keys.swapaxes(1, 2) / (DIMENSIONS / _HEADS) ** 0.5)
        return np.asarray((shares @ values).swapaxes(0, 1).reshape(len(tokens), DIMENSIONS))

    def _added(self, name: str, change: Vectors, tokens: Vectors) -> Vectors:
        return self._normalised(name, self._linear(f"{name}.dense", change) + tokens)

    def _linear(self, name: str, tokens: Vectors) -> Vectors:
        weights, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return np.asarray((weights @ tokens.T).T + bias)

    def _normalised(self, name: str, tokens: Vectors) -> Vectors:
        centred = tokens - tokens.mean(axis=1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-12)
        weights, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(scaled * weights + bias)


def _gelu(values: Vectors) -> Vectors:
    """Apply the usual approximation of GELU, which is several times faster than the exact one."""
    inner = 0.7978846 * values * (1 + 0.044715 * values * values)
    return np.asarray(values * (1 + np.tanh(inner)) / 2)
