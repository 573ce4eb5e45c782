"""axe finds no serious fault on any page. They are drawn first, and then handed to Chromium."""

from urllib.parse import urlsplit

import pytest
from django.contrib.staticfiles import finders
from django.test import Client

from review.models import Conversation
from tests import services
from tests.axe import faults
from tests.pages.routes import PAGES

pytestmark = pytest.mark.skipif(not services.CHROMIUM, reason="Chromium is not installed.")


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
    is_a_page = {path: "html" in each["Content-Type"] for path, each in answers.items()}
    return {path: each.text for path, each in answers.items() if is_a_page[path] and each.content}


def test_every_page(desk, records):
    drawn = draw_every_page(desk, records)
    drawn["/faulty/"] = "<title>A control</title><button></button>"

    def answer(route, request):
        address = urlsplit(request.url)
        if address.path.startswith("/static/"):
            route.fulfill(path=finders.find(address.path.removeprefix("/static/")))
        elif request.is_navigation_request():
            path = "?".join(filter(None, [address.path, address.query]))
            route.fulfill(body=drawn[path], content_type="text/html; charset=utf-8")
        else:
            route.fulfill(status=204)

    with services.chromium() as browser:
        page, found = browser.new_page(), {}
        page.route("**", answer)
        for path in drawn:
            page.goto(f"http://localhost{path}")
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            found[path] = faults(page)

    assert found.pop("/faulty/")
    assert [fault for each in found.values() for fault in each] == []
