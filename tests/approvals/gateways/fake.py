"""Stripe's refunds on loopback, as its documentation describes them, with faults to order.

It shares no code with the desk or the SDK, so that it cannot share their mistakes.
"""

import hashlib
import hmac
import json
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SECRET_KEY = "sk_test_madeup"
WEBHOOK_SECRET = "whsec_madeup"


class Fault(Enum):
    TIMEOUT_BEFORE = "timeout before paying"
    TIMEOUT_AFTER = "timeout after paying"
    STILL_RUNNING = "timeout while still running"
    ERROR_BEFORE = "500 before paying"
    ERROR_AFTER = "500 after paying"
    THROTTLED = "429"
    PENDING = "pending"


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    parameters: dict
    idempotency_key: str
    secret_key: str

    @property
    def pays(self):
        return (self.method, self.path) == ("POST", "/v1/refunds")


class FakeStripe:
    def __init__(self):
        self.payments = {}
        self.refunds = {}  # Oldest first.
        self.events = []  # Webhooks not yet delivered.
        self.calls = []
        self.happened = Counter()
        self.faults = []  # One for each coming request to pay.
        self.is_down = False
        self.hangs = False  # Otherwise a timeout is a dropped line, which spares tests the wait.
        self.lock = threading.RLock()
        self._answered = {}  # By idempotency key: the parameters, the answer, and when.
        self._running = {}

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stripe = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    # What happens at Stripe

    def payment(self, amount, currency="usd", *, kind="pi"):
        name = f"{kind}_{len(self.payments) + 1}"
        self.payments[name] = {"id": name, "amount": amount, "currency": currency}
        return name

    def dispute(self, payment):
        self.payments[payment]["disputed"] = True

    def refund(self, payment, amount, *, status="succeeded", metadata=None):
        refund = {
            "id": f"{'pyr' if payment.startswith('py_') else 're'}_{len(self.refunds) + 1}",
            "object": "refund",
            "payment_intent" if payment.startswith("pi_") else "charge": payment,
            "amount": amount,
            "currency": self.payments[payment]["currency"],
            "created": int(time.time()),
            "metadata": metadata or {},
            "status": status,
        }
        self.refunds[refund["id"]] = refund
        self._announce("refund.created", refund)
        return refund

    def change(self, reference, status):
        refund = self.refunds[reference]
        refund["status"] = status
        reasons = {"failed": "expired_or_canceled_card", "canceled": "merchant_request"}
        if status in reasons:
            refund["failure_reason"] = reasons[status]
        self._announce("refund.failed" if status == "failed" else "refund.updated", refund)

    def finish_running(self):
        while self._running:
            self._execute(self._running.popitem()[1], None)

    def prune_keys(self, older_than=0):
        for key, (_, _, at) in list(self._answered.items()):
            if at <= time.time() - older_than:
                self.prune(key)

    def prune(self, key):
        self._answered.pop(key, None)

    def paid(self, payment):
        """The amount of each refund that has left, or is leaving, a payment."""
        live = ("succeeded", "pending", "requires_action")
        return [
            refund["amount"] for refund in self._refunds_of(payment) if refund["status"] in live
        ]

    # Its API. An answer is a status and a body, or None for silence.

    def answer(self, call):
        self.calls.append(call)
        if not call.secret_key.startswith(SECRET_KEY):
            return _error(401, f"Invalid API Key provided: {call.secret_key}")
        if self.is_down:
            return _error(503, "Try again later.", kind="api_error")
        if call.pays:
            return self._pay(call)
        if call.path == "/v1/refunds":
            return self._list(call.parameters)
        _, _, collection, name = call.path.split("/")
        prefixes = {"refunds": ("re_", "pyr_"), "payment_intents": "pi_", "charges": ("ch_", "py_")}
        found = self.refunds.get(name) or self.payments.get(name)
        return (200, found) if found and name.startswith(prefixes[collection]) else _missing(name)

    def next_fault(self, call):
        return self.faults.pop(0) if self.faults else None

    def _pay(self, call):
        key = call.idempotency_key
        if key in self._running:
            self.happened["409"] += 1
            return _error(409, "That key is in use.", "idempotency_key_in_use")
        if key in self._answered:
            parameters, answer, _ = self._answered[key]
            if parameters != call.parameters:
                return _error(400, "That key had other parameters.", kind="idempotency_error")
            self.happened[f"replayed {answer[0]}"] += 1
            return answer
        if fault := self.next_fault(call):
            self.happened[fault.value] += 1
        match fault:
            case Fault.THROTTLED:
                return _error(429, "Too many requests.", "rate_limit")
            case Fault.TIMEOUT_BEFORE:
                return None
            case Fault.STILL_RUNNING:
                self._running[key] = call
                return None
        answer = self._execute(call, fault)
        return None if fault == Fault.TIMEOUT_AFTER else answer

    def _execute(self, call, fault):
        """Once this has begun, its answer is kept under the key, even if that is a 500."""
        if fault != Fault.ERROR_BEFORE:
            answer = self._create(call.parameters, fault)
        if fault in (Fault.ERROR_BEFORE, Fault.ERROR_AFTER):
            answer = _error(500, "Something went wrong.", kind="api_error")
        self._answered[call.idempotency_key] = (call.parameters, answer, time.time())
        return answer

    def _create(self, parameters, fault):
        name = _payment_in(parameters)
        if not (payment := self.payments.get(name)):
            return _missing(name)
        left = payment["amount"] - sum(self.paid(name))
        amount = int(parameters.get("amount", left))
        if payment.get("disputed"):
            return _error(400, "This charge has been disputed.", "charge_disputed")
        if not left:
            return _error(400, "This charge has already been refunded.", "charge_already_refunded")
        if amount > left:
            return _error(400, "The amount is greater than the unrefunded amount.")
        metadata = {
            field.removeprefix("metadata[").removesuffix("]"): value
            for field, value in parameters.items()
            if field.startswith("metadata[")
        }
        status = "pending" if fault == Fault.PENDING else "succeeded"
        return 200, dict(self.refund(name, amount, status=status, metadata=metadata))

    def _list(self, parameters):
        payment = _payment_in(parameters)
        if payment and payment not in self.payments:
            return _missing(payment)
        refunds = (self._refunds_of(payment) if payment else list(self.refunds.values()))[::-1]
        if after := parameters.get("starting_after"):
            refunds = refunds[refunds.index(self.refunds[after]) + 1 :]
        limit = int(parameters.get("limit", 10))
        if limit > 100:
            return _error(400, "The limit is at most 100.")
        page = {"data": refunds[:limit], "has_more": len(refunds) > limit}
        return 200, {"object": "list", "url": "/v1/refunds", **page}

    def _refunds_of(self, payment):
        return [refund for refund in self.refunds.values() if _payment_in(refund) == payment]

    def _announce(self, kind, refund):
        self.happened["event"] += 1
        event = {"id": f"evt_{self.happened['event']}", "object": "event", "type": kind}
        self.events.append(json.dumps({**event, "data": {"object": refund}}))


def signature(body, *, secret=WEBHOOK_SECRET, age=0):
    at = int(time.time()) - age
    digest = hmac.new(secret.encode(), f"{at}.{body}".encode(), hashlib.sha256).hexdigest()
    return f"t={at},v1={digest}"


def _payment_in(fields):
    return fields.get("payment_intent") or fields.get("charge")


def _error(status, message, code=None, kind="invalid_request_error"):
    return status, {"error": {"type": kind, "code": code, "message": message}}


def _missing(name):
    return _error(404, f"No such object: {name}", "resource_missing")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with suppress(ConnectionError):  # The caller may have died.
            self._reply(self.server.stripe, self._call())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass

    def _call(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        return Call(
            self.command,
            url.path,
            dict(parse_qsl(url.query or form)),
            self.headers.get("Idempotency-Key", ""),
            self.headers.get("Authorization", "").removeprefix("Bearer "),
        )

    def _reply(self, stripe, call):
        with stripe.lock:
            answer = stripe.answer(call)
            body = answer and json.dumps(answer[1]).encode()
        if answer:
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        elif stripe.hangs:
            self.rfile.read(1)  # Returns when the caller gives up.
