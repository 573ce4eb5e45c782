"""Shortcuts for signing in through the real pages."""

import re
import time
from base64 import b32decode

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client

from rebooking.core.models import Event
from tests.world import PASSWORD

CODE, SET_UP = "/accounts/second-factor/", "/accounts/second-factor/set-up/"
NEW_PASSWORD = {"password": "another made-up password", "again": "another made-up password"}


class Phone:
    """An authenticator app that has read the key on the set-up page."""

    def __init__(self, page):
        self.key = re.search(r'id="key">([A-Z2-7 ]+)<', page)[1].replace(" ", "")

    def code(self):
        return TOTP(b32decode(self.key), 6, SHA1(), 30).generate(time.time()).decode()


def sign_in(name, password=PASSWORD):
    browser = Client()
    browser.post("/accounts/login/", {"username": name, "password": password})
    return browser


def enrol(browser, **form):
    """Set up a second factor, and return its Phone with the recovery codes."""
    phone = Phone(browser.get(SET_UP).text)
    answer = browser.post(SET_UP, {"code": phone.code(), **form})
    phone.recovery_codes = re.findall(r"<code>(\d{4} \d{4} \d{4})<", answer.text)
    return phone


def lands(browser, path="/home/"):
    """Return the path that opening a page ends on, or the status if that is not 200."""
    answer = browser.get(path, follow=True)
    return answer.request["PATH_INFO"] if answer.status_code == 200 else answer.status_code


def secret_on(answer):
    return re.search(r'id="secret"[^>]*>([^<]+)<', answer.text)[1]


def logged(prefix):
    """Return the name and actor of each event whose kind has this prefix."""
    events = Event.objects.filter(kind__startswith=prefix).order_by("id")
    return [(event.kind.partition(".")[2], event.actor) for event in events]
