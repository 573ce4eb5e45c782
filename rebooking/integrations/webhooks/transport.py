"""One POST, and what came of it. It touches no database, so any thread may make it.

`requests` limits each read but not the whole call, and connects to an address that nobody has
checked, so this uses the standard library's client over a socket of its own.
"""

import http.client
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from urllib.parse import SplitResult, urlsplit

from django.utils.http import parse_http_date_safe

from rebooking.core.errors import Invalid
from rebooking.integrations.webhooks import addresses

SECONDS = 15.0
LONGEST_RETRY_AFTER = timedelta(hours=1)
_MOST_BYTES_READ = 16_384
_HEADERS = {"Content-Type": "application/json", "User-Agent": "rebooking-desk"}


@dataclass(frozen=True)
class Answer:
    """In the desk's words alone, as the receiver's might repeat a passenger's."""

    outcome: str
    status: int = 0
    retry_after: timedelta = timedelta(0)
    milliseconds: int = 0

    @property
    def is_taken(self) -> bool:
        return 200 <= self.status < 300


def post(url: str, headers: dict[str, str], body: str) -> Answer:
    began = time.monotonic()
    try:
        answer = _exchange(urlsplit(url), headers, body, began + SECONDS)
    except Invalid as refusal:
        answer = Answer(str(refusal).rstrip("."))
    except (OSError, ValueError, http.client.HTTPException) as error:
        is_late = time.monotonic() >= began + SECONDS or isinstance(error, TimeoutError)
        answer = Answer("No answer in time" if is_late else _in_words(error))
    return replace(answer, milliseconds=round((time.monotonic() - began) * 1000))


def _exchange(url: SplitResult, headers: dict[str, str], body: str, deadline: float) -> Answer:
    host, is_secure = url.hostname or "", url.scheme == "https"
    port = url.port or (443 if is_secure else 80)
    with (
        _connect(url.scheme, host, port, deadline) as plain,
        _cut_at(deadline, plain),
        closing(http.client.HTTPConnection(host, port)) as client,
    ):
        client.sock = _tls().wrap_socket(plain, server_hostname=host) if is_secure else plain
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        client.request("POST", target, body.encode(), {**_HEADERS, "Host": url.netloc, **headers})
        with client.getresponse() as response:
            with suppress(OSError, ValueError, http.client.HTTPException):
                response.read(_MOST_BYTES_READ)  # Hanging up at once would fill their error log.
            status = response.status
            outcome = f"{status} {http.client.responses.get(status, '')}".strip()
            outcome += ". Redirects are not followed" if 300 <= status < 400 else ""
            return Answer(outcome, status, _wait_asked(response.getheader("Retry-After", "")))


def _connect(scheme: str, host: str, port: int, deadline: float) -> socket.socket:
    found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    for number in found:
        addresses.check_resolved(number, scheme=scheme)
    failure: OSError = TimeoutError()
    for tried, number in enumerate(found):
        if (left := deadline - time.monotonic()) <= 0:
            break
        try:
            connected = socket.create_connection((number, port), left / (len(found) - tried))
        except OSError as error:
            failure = error
        else:
            connected.settimeout(left)
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connected
    raise failure


@contextmanager
def _cut_at(deadline: float, connected: socket.socket) -> Iterator[None]:
    """A socket's time-out starts again with each byte, so an answer could drip for ever."""

    def cut() -> None:
        with suppress(OSError):
            twin.shutdown(socket.SHUT_RDWR)

    with connected.dup() as twin:  # TLS takes the original over.
        timer = threading.Timer(deadline - time.monotonic(), cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _wait_asked(header: str) -> timedelta:
    if re.fullmatch(r"[0-9]{1,12}", header.strip()):
        seconds = float(header)
    else:
        seconds = (parse_http_date_safe(header) or 0) - time.time()
    return min(timedelta(seconds=max(seconds, 0)), LONGEST_RETRY_AFTER)


def _in_words(error: Exception) -> str:
    match error:
        case socket.gaierror():
            return "Its host name was not found"
        case ssl.SSLCertVerificationError():
            return f"Its certificate was refused: {error.verify_message}"[:200].rstrip(".")
        case ssl.SSLError():
            return "No TLS connection could be made"
        case OSError():
            return error.strerror or "It hung up without an answer"
        case _:
            return "Its answer was not HTTP"
