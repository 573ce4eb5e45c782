"""A receiver of webhooks on loopback, which verifies them with the official library."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from rebooking.core import chain
from rebooking.core.actors import COMMAND
from rebooking.integrations.webhooks import dispatcher, endpoints


class Heard(NamedTuple):
    """One webhook request whose signature was valid."""

    id: str
    type: str
    data: dict
    body: bytes

    @property
    def place(self):
        return self.data["booking"], self.data["sequence"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            payload = Webhook(receiver.secret).verify(body, dict(self.headers))
        except WebhookVerificationError:
            receiver.forged += 1
            return self.answer(401)
        heard = Heard(self.headers["webhook-id"], payload["type"], payload["data"], body)
        receiver.tried.append(heard)
        status = receiver.answer(heard)
        if status == 200:
            receiver.taken.append(heard)
        return self.answer(status)

    def answer(self, status):
        self.send_response(status)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """An HTTP server that records webhooks. Set `answer` to a function from `Heard` to a status."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks?from=desk"
        self.tried, self.taken, self.forged = [], [], 0
        self.answer, self.headers = lambda heard: 200, {}

    def subscribe(self, *types, name="Reservations"):
        chain.seal()
        self.endpoint, self.secret = endpoints.add(name, self.url, types, actor=COMMAND)
        return self

    def catch_up(self):
        """Deliver what is due, as the worker would, and return the webhooks newly accepted."""
        before = len(self.taken)
        chain.seal()
        dispatcher.deliver(self.endpoint.pk)
        self.endpoint.refresh_from_db()
        return self.taken[before:]


@contextmanager
def receiving(receiver=None):
    with receiver or Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        yield receiver
        receiver.shutdown()
