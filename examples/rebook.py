"""From nothing to a rebooked passenger, with only the standard library.

    DESK_API_KEY=desk_… python3 examples/rebook.py [--assistant] [ADDRESS]

The key needs the scopes `reservations` and `passengers`. It makes up two flights and a booking,
so run it against a trial desk. docs/guides/integrator.md goes through it.
"""

import argparse
import json
import os
import random
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

TRIES = 5


class Desk:
    def __init__(self, address: str, key: str) -> None:
        self.address, self.key = address.rstrip("/"), key

    def call(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """A GET, or with a body a POST. Its Idempotency-Key makes it safe to send again."""
        request = Request(
            f"{self.address}/api/v1/{route}",
            data=None if body is None else json.dumps(body).encode(),
            headers={
                "Authorization": f"Bearer {self.key}",
                "Content-Type": "application/json",
                "Idempotency-Key": str(uuid.uuid4()),
            },
        )
        for _ in range(TRIES):
            try:
                with urlopen(request, timeout=30) as answer:
                    return json.load(answer)
            except HTTPError as error:
                if error.code not in (429, 503):
                    sys.exit(f"{route} answered {error.code}: {error.read().decode()}")
                time.sleep(int(error.headers.get("Retry-After", 5)))
            except URLError as error:
                sys.exit(f"Cannot reach the desk at {self.address}: {error.reason}")
        sys.exit(f"The desk was still busy after {TRIES} tries.")


def strand_a_passenger(desk: Desk) -> str:
    """The reservation system's part: a cancelled flight, a later one with seats, and a booking."""
    morning = (datetime.now(UTC) + timedelta(days=2)).replace(
        hour=13, minute=0, second=0, microsecond=0
    )
    number = random.randrange(1000, 9000)

    def flight(later: int, **facts: Any) -> Any:
        departs = morning + timedelta(hours=later)
        route = {"carrier": "B6", "number": number + later, "origin": "EWR", "destination": "FLL"}
        arrives = departs + timedelta(hours=3)
        times = {"departs": departs.isoformat(), "arrives": arrives.isoformat()}
        return desk.call("flights/", route | times | facts)

    cancelled = flight(0, status="cancelled", seats_free=0)
    flight(5, seats_free=9)
    locator = uuid.uuid4().hex[:6].upper()
    booking = {
        "locator": locator,
        "email": "ada@example.com",
        "currency": "USD",
        "passengers": [{"first_name": "Ada", "last_name": "Okafor"}],
        "segments": [{"flight": cancelled["id"], "fare": "212.50"}],
    }
    desk.call("bookings/", booking)
    print(f"{locator} is booked on flight id {cancelled['id']}, which is cancelled.")
    return locator


def ask_the_assistant(desk: Desk, conversation: str) -> Any:
    """Its reply is not in the conversation until a reviewer has sent it."""
    desk.call(f"{conversation}messages/", {"text": "My flight was cancelled. Please rebook me."})
    told = False
    while (seen := desk.call(conversation))["awaiting_reply"]:
        if seen["state"] == "with_staff":
            sys.exit(f"It went to a person instead. See {desk.address}/review/inbox/")
        if seen["state"] == "in_review" and not told:
            print(f"The reply waits for review. Send it at {desk.address}/review/", flush=True)
            told = True
        time.sleep(1)
    return seen["messages"][-1]


def rebook(desk: Desk, locator: str, *, assistant: bool) -> None:
    """The channel's part, such as the airline's app."""
    opened = desk.call("conversations/", {"locator": locator, "last_name": "Okafor"})
    conversation = f"conversations/{opened['id']}/"
    if assistant:
        message = ask_the_assistant(desk, conversation)
    else:
        message = desk.call(f"{conversation}flights/", {})
    print(message["text"])
    offers = [offer for offer in message["offers"] if offer["kind"] == "itinerary"]
    if not offers:
        sys.exit("No flights were offered.")

    # A real channel shows the offers, and posts a token only when the passenger presses Accept.
    accepted = desk.call("acceptances/", {"token": offers[0]["token"]})
    for flight in accepted["offer"]["flights"]:
        print("Accepted {carrier} {number}, which leaves {origin} at {departs}.".format(**flight))
    if accepted["offer"]["state"] == "confirming":
        print("It is not booked until you confirm it. See GET changes/?state=confirming")


def main() -> None:
    parser = argparse.ArgumentParser(description="Strand a made-up passenger, and rebook them.")
    parser.add_argument("address", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--assistant", action="store_true", help="ask in words, not by a button")
    options = parser.parse_args()
    if not (key := os.environ.get("DESK_API_KEY")):
        parser.error("set DESK_API_KEY to a key from `rebooking-desk add_api_key`")

    desk = Desk(options.address, key)
    locator = strand_a_passenger(desk)
    rebook(desk, locator, assistant=options.assistant)
    for segment in desk.call(f"bookings/{locator}/")["segments"]:
        print(f"{locator} is booked on flight id {segment['flight']}.")


if __name__ == "__main__":
    main()
