"""An airline's systems and its staff, reaching a running desk over HTTP."""

import html
import re
from base64 import b32decode
from datetime import UTC, datetime, time, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import httpx
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from tests.services import wait_for
from tests.system.harness import PASSWORD

REBOOK = "my flight was cancelled, can you get me out the next morning?"
REFUND = "My flight was cancelled. I'd like my money back, please."

_NEW_YORK = ZoneInfo("America/New_York")
_numbers = count(100)


def visitor(server, **options):
    options = getattr(server, "client_options", {}) | options
    return httpx.Client(base_url=server.origin, timeout=60, trust_env=False, **options)


class Airline:
    def __init__(self, server, key):
        self._http = visitor(server, headers={"Authorization": f"Bearer {key}"})

    def get(self, route):
        return self._http.get(f"/api/v1/{route}").raise_for_status().json()

    def post(self, route, **body):
        response = self._http.post(f"/api/v1/{route}", json=body)
        assert response.is_success, response.text
        return response.json()

    def flight(self, *, in_days, **fields):
        day = datetime.now(_NEW_YORK).date() + timedelta(days=in_days)
        departs = datetime.combine(day, time(8), _NEW_YORK)
        times = {"departs": departs, "arrives": departs + timedelta(hours=3)}
        return self.post(
            "flights/",
            carrier="B6",
            number=next(_numbers),
            origin="EWR",
            destination="FLL",
            **{name: at.isoformat() for name, at in times.items()},
            **fields,
        )["id"]

    def stranded(self, fare="212.50"):
        """A passenger whose flight is cancelled, with room on another the next morning."""
        self.flight(in_days=3, seats_free=9)
        cancelled = self.flight(in_days=2, status="cancelled")
        booking = self.post(
            "bookings/",
            locator=f"SYS{next(_numbers)}",
            email=f"ada{next(_numbers)}@example.com",
            currency="USD",
            passengers=[{"first_name": "Ada", "last_name": "Okafor"}],
            segments=[{"flight": cancelled, "fare": fare}],
        )
        return Passenger(self, booking["locator"])


class Passenger:
    def __init__(self, airline, locator):
        self._airline, self.locator = airline, locator
        opened = airline.post("conversations/", locator=locator, last_name="okafor")
        self._route = f"conversations/{opened['id']}/"

    def conversation(self):
        return self._airline.get(self._route)

    def flights(self):
        segments = self._airline.get(f"bookings/{self.locator}/")["segments"]
        return [segment["flight"] for segment in segments]

    def refunds(self):
        refunds = self._airline.get(f"refunds/?booking={self.locator}")["results"]
        return [refund["state"] for refund in refunds]

    def write(self, text):
        self._airline.post(f"{self._route}messages/", text=text)

    def state_after_the_turn(self):
        wait_for(lambda: self.conversation()["state"] != "assistant_working", "the assistant")
        return self.conversation()["state"]

    def accept(self):
        [offer, *_] = self.conversation()["messages"][-1]["offers"]
        self._airline.post("acceptances/", token=offer["token"])


class Staff:
    def __init__(self, server, name):
        self._http = visitor(server, follow_redirects=True)
        landed_on = self._submit("/accounts/login/", username=name, password=PASSWORD)
        if key := re.search(r'<code id="key">([^<]+)', landed_on.text):
            self._submit(landed_on.url.path, code=_code_for(key[1]))

    def read(self, path):
        return self._http.get(path).raise_for_status().text

    def send_draft(self, passenger):
        path = self._link("/review/", passenger)
        text = re.search(r"<textarea[^>]*>(.*?)</textarea>", self.read(path), re.DOTALL)[1]
        self._submit(path, action="send", text=html.unescape(text))
        wait_for(lambda: passenger.conversation()["state"] == "with_passenger", "the reply")

    def approve(self, passenger, amount):
        self._submit(self._link("/approvals/", passenger), action="approve", amount=amount)

    def _link(self, queue, passenger):
        return re.search(rf'href="([^"]+)"[^>]*>{passenger.locator}<', self.read(queue))[1]

    def _submit(self, path, **fields):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.read(path))
        return self._http.post(path, data=dict(hidden) | fields).raise_for_status()


def _code_for(key):
    """Return the code that an authenticator app would show."""
    app = TOTP(b32decode(key.replace(" ", "")), 6, SHA1(), 30, enforce_key_length=False)
    return app.generate(datetime.now(UTC).timestamp()).decode()


def do_the_main_job(server, key):
    """Rebook a passenger, and refund one on each side of the approval line.

    The veto window must be short.
    """
    airline = Airline(server, key)
    reviewer, approver = Staff(server, "reviewer"), Staff(server, "approver")
    stranded, on_the_line, over = map(airline.stranded, ("212.50", "400.00", "400.01"))
    cancelled = stranded.flights()

    for passenger, text in ((stranded, REBOOK), (on_the_line, REFUND), (over, REFUND)):
        passenger.write(text)
        assert passenger.state_after_the_turn() == "in_review"
        assert [said["role"] for said in passenger.conversation()["messages"]] == ["passenger"]
        reviewer.send_draft(passenger)
        passenger.accept()

    assert len(stranded.flights()) == 1
    assert stranded.flights() != cancelled
    wait_for(lambda: on_the_line.refunds() == ["paid"], "the automatic refund")
    assert over.refunds() == ["awaiting_approval"]
    approver.approve(over, "400.01")
    wait_for(lambda: over.refunds() == ["paid"], "the approved refund")
