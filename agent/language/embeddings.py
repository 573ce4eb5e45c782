"""Runs the small English sentence-embedding model, on the CPU."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.language import hub

DIMENSIONS = 384
MAX_TOKENS = 512

_LARGEST_WEIGHT = 64
"""The model is quantized to seven bits, since eight can overflow on older processors."""

Adapter = Mapping[str, tuple[NDArray[np.float32], NDArray[np.float32]]]
"""Maps a layer's name to two matrices, whose product is added to its weights."""


class Encoded(NamedTuple):
    """A text as the model reads it: a vector for each token, and that token's place in the text."""

    vectors: NDArray[np.float32]
    offsets: list[tuple[int, int]]

    @property
    def meaning(self) -> NDArray[np.float32]:
        """The whole text's unit vector."""
        mean = self.vectors.mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))


class Embedder(ABC):
    """Turns texts into vectors. One instance may be shared between threads."""

    def __init__(self, model_folder: Path) -> None:
        from tokenizers import Tokenizer  # It is slow to import.

        self._tokenizer = Tokenizer.from_file(str(model_folder / hub.TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    @abstractmethod
    def _run(self, ids: list[int]) -> NDArray[np.float32]:
        """Return a vector for each token."""

    def encode(self, text: str) -> Encoded:
        """Run the model on one text. Only the start of a very long one is read.

        Texts are never batched: a quantized model scales its activations over a whole batch, so
        a text's vectors would depend on its neighbours.
        """
        # The tokenizer rejects lone surrogates, which JSON can carry.
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        return Encoded(self._run(tokens.ids), tokens.offsets)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one unit vector for each text."""
        vectors = [self.encode(text).meaning for text in texts]
        return np.array(vectors, dtype=np.float32).reshape(len(texts), DIMENSIONS)


class EnglishEmbedder(Embedder):
    def __init__(self, model_folder: Path, adapter: Adapter | None = None) -> None:
        from onnxruntime import InferenceSession, SessionOptions  # It is slow to import.

        options = SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        try:
            super().__init__(model_folder)
            weights = model_folder / hub.ENGLISH.weights
            self._model = InferenceSession(
                _adapted(weights, adapter) if adapter else weights, options
            )
            self.encode("Some damage shows only when the model runs.")
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no base.
            raise hub.cannot_load(hub.ENGLISH, model_folder, error) from error

    def knows(self, word: str) -> bool:
        """Whether a word, in lower case, is in the model's vocabulary."""
        return self._tokenizer.token_to_id(word) is not None

    def _run(self, ids: list[int]) -> NDArray[np.float32]:
        row = np.array([ids], dtype=np.int64)
        given = {"attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        [[vectors]] = self._model.run(None, {"input_ids": row, **given})
        return np.asarray(vectors)


def _adapted(path: Path, adapter: Adapter) -> bytes:
    """Return the model with the adapter added in, so that it runs as fast as before."""
    import onnx
    from onnx.numpy_helper import from_array, to_array

    model = onnx.load(path)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = {node.name: node for node in model.graph.node}
    for layer, (down, up) in adapter.items():
        weights = tensors[nodes[f"{layer}/MatMul_quant"].input[1]]
        scales = tensors[weights.name.replace("_quantized", "_scale")]
        merged = to_array(weights) * to_array(scales) + down @ up
        scale = np.abs(merged).max(axis=0) / _LARGEST_WEIGHT
        weights.CopyFrom(from_array(np.rint(merged / scale).astype(np.int8), weights.name))
        scales.CopyFrom(from_array(scale, scales.name))
    return bytes(model.SerializeToString())


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
