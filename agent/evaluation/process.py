"""Starts the sandbox subprocess that runs cases, and reads its results.

The subprocess is given nothing that leads to the live desk's database, keys or mail.
"""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from django.conf import settings

import agent
from agent.evaluation.scorecard import CaseRun, PlannedRun
from agent.evaluation.suite import Entry
from agent.language import hub
from agent.language.hub import EmbeddingsUnavailable, fetch_model
from agent.models import BUILTIN, Content
from rebooking.core.errors import Refusal

SANDBOX_MODULE = "rebooking.ops.sandbox"
AT_ONCE = 8
_KEEP_ALIVE_SECONDS = 5
_PYTHON_VARIABLES = ("LD_LIBRARY_PATH", "SYSTEMROOT", "PYTHONUSERBASE")
_MODEL_VARIABLES = (
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "DESK_MODEL_PRICE"),
)


class Pace(NamedTuple):
    """How hard the sandbox may work."""

    at_once: int = AT_ONCE
    """How many cases a language model runs in parallel."""
    niceness: int = 0


def environment(models: Iterable[str], home: Path) -> dict[str, str]:
    """Build the sandbox's environment from an allow-list, so that new secrets stay out too."""
    allowed = list(_PYTHON_VARIABLES)
    for model in set(models) - {BUILTIN}:
        provider = model.partition(":")[0].partition("-")[0].upper()
        allowed += [f"{provider}_API_KEY", f"{provider}_BASE_URL", *_MODEL_VARIABLES]
    try:
        fetch_model(settings.DESK_EMBEDDINGS)
        embeddings = _link_embeddings(home / "embeddings")
    except EmbeddingsUnavailable as cause:
        raise Refusal(str(cause)) from None
    code = [str(Path(agent.__file__).parent.parent), *filter(None, sys.path)]
    return {name: os.environ[name] for name in allowed if name in os.environ} | {
        "HOME": str(home),
        "DESK_HOME": str(home),
        "DESK_EMBEDDINGS": str(embeddings),
        "PYTHONPATH": os.pathsep.join(code),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _link_embeddings(folder: Path) -> Path:
    """Lay the models out in one folder, since the sandbox cannot see the Hugging Face cache."""
    if settings.DESK_EMBEDDINGS:
        return Path(settings.DESK_EMBEDDINGS)
    for model in (hub.ENGLISH, hub.MULTILINGUAL):
        source = fetch_model(None, model)
        for name in model.files:
            link = folder / model.subfolder / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(source / name)
    return folder


def run_in_sandbox(
    releases: Collection[Content],
    entries: Iterable[Entry],
    wanted: Collection[PlannedRun],
    pace: Pace,
) -> Generator[CaseRun | None, None, None]:
    """Yield each case run as it ends, and None every few seconds while none does."""
    job = {
        "releases": [content.to_json() for content in releases],
        "cases": [entry.written for entry in entries],
        "wanted": list(wanted),
        **pace._asdict(),
    }
    with (
        tempfile.TemporaryDirectory(prefix="desk-evaluation-") as home,
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [sys.executable, "-m", SANDBOX_MODULE],
            env=environment((content.model for content in releases), Path(home)),
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        ) as sandbox,
    ):
        assert sandbox.stdin
        assert sandbox.stdout
        try:
            with suppress(BrokenPipeError):  # Its log says why.
                sandbox.stdin.write(json.dumps(job, default=str).encode() + b"\n")
                sandbox.stdin.flush()
            left = len(wanted)
            for line in _lines_of(sandbox.stdout):
                left -= bool(line)
                yield CaseRun(**json.loads(line)) if line else None
        finally:
            sandbox.kill()
            with suppress(BrokenPipeError):
                sandbox.stdin.close()
        if left:
            log.seek(0)
            last_line = log.read().strip().rpartition("\n")[2][:300]
            raise Refusal(f"The process that plays the cases stopped early. {last_line}".strip())


def _lines_of(pipe: IO[bytes]) -> Iterator[bytes]:
    """Yield the pipe's lines, and an empty one after each silence.

    The caller then gets to renew its lease while a slow case runs.
    """
    lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(ValueError):  # The caller has stopped, and closed the pipe.
            for line in pipe:
                if line.endswith(b"\n"):
                    lines.put(line)
        lines.put(None)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            if (line := lines.get(timeout=_KEEP_ALIVE_SECONDS)) is None:
                return
        except queue.Empty:
            line = b""
        yield line
