"""One POST, and what came of it. It touches no database, so any thread may make it.

`requests` limits each read but not the whole call, and connects to an address that nobody has
checked, so this uses the standard library's client over a socket of its own.
"""

# MERGED: Where webhooks may go. Nothing here touches the network. Private networks are allowed,
# MERGED: since that is where a reservation system lives.

# MERGED: Endpoints' secrets, which are derived and never stored. They come from the token key,
# MERGED: which neither a copy of the database nor an agent worker has. An endpoint's seal comes
# MERGED: from it too, so one that was written straight into the database, or whose address was
# MERGED: altered there, is sent nothing.

import base64
import http.client
import re
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import SplitResult, urlsplit

from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import parse_http_date_safe
from standardwebhooks.webhooks import Webhook

from rebooking.core.errors import Invalid
from rebooking.core.keyfiles import token_key
from rebooking.core.models.integrations import WebhookEndpoint

TIMEOUT_SECONDS = 15.0
MAX_RETRY_AFTER = timedelta(hours=1)
_MAX_BYTES_READ = 16_384
_HEADERS = {"Content-Type": "application/json", "User-Agent": "rebooking-desk"}


MAX_URL_LENGTH = 500
_CLOUD_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}  # Not link-local.
_HOST_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)
_NEEDS_HTTPS = "The address must begin with https://. Plain http is only for this machine."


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
        answer = _exchange(urlsplit(url), headers, body, began + TIMEOUT_SECONDS)
    except Invalid as refusal:
        answer = Answer(str(refusal).rstrip("."))
    except (OSError, ValueError, http.client.HTTPException) as error:
        is_late = time.monotonic() >= began + TIMEOUT_SECONDS or isinstance(error, TimeoutError)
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
                response.read(_MAX_BYTES_READ)  # Hanging up at once would fill their error log.
            status = response.status
            outcome = f"{status} {http.client.responses.get(status, '')}".strip()
            outcome += ". Redirects are not followed" if 300 <= status < 400 else ""
            return Answer(outcome, status, _wait_asked(response.getheader("Retry-After", "")))


def _connect(scheme: str, host: str, port: int, deadline: float) -> socket.socket:
    found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    for number in found:
        check_resolved(number, scheme=scheme)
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
    return min(timedelta(seconds=max(seconds, 0)), MAX_RETRY_AFTER)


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


def check_url(url: str) -> None:
    if not re.fullmatch(rf"[!-~]{{1,{MAX_URL_LENGTH}}}", url):
        raise Invalid(f"An address has up to {MAX_URL_LENGTH} ASCII characters, and no spaces.")
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise Invalid("That address has no valid host and port.") from None
    if parts.scheme not in ("https", "http"):
        raise Invalid(_NEEDS_HTTPS)
    if "@" in parts.netloc:
        raise Invalid("Leave the user name and password out. The signature says who is calling.")
    number = _as_number(host)
    if port == 0 or not (number or _HOST_NAME.fullmatch(host)):
        raise Invalid("That address has no valid host and port.")
    if number:
        check_resolved(number, scheme=parts.scheme)
    elif parts.scheme == "http" and host != "localhost":
        raise Invalid(_NEEDS_HTTPS)


def check_resolved(number: str, *, scheme: str) -> None:
    """Also called before each connection, since a name may come to mean another address."""
    address = ip_address(number.partition("%")[0])
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    if address.is_link_local or address in _CLOUD_METADATA:
        raise Invalid(f"{address} is link-local or a cloud's own, so no webhook may go there.")
    if address.is_multicast or address.is_unspecified:
        raise Invalid(f"{address} is not the address of one machine.")
    if scheme == "http" and not address.is_loopback:
        raise Invalid(_NEEDS_HTTPS)


def _as_number(host: str) -> str:
    with suppress(ValueError):
        return str(ip_address(host))
    with suppress(OSError):  # Resolvers also take an address as one number, or in hexadecimal.
        return str(IPv4Address(socket.inet_aton(host)))
    return ""


def renew_secret(endpoint: WebhookEndpoint) -> str:
    """Give the endpoint a new secret, and return it. The caller saves the endpoint."""
    endpoint.salt = secrets.token_hex(16)
    endpoint.seal = _derive("seal", endpoint, endpoint.salt).hex()
    return f"whsec_{base64.b64encode(_derive('secret', endpoint, endpoint.salt)).decode()}"


def can_sign(endpoint: WebhookEndpoint) -> bool:
    return constant_time_compare(endpoint.seal, _derive("seal", endpoint, endpoint.salt).hex())


def signature_headers(endpoint: WebhookEndpoint, key: str, body: str) -> dict[str, str]:
    now = timezone.now()
    salts = [endpoint.salt, endpoint.old_salt] if endpoint.has_two_secrets else [endpoint.salt]
    signers = (Webhook(_derive("secret", endpoint, salt)) for salt in salts)
    return {
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signer.sign(key, now, body) for signer in signers),
    }


def _derive(purpose: str, endpoint: WebhookEndpoint, salt: str) -> bytes:
    signed = f"{salt} {endpoint.url}"
    return salted_hmac(f"webhook {purpose}", signed, token_key(), algorithm="sha256").digest()
