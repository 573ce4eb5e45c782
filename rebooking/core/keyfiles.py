"""Secret keys that are kept as files in `DESK_HOME`, when the environment does not give them."""

import os
import secrets
from functools import cache
from pathlib import Path

from django.conf import settings
from filelock import FileLock


def token_key() -> str:
    """Return the key behind tokens, webhook secrets and second factors.

    It is read only when it is needed, so that agent workers can run without it.
    """
    return str(settings.DESK_TOKEN_KEY or read_or_create(settings.DESK_HOME / "token.key"))


@cache
def read_or_create(path: Path) -> str:
    """Return the secret in a file. On first use, create it, readable by its owner alone."""
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                unfinished = path.with_suffix(".new")
                descriptor = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
                with os.fdopen(descriptor, "w") as file:
                    file.write(secrets.token_urlsafe(48))
                unfinished.replace(path)
    return path.read_text().strip()
