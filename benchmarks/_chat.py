"""A Chat Completions server on loopback, in a process of its own. It needs no library."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

Request = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    text: str | None = None
    calls: list[tuple[str, str]] = field(default_factory=list)
    """Each tool's name and its arguments, as they were written."""
    is_cut_off: bool = False
    tokens_read: int = 1_000
    tokens_written: int = 20


@contextmanager
def served_by(module: str, python: str = sys.executable) -> Iterator[dict[str, str]]:
    """Run a module that calls `serve`. Yields the environment that points clients at it."""
    with subprocess.Popen([python, "-m", module], stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (server.stdout and (port := server.stdout.readline().strip())):
                raise SystemExit(f"{module} did not start.")
            address = f"http://127.0.0.1:{int(port)}/v1"
            yield os.environ | {
                "OPENAI_BASE_URL": address,
                "OPENAI_API_BASE": address,
                "OPENAI_API_KEY": "unused",
                "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
            }
        finally:
            server.terminate()


def serve(answer: Callable[[Request], Answer]) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = -1

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(completion(request["model"], answer(request))).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()


def completion(model: str, answer: Answer) -> dict[str, object]:
    message: dict[str, object] = {"role": "assistant", "content": answer.text}
    if answer.calls:
        message["tool_calls"] = [
            {"id": uuid4().hex, "type": "function", "function": {"name": name, "arguments": given}}
            for name, given in answer.calls
        ]
    reason = "length" if answer.is_cut_off else "tool_calls" if answer.calls else "stop"
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": answer.tokens_read,
            "completion_tokens": answer.tokens_written,
            "total_tokens": answer.tokens_read + answer.tokens_written,
        },
    }
