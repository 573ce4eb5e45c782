"""Starts llama.cpp's own server on loopback, with one thread and the lowest priority."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.services import free_port

CONTEXT_TOKENS = 8_192


@contextmanager
def serving(weights: Path) -> Iterator[dict[str, str]]:
    """Serve a GGUF file. Yields the environment that points the desk at it."""
    if not (program := shutil.which("llama-server")):
        raise SystemExit("Put llama.cpp's llama-server on the PATH.")
    port = free_port()
    options = {"--model": weights, "--host": "127.0.0.1", "--port": port, "--parallel": 1}
    options |= {"--threads": 1, "--ctx-size": CONTEXT_TOKENS, "--temp": 0}
    if "smollm2" in weights.name.lower():
        options["--chat-template-file"] = Path(__file__).with_name("_smollm2.jinja")
    command = ["nice", "-n", "19", program, "--jinja", "--log-disable"]
    command += [str(word) for option in options.items() for word in option]
    with subprocess.Popen(command) as server:
        try:
            _wait_for(server, f"http://127.0.0.1:{port}/health")
            yield os.environ | {
                "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1",
                "OPENAI_API_KEY": "unused",
                "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
            }
        finally:
            server.terminate()


def _wait_for(server: subprocess.Popen[bytes], address: str) -> None:
    while server.poll() is None:
        with suppress(httpx.TransportError):
            if httpx.get(address, trust_env=False).is_success:
                return
        time.sleep(0.5)
    raise SystemExit("llama-server did not start.")
