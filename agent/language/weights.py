"""Keeping what training found, so that a restart need not train again. It is only a cache."""

import hashlib
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

Weights = NDArray[np.float64]


def remembered(train: Callable[[], Weights], *, depends_on: str) -> Weights:
    name = hashlib.sha256(depends_on.encode()).hexdigest()[:32]
    path = user_cache_path("rebooking-desk") / f"{name}.npz"
    # An archive, because that has a checksum.
    with (
        suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile),
        np.load(path) as kept,
    ):
        return np.asarray(kept["weights"])
    weights = train()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.savez(file, weights=weights)
        Path(file.name).replace(path)
    return weights
