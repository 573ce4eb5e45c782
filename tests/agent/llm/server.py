"""A provider on this machine's loopback, which refuses what the real one's documents forbid."""

import json
import re
import threading
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import jsonschema_rs
from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from agent.runtime import probes

KEY = "a-made-up-key"
OUTPUT_TOKENS = 50


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)


@dataclass
class Answer:
    text: str = ""
    calls: tuple[Call, ...] = ()
    ending: str = ""
    """Empty, `cut off`, `refused`, or a server's own word."""


@dataclass
class Page:
    """Not JSON, though its status is 200."""

    html: str


@dataclass
class Failure:
    kind: str
    retry_after: int | None = None


class Held:
    """A move that is not made until the test says so."""

    def __init__(self, move):
        self.move, self.arrived, self.released = move, threading.Event(), threading.Event()

    def __call__(self, body):
        self.arrived.set()
        self.released.wait(30)
        return self.move


class Malformed(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Malformed(complaint)


def require_tool(name, schema):
    require(re.fullmatch(r"[\w-]{1,64}", name), "a tool's name is not allowed")
    require(schema.get("type") == "object", "a tool's schema must describe an object")
    require(not {"oneOf", "anyOf", "allOf"} & schema.keys(), "a schema cannot begin with a union")
    require(set(schema.get("required", ())) <= set(schema.get("properties", ())), "unknown field")


def require_type(request_type, body):
    """Require that a request fits the type that the provider's own SDK publishes for it."""
    error = next(_validator(request_type).iter_errors(body), None)
    require(error is None, error and f"{error.instance_path}: {error.message[:300]}")


@cache
def _validator(request_type):
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    with warnings.catch_warnings(action="ignore"):  # A few types allow extra fields, and may.
        adapter = TypeAdapter(list[request_type], config=config)
        schema = adapter.json_schema(schema_generator=_OnlyJSON)
    return jsonschema_rs.validator_for(schema["items"] | {"$defs": schema["$defs"]})


class _OnlyJSON(GenerateJsonSchema):
    """The SDKs also take files and their own objects, which never go over the wire as such."""

    def handle_invalid_for_json_schema(self, schema, error_info):
        return {"not": {}}


def spelled(value):
    return json.dumps(value, ensure_ascii=False)


def tokens_in(text):
    """A token for each word or four characters, whichever makes more."""
    return max(len(text) // 4, len(text.split()))


class Provider:
    """Makes the moves that it is given, one a request.

    A move is a reply, Call, Answer, Failure or Page, or a function from the request to one.
    The desk's probes, which hold no passenger's text, are kept apart and answered by `on_probe`.
    """

    def __init__(self):
        self.requests, self.responses, self.complaints = [], [], []
        self.probes, self.on_probe = [], self.obey
        self.overrides = {}  # Fields of each answer.
        self._moves, self._ids, self._cache = [], count(1), set()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def will(self, *moves):
        self._moves = list(moves)

    def obey(self, body):
        return "OK" if self.results(body) else Call("get_booking")

    def handle(self, path, headers, body):
        is_probe = probes.RECORD in spelled(body)
        (self.probes if is_probe else self.requests).append(body)
        if not self.is_authorised(headers):
            return self._fail(Failure("bad key"))
        try:
            require(path.partition("?")[0] == self.path, "no such route")
            require_type(self.request_type, body)
            self.check(headers, body)
            require(is_probe or self._moves, "one request too many")
        except (Malformed, KeyError, TypeError) as complaint:
            self.complaints.append(repr(complaint))
            return self._fail(Failure("bad request"))
        move = self.on_probe if is_probe else self._moves.pop(0)
        move = move(body) if callable(move) else move
        if isinstance(move, Failure):
            return self._fail(move)
        if isinstance(move, Page):
            return 200, {"Content-Type": "text/html"}, move.html
        if not isinstance(move, Answer):
            move = Answer(move) if isinstance(move, str) else Answer(calls=(move,))
        response = self.answer(body, move) | self.overrides
        self.responses.append(response)
        return 200, {}, response

    def _fail(self, failure):
        status, *details = self.failures[failure.kind]
        headers = {"Retry-After": str(failure.retry_after)} if failure.retry_after else {}
        return status, headers, self.error(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, response = self.server.provider.handle(self.path, self.headers, body)
        with suppress(ConnectionError):  # The client has given up waiting.
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            text = response if isinstance(response, str) else json.dumps(response)
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
