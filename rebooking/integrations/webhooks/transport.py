"""Checking a webhook's address, signing it, and making the HTTP call.

Nothing here uses the database, so any thread may call it. The call uses `http.client` over its own
socket, because `requests` limits each read but not the whole call, and connects to addresses that
have not been checked.

Secrets are never stored. They derive from the token key, which neither a copy of the database nor
an agent worker has. So does an endpoint's `seal`, so nothing is sent to an endpoint that was added
or altered directly in the database.
"""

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
from rebooking.core.models import WebhookEndpoint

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
    """The result of a call.

    It never quotes the receiver, who might repeat a passenger's message.
    """

    outcome: str
    status: int = 0
    retry_after: timedelta = timedelta(0)
    milliseconds: int = 0

    @property
    def is_taken(self) -> bool:
        return 200 <= self.status < 300


def post(url: str, headers: dict[str, str], body: str) -> Answer:
    """POST a webhook. A failure is returned as an Answer, not raised."""
    began = time.monotonic()
    try:
        answer = _exchange(urlsplit(url), headers, body, began + TIMEOUT_SECONDS)
    except Invalid as refusal:
        answer = Answer(str(refusal).rstrip("."))
    except (OSError, ValueError, http.client.HTTPException) as error:
        is_late = time.monotonic() >= began + TIMEOUT_SECONDS or isinstance(error, TimeoutError)
        answer = Answer("No answer in time" if is_late else _describe_error(error))
    return replace(answer, milliseconds=round((time.monotonic() - began) * 1000))


def check_url(url: str) -> None:
    """Raise Invalid unless webhooks may be sent to this URL. It does not use the network.

    Private networks are allowed, since that is where a reservation system usually is.
    """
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
    number = _as_ip_address(host)
    if port == 0 or not (number or _HOST_NAME.fullmatch(host)):
        raise Invalid("That address has no valid host and port.")
    if number:
        check_resolved(number, scheme=parts.scheme)
    elif parts.scheme == "http" and host != "localhost":
        raise Invalid(_NEEDS_HTTPS)


def check_resolved(number: str, *, scheme: str) -> None:
    """Raise Invalid unless webhooks may be sent to this IP address.

    It is also called before each connection, since a host name may come to resolve differently.
    """
    address = ip_address(number.partition("%")[0])
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    if address.is_link_local or address in _CLOUD_METADATA:
        raise Invalid(f"{address} is link-local or a cloud's own, so no webhook may go there.")
    if address.is_multicast or address.is_unspecified:
        raise Invalid(f"{address} is not the address of one machine.")
    if scheme == "http" and not address.is_loopback:
        raise Invalid(_NEEDS_HTTPS)


def renew_secret(endpoint: WebhookEndpoint) -> str:
    """Give the endpoint a new secret, and return it. The caller saves the endpoint."""
    endpoint.salt = secrets.token_hex(16)
    endpoint.seal = _derive("seal", endpoint, endpoint.salt).hex()
    return f"whsec_{base64.b64encode(_derive('secret', endpoint, endpoint.salt)).decode()}"


def can_sign(endpoint: WebhookEndpoint) -> bool:
    """Return whether the endpoint's seal matches its URL and the current token key."""
    return constant_time_compare(endpoint.seal, _derive("seal", endpoint, endpoint.salt).hex())


def signature_headers(endpoint: WebhookEndpoint, key: str, body: str) -> dict[str, str]:
    """Return the Standard Webhooks headers, signed with each secret that is in force."""
    now = timezone.now()
    salts = [endpoint.salt, endpoint.old_salt] if endpoint.has_two_secrets else [endpoint.salt]
    signers = (Webhook(_derive("secret", endpoint, salt)) for salt in salts)
    return {
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signer.sign(key, now, body) for signer in signers),
    }


def _exchange(url: SplitResult, headers: dict[str, str], body: str, deadline: float) -> Answer:
    host, is_secure = url.hostname or "", url.scheme == "https"
    port = url.port or (443 if is_secure else 80)
    with (
        _connect(url.scheme, host, port, deadline) as plain,
        _closing_at(deadline, plain),
        closing(http.client.HTTPConnection(host, port)) as client,
    ):
        client.sock = _tls().wrap_socket(plain, server_hostname=host) if is_secure else plain
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        client.request("POST", target, body.encode(), {**_HEADERS, "Host": url.netloc, **headers})
        with client.getresponse() as response:
            with suppress(OSError, ValueError, http.client.HTTPException):
                response.read(_MAX_BYTES_READ)  # Closing unread would fill their error log.
            status = response.status
            outcome = f"{status} {http.client.responses.get(status, '')}".strip()
            outcome += ". Redirects are not followed" if 300 <= status < 400 else ""
            return Answer(outcome, status, _retry_after(response.getheader("Retry-After", "")))


def _connect(scheme: str, host: str, port: int, deadline: float) -> socket.socket:
    """Resolve the host, check all of its addresses, and connect to the first that answers."""
    found = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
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
def _closing_at(deadline: float, connected: socket.socket) -> Iterator[None]:
    """Shut the socket down at the deadline, since its own timeout restarts with each byte."""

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


def _retry_after(header: str) -> timedelta:
    """Parse a Retry-After header, up to `MAX_RETRY_AFTER`."""
    if re.fullmatch(r"[0-9]{1,12}", header.strip()):
        seconds = float(header)
    else:
        seconds = (parse_http_date_safe(header) or 0) - time.time()
    return min(timedelta(seconds=max(seconds, 0)), MAX_RETRY_AFTER)


def _describe_error(error: Exception) -> str:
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


def _as_ip_address(host: str) -> str:
    """Return the host as an IP address, or "" if it is a name."""
    with suppress(ValueError):
        return str(ip_address(host))
    with suppress(OSError):  # Resolvers also take an address as one number, or in hexadecimal.
        return str(IPv4Address(socket.inet_aton(host)))
    return ""


def _derive(purpose: str, endpoint: WebhookEndpoint, salt: str) -> bytes:
    signed = f"{salt} {endpoint.url}"
    return salted_hmac(f"webhook {purpose}", signed, token_key(), algorithm="sha256").digest()
