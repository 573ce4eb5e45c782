"""Downloads and runs the small sentence-embedding model, on the CPU.

This module does not import Django, so the Docker build can use it to fetch the model.
"""

import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from numpy.typing import NDArray

if TYPE_CHECKING:
    from fastembed import TextEmbedding

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
CONFIG = "config.json"
WEIGHTS = "onnx/model_quantized.onnx"
FILES = (CONFIG, "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", WEIGHTS)
HUB_PATIENCE_SECONDS = 10

# fastembed's list of custom models is global, and refuses a name that it already holds.
_registry_lock = threading.Lock()


class EmbeddingsUnavailable(Exception):
    """The model cannot be found or loaded. The message tells an operator why, and what to do."""


def fetch_model(folder: Path | None) -> Path:
    """Return the model's folder: the one given, or the Hugging Face cache, filled if empty."""
    if folder is None:
        return _find_in_cache() or _download()
    if missing := _missing_files(folder):
        raise EmbeddingsUnavailable(
            f"DESK_EMBEDDINGS names {folder}, which lacks {', '.join(missing)}. "
            f"Copy the missing files there from {MODEL} on Hugging Face, "
            "or unset DESK_EMBEDDINGS to have the model downloaded."
        )
    return folder


def _missing_files(folder: Path) -> list[str]:
    return [name for name in FILES if not (folder / name).is_file()]


def _find_in_cache() -> Path | None:
    config = try_to_load_from_cache(MODEL, CONFIG)
    if not isinstance(config, str):
        return None
    snapshot = Path(config).parent
    return None if _missing_files(snapshot) else snapshot


def _download() -> Path:
    print(f"Downloading the embedding model {MODEL} (24 MB, once).", file=sys.stderr)
    try:
        _check_hub_answers()
        paths = {}
        for number, name in enumerate(FILES, start=1):
            print(f"  {number}/{len(FILES)} {name}", file=sys.stderr)
            paths[name] = Path(hf_hub_download(MODEL, name))
    except Exception as error:  # The hub's HTTP client, and so its errors, vary by version.
        raise EmbeddingsUnavailable(
            f"Could not download the embedding model {MODEL}: {_describe(error)}. "
            "Connect to the internet, unset HF_HUB_OFFLINE and try again, "
            f"or set DESK_EMBEDDINGS to a folder that holds {', '.join(FILES)}."
        ) from error
    return paths[CONFIG].parent


def _check_hub_answers() -> None:
    """Raise quickly if the hub is unreachable, because a download would retry for minutes.

    The request runs in its own thread, so that one deadline covers the DNS look-up and all of the
    hub's addresses.
    """
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            url = hf_hub_url(MODEL, CONFIG)
            answer.set_result(get_hf_file_metadata(url, timeout=HUB_PATIENCE_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    answer.result(timeout=HUB_PATIENCE_SECONDS)


def _describe(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__


class Embedder:
    """Turns texts into unit vectors. One instance may be shared between threads."""

    def __init__(self, model_folder: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._model = _load(model_folder)
            self.embed(["Some damage shows only when the model runs."])
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no base.
            raise EmbeddingsUnavailable(
                f"Could not load the embedding model in {model_folder}: {_describe(error)}. "
                f"Set DESK_EMBEDDINGS to a folder with a sound copy of {MODEL}, or unset it and "
                "delete the model from the Hugging Face cache to have it downloaded again."
            ) from error

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one row for each text. Only the start of a very long text is read."""
        # The tokenizer rejects lone surrogates, which JSON can carry.
        encodable = [text.encode(errors="replace").decode() for text in texts]
        # The quantized model scales its activations over a whole batch, so in a batch of
        # more than one a text's vector would depend on its neighbours.
        with self._lock:
            vectors = list(self._model.embed(encodable, batch_size=1))
        return np.array(vectors, dtype=np.float32).reshape(len(texts), DIMENSIONS)


def _load(folder: Path) -> "TextEmbedding":
    # fastembed is slow to import, and `fetch_model` does not need it.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    with _registry_lock:
        if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                MODEL,
                pooling=PoolingType.MEAN,
                normalization=True,
                sources=ModelSource(hf=MODEL),
                dim=DIMENSIONS,
                model_file=WEIGHTS,
            )
    # fastembed creates its cache folder even when it has nothing to download, so name one
    # that is already there.
    return TextEmbedding(MODEL, specific_model_path=str(folder), cache_dir=str(folder), threads=1)
