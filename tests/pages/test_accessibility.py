"""axe finds no serious fault on any page, and no page breaks the content security policy.

The test client renders the pages first, and a small server then hands them to Chromium.
"""

from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import pytest
from django.contrib.staticfiles import finders
from django.http import HttpResponse
from django.test import Client

from review.models import Conversation
from tests import axe, services
from tests.pages.routes import PAGES

CSP = "Content-Security-Policy"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not services.CHROMIUM, reason="Chromium is not installed."),
]


def draw_every_page(desk, records):
    readers = {page.format(**records): roles.split()[0] for page, roles in PAGES.items()}
    answers = {path: desk.browser(getattr(desk, role)).get(path) for path, role in readers.items()}
    answers |= {path: Client().get(path) for path in ("/", "/accounts/login/", "/nowhere/")}
    answers["/forbidden/"] = desk.browser(desk.reviewer).get("/controls/")

    conversation = Conversation.objects.get(pk=records["conversation"])
    conversation.messages.update(citations=[{"slug": "bags", "version": 1, "title": "Bags"}])
    passenger = desk.passenger_browser(conversation.booking)
    for path in (f"/trip/{conversation.pk}/", f"/trip/{conversation.pk}/articles/bags/1/"):
        answers[path] = passenger.get(path)
        assert answers[path].status_code == 200
    is_a_page = {path: "html" in answer["Content-Type"] for path, answer in answers.items()}
    return {path: answer for path, answer in answers.items() if is_a_page[path] and answer.content}


class Drawn(BaseHTTPRequestHandler):
    """Serves the drawn pages under their own policy, and static files for the browser to keep."""

    def do_GET(self):
        if self.path.startswith("/static/"):
            file = Path(finders.find(urlsplit(self.path).path.removeprefix("/static/")))
            headers = {"Content-Type": guess_type(file)[0], "Cache-Control": "max-age=600"}
            self.answer(200, headers, file.read_bytes())
        elif self.headers["Sec-Fetch-Mode"] == "navigate":
            page = self.server.pages[self.path]
            self.answer(200, {name: page[name] for name in ("Content-Type", CSP)}, page.content)
        else:
            self.do_POST()

    def do_POST(self):
        self.answer(204, {}, b"")

    def answer(self, status, headers, body):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Drawn) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_every_page(desk, records, server):
    server.pages = draw_every_page(desk, records)
    control = '<title>A control</title><button style="color: red"></button>'
    server.pages["/faulty/"] = HttpResponse(control, headers={CSP: server.pages["/"][CSP]})
    found, errors = {}, defaultdict(list)

    def note(message):
        if message.type == "error":
            errors[urlsplit(page.url).path].append(message.text)

    with services.chromium() as browser:
        page = browser.new_page(base_url=f"http://127.0.0.1:{server.server_port}")
        page.add_init_script(axe.SCRIPT)
        page.on("console", note)
        for path in server.pages:
            page.goto(path)
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            found[path] = axe.faults(page)

    assert found.pop("/faulty/")
    assert "Content Security Policy" in errors.pop("/faulty/")[0]
    assert [fault for faults in found.values() for fault in faults] == []
    assert errors == {}
