"""Addresses are only ever parsed here. Every connection is to a server that the test started."""

import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.utils.http import http_date

from rebooking.core.errors import Invalid
from rebooking.integrations.webhooks import transport

REFUSED = {
    "https": [
        *("http://res.example.com/", "http://10.0.0.7/", "http://localhost.example.com/"),
        *("ftp://res.example.com/", "res.example.com", "file:///tmp/x"),
    ],
    "link-local": [
        *("https://169.254.7.7/", "https://[fe80::7]/", "https://[fe80::7%25eth0]/"),
        *("https://[::ffff:169.254.7.7]/", "https://2851997447/", "https://0xa9.0xfe.7.7/"),
    ],
    "one machine": ["https://0.0.0.0/", "https://224.0.0.7/"],
    "password": ["https://me:secret@res.example.com/"],
    "host and port": [
        *("https:///path", "https://a..example/", "https://[::1/"),
        *("https://res.example.com:0/", "https://res.example.com:99999/"),
    ],
    "ASCII": ["", "https://a.example/\r\nX: y", "https://é.example/", "https://a.example/" * 30],
}


def test_which_addresses_are_refused():
    for cause, urls in REFUSED.items():
        for url in urls:
            with pytest.raises(Invalid, match=cause):
                transport.check_url(url)
    for host in ("https://res.example.com", "https://10.0.0.7", "http://localhost", "http://[::1]"):
        transport.check_url(f"{host}:8443/hooks?key=1")


@contextmanager
def answering(chunks, tls=None):
    """A server that sends these bytes, whatever it is asked. Yields its port and its requests."""
    requests = []

    def serve():
        with suppress(OSError):
            caller = listener.accept()[0]
            with tls.wrap_socket(caller, server_side=True) if tls else caller as caller:
                request = b""
                while not request.endswith(b"{}") and (more := caller.recv(4096)):
                    request += more
                requests.append(request)
                for chunk in chunks:
                    caller.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], requests


def answer_to(chunks):
    with answering(chunks) as (port, _):
        return transport.post(f"http://127.0.0.1:{port}/", {}, "{}")


def test_what_a_name_resolves_to_is_checked_before_connecting(monkeypatch):
    def refuse(number, *, scheme):
        raise Invalid(f"Not {number}.")

    monkeypatch.setattr(transport, "check_resolved", refuse)
    assert answer_to([b"HTTP/1.1 200 OK\r\n\r\n"]).outcome == "Not 127.0.0.1"


def test_a_redirect_is_a_failure_and_is_not_followed():
    with answering([b"HTTP/1.1 200 OK\r\n\r\n"]) as (port, followed):
        answer = answer_to([b"HTTP/1.1 307 X\r\nLocation: http://127.0.0.1:%d/\r\n\r\n" % port])
    assert (answer.is_taken, answer.status, followed) == (False, 307, [])


def test_an_answer_is_bounded_in_time_and_in_size(monkeypatch):
    sent = []

    def flood():
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        for megabytes in range(100):
            sent.append(megabytes)
            yield bytes(2**20)

    def drip():
        for byte in b"HTTP/1.1 200 " + b"O" * 40:
            time.sleep(0.1)
            yield bytes([byte])

    assert answer_to(flood()).is_taken
    assert len(sent) < 50
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 0.3)
    assert answer_to(drip()).outcome == "No answer in time"


def test_failures_are_told_in_the_desks_own_words(clock):
    assert answer_to([]).outcome == "It hung up without an answer"
    assert answer_to([b"Dear Ada\r\n"]).outcome == "Its answer was not HTTP"
    assert answer_to([b"HTTP/1.1 400 Ada\r\n\r\nOkafor"]).outcome == "400 Bad Request"
    waits = {"90": 90, http_date(time.time() + 300): 300, "9" * 12: 3_600, "-4": 0, "soon": 0}
    for header, seconds in waits.items():
        answer = answer_to([f"HTTP/1.1 503 X\r\nRetry-After: {header}\r\n\r\n".encode()])
        assert answer.retry_after.total_seconds() == pytest.approx(seconds, abs=30)


def self_signed(tmp_path):
    """A server's side of TLS for localhost, and the file that would make it trusted."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    return tls, file


def test_https_needs_a_trusted_certificate_for_that_name(tmp_path, monkeypatch, request):
    tls, file = self_signed(tmp_path)
    request.addfinalizer(transport._tls.cache_clear)

    def call(host):
        transport._tls.cache_clear()
        with answering([b"HTTP/1.1 204 X\r\n\r\n"], tls) as (port, requests):
            return transport.post(f"https://{host}:{port}/a?b=c", {}, "{}").outcome, requests

    assert call("localhost")[0].startswith("Its certificate was refused")
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    assert call("127.0.0.1")[0].startswith("Its certificate was refused")
    outcome, [sent] = call("localhost")
    assert (outcome, sent.split(b"\r\n")[0]) == ("204 No Content", b"POST /a?b=c HTTP/1.1")
