"""Finds the embedding models' files, and downloads them from Hugging Face.

This module does not import Django, so the Docker build can use it.
"""

import sys
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)

TOKENIZER = "tokenizer.json"
HUB_PATIENCE_SECONDS = 10


class Model(NamedTuple):
    name: str
    revision: str
    """The commit that its classifier was trained on. After changing it, run `make train`."""
    weights: str
    megabytes: int
    subfolder: str = ""
    """Where it is within `DESK_EMBEDDINGS`."""

    @property
    def files(self) -> tuple[str, str]:
        return TOKENIZER, self.weights

    @property
    def place(self) -> str:
        """Where an operator can put its files."""
        return f"a folder {f'whose subfolder {self.subfolder}' if self.subfolder else 'that'} holds"


ENGLISH = Model(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    "onnx/model_quantized.onnx",
    megabytes=24,
)
MULTILINGUAL = Model(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "model.safetensors",
    megabytes=480,
    subfolder="multilingual",
)


class EmbeddingsUnavailable(Exception):
    """The model cannot be found or loaded. The message tells an operator why, and what to do."""


def fetch_model(folder: Path | None, model: Model = ENGLISH) -> Path:
    """Return a model's folder: in the one given, or in the Hugging Face cache, filled if empty."""
    return find_model(folder, model) or _download(model)


def find_model(folder: Path | None, model: Model) -> Path | None:
    """Like `fetch_model`, but return None if it has yet to be downloaded."""
    if folder is None:
        return _find_in_cache(model)
    if missing := _missing_files(folder / model.subfolder, model):
        names = ", ".join(str(Path(model.subfolder, name)) for name in missing)
        raise EmbeddingsUnavailable(
            f"DESK_EMBEDDINGS names {folder}, which lacks {names}. Copy the missing files there "
            f"from {model.name} on Hugging Face, at commit {model.revision}, "
            "or unset DESK_EMBEDDINGS to have the model downloaded."
        )
    return folder / model.subfolder


def cannot_load(model: Model, folder: Path, error: Exception) -> EmbeddingsUnavailable:
    return EmbeddingsUnavailable(
        f"Could not load the embedding model in {folder}: {_describe(error)}. "
        f"Set DESK_EMBEDDINGS to {model.place} a sound copy of {model.name}, or unset it and "
        "delete the model from the Hugging Face cache to have it downloaded again."
    )


def _missing_files(folder: Path, model: Model) -> list[str]:
    return [name for name in model.files if not (folder / name).is_file()]


def _find_in_cache(model: Model) -> Path | None:
    tokenizer = try_to_load_from_cache(model.name, TOKENIZER, revision=model.revision)
    if not isinstance(tokenizer, str):
        return None
    snapshot = Path(tokenizer).parent
    return None if _missing_files(snapshot, model) else snapshot


def _download(model: Model) -> Path:
    size = f"{model.megabytes} MB, once"
    print(f"Downloading the embedding model {model.name} ({size}).", file=sys.stderr)
    try:
        _check_hub_answers(model)
        paths = {}
        for number, name in enumerate(model.files, start=1):
            print(f"  {number}/{len(model.files)} {name}", file=sys.stderr)
            paths[name] = Path(hf_hub_download(model.name, name, revision=model.revision))
    except Exception as error:  # The hub's HTTP client, and so its errors, vary by version.
        raise EmbeddingsUnavailable(
            f"Could not download the embedding model {model.name}: {_describe(error)}. "
            "Connect to the internet, unset HF_HUB_OFFLINE and try again, "
            f"or set DESK_EMBEDDINGS to {model.place} {', '.join(model.files)}."
        ) from error
    return paths[TOKENIZER].parent


def _check_hub_answers(model: Model) -> None:
    """Raise quickly if the hub is unreachable, because a download would retry for minutes.

    The request runs in its own thread, so that one deadline covers the DNS look-up and all of the
    hub's addresses.
    """
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            url = hf_hub_url(model.name, TOKENIZER, revision=model.revision)
            answer.set_result(get_hf_file_metadata(url, timeout=HUB_PATIENCE_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    answer.result(timeout=HUB_PATIENCE_SECONDS)


def _describe(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
