"""Downloads and runs the small sentence-embedding model, on the CPU.

This module does not import Django, so the Docker build can use it to fetch the model.
"""

import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
"""The commit that the classifier's weights were trained on. After changing it, run `make train`."""
DIMENSIONS = 384
MAX_TOKENS = 512
TOKENIZER = "tokenizer.json"
WEIGHTS = "onnx/model_quantized.onnx"
FILES = (TOKENIZER, WEIGHTS)
HUB_PATIENCE_SECONDS = 10

_LARGEST_WEIGHT = 64
"""The model is quantized to seven bits, since eight can overflow on older processors."""

Adapter = Mapping[str, tuple[NDArray[np.float32], NDArray[np.float32]]]
"""Maps a layer's name to two matrices, whose product is added to its weights."""


class EmbeddingsUnavailable(Exception):
    """The model cannot be found or loaded. The message tells an operator why, and what to do."""


def fetch_model(folder: Path | None) -> Path:
    """Return the model's folder: the one given, or the Hugging Face cache, filled if empty."""
    if folder is None:
        return _find_in_cache() or _download()
    if missing := _missing_files(folder):
        raise EmbeddingsUnavailable(
            f"DESK_EMBEDDINGS names {folder}, which lacks {', '.join(missing)}. "
            f"Copy the missing files there from {MODEL} on Hugging Face, at commit {REVISION}, "
            "or unset DESK_EMBEDDINGS to have the model downloaded."
        )
    return folder


def _missing_files(folder: Path) -> list[str]:
    return [name for name in FILES if not (folder / name).is_file()]


def _find_in_cache() -> Path | None:
    tokenizer = try_to_load_from_cache(MODEL, TOKENIZER, revision=REVISION)
    if not isinstance(tokenizer, str):
        return None
    snapshot = Path(tokenizer).parent
    return None if _missing_files(snapshot) else snapshot


def _download() -> Path:
    print(f"Downloading the embedding model {MODEL} (24 MB, once).", file=sys.stderr)
    try:
        _check_hub_answers()
        paths = {}
        for number, name in enumerate(FILES, start=1):
            print(f"  {number}/{len(FILES)} {name}", file=sys.stderr)
            paths[name] = Path(hf_hub_download(MODEL, name, revision=REVISION))
    except Exception as error:  # The hub's HTTP client, and so its errors, vary by version.
        raise EmbeddingsUnavailable(
            f"Could not download the embedding model {MODEL}: {_describe(error)}. "
            "Connect to the internet, unset HF_HUB_OFFLINE and try again, "
            f"or set DESK_EMBEDDINGS to a folder that holds {', '.join(FILES)}."
        ) from error
    return paths[TOKENIZER].parent


def _check_hub_answers() -> None:
    """Raise quickly if the hub is unreachable, because a download would retry for minutes.

    The request runs in its own thread, so that one deadline covers the DNS look-up and all of the
    hub's addresses.
    """
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            url = hf_hub_url(MODEL, TOKENIZER, revision=REVISION)
            answer.set_result(get_hf_file_metadata(url, timeout=HUB_PATIENCE_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    answer.result(timeout=HUB_PATIENCE_SECONDS)


def _describe(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__


class Encoded(NamedTuple):
    """A text as the model reads it: a vector for each token, and that token's place in the text."""

    vectors: NDArray[np.float32]
    offsets: list[tuple[int, int]]

    @property
    def meaning(self) -> NDArray[np.float32]:
        """The whole text's unit vector."""
        mean = self.vectors.mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))


class Embedder:
    """Turns texts into vectors. One instance may be shared between threads."""

    def __init__(self, model_folder: Path, adapter: Adapter | None = None) -> None:
        # These are slow to import, and `fetch_model` does not need them.
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer

        options = SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        try:
            self._tokenizer = Tokenizer.from_file(str(model_folder / TOKENIZER))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(MAX_TOKENS)
            weights = model_folder / WEIGHTS
            self._model = InferenceSession(
                _adapted(weights, adapter) if adapter else weights, options
            )
            self.encode("Some damage shows only when the model runs.")
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no base.
            raise EmbeddingsUnavailable(
                f"Could not load the embedding model in {model_folder}: {_describe(error)}. "
                f"Set DESK_EMBEDDINGS to a folder with a sound copy of {MODEL}, or unset it and "
                "delete the model from the Hugging Face cache to have it downloaded again."
            ) from error

    def encode(self, text: str) -> Encoded:
        """Run the model on one text. Only the start of a very long one is read.

        Texts are never batched: the quantized model scales its activations over a whole batch, so
        a text's vectors would depend on its neighbours.
        """
        # The tokenizer rejects lone surrogates, which JSON can carry.
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        [[vectors]] = self._model.run(
            None, {name: np.array([row], dtype=np.int64) for name, row in given.items()}
        )
        return Encoded(vectors, tokens.offsets)

    def knows(self, word: str) -> bool:
        """Whether a word, in lower case, is in the model's vocabulary."""
        return self._tokenizer.token_to_id(word) is not None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one unit vector for each text."""
        vectors = [self.encode(text).meaning for text in texts]
        return np.array(vectors, dtype=np.float32).reshape(len(texts), DIMENSIONS)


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
