"""docs/guides/integrator.md, followed against a real server."""

import re
import sys

import pytest

from tests.services import wait_for
from tests.system.clients import Airline, Passenger, Staff
from tests.system.harness import CHECKOUT, PASSWORD, Installation

pytestmark = pytest.mark.slow

# Without site-packages, so that it can use nothing but the standard library.
EXAMPLE = (sys.executable, "-I", "-S", CHECKOUT / "examples/rebook.py")


def assert_rebooked(example, airline):
    assert example.finish().status == 0, example.stderr
    [(locator, old), (_, new)] = re.findall(r"(\w+) is booked on flight id (\d+)", example.stdout)
    [segment] = airline.get(f"bookings/{locator}/")["segments"]
    assert segment["flight"] == int(new) != int(old)


def test_the_example_rebooks_by_a_button_and_then_through_a_reviewer(tmp_path):
    with Installation(tmp_path, no_proxy="*") as desk:
        scopes = ("--scope", "reservations", "--scope", "passengers")
        key = desk.run("add_api_key", "trial", *scopes).strip()
        desk.run("add_staff", "rita", "--role", "reviewer", typed=PASSWORD)
        server = desk.serve()
        airline = Airline(server, key)

        assert_rebooked(desk.launch(*EXAMPLE, server.origin, DESK_API_KEY=key), airline)

        example = desk.launch(*EXAMPLE, server.origin, "--assistant", DESK_API_KEY=key)
        wait_for(lambda: "review" in example.stdout or example.status is not None, "a draft", 180)
        assert example.status is None, example.stderr
        passenger = Passenger(airline, example.stdout.split()[0])
        Staff(server, "rita").send_draft(passenger)
        assert_rebooked(example, airline)
