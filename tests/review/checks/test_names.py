"""Airlines and cities go by the names that travellers use, and replies may use those names."""

import pytest

from agent.builtin import replies
from agent.language import places
from agent.tools import facts
from rebooking.core import airlines, airports, cities
from rebooking.core.airports import airport
from rebooking.models import Flight
from review import checks
from review.checks import Backing, names
from review.checks.parsing import figures
from review.checks.parsing.text import fold, respell


@pytest.fixture
def findings(desk):
    booking = desk.booking(desk.cancelled_flight(carrier="SK", number=507, route="YYZ-YVR"))
    conversation = desk.conversation(booking)
    return lambda text: [one.kind for one in checks.check(conversation, text, Backing()).findings]


def test_an_airport_has_the_name_of_the_city_that_it_serves():
    codes = "YYZ CYVR CVG BDL EZE YUL LIL KNO RIC"
    assert ", ".join(airport(code).city for code in codes.split()) == (
        "Toronto, Vancouver, Cincinnati, Hartford, Buenos Aires, Montreal, Lille, Medan, Richmond"
    )
    assert cities.CORRECTED.keys() <= airports.table().keys()


def test_an_unknown_airline_stays_a_code():
    known, unknown = Flight(carrier="AC", number=7), Flight(carrier="ZZ", number=7)
    assert (known.airline, known.name) == ("Air Canada", "Air Canada AC 7")
    assert (unknown.airline, unknown.name) == ("ZZ", "ZZ 7")
    shared = Flight(carrier="UA", number=8840, shared_codes="LH 402,UA 8840")
    assert shared.full_name == "United UA 8840 (operated by Lufthansa)"


def test_a_reply_may_use_the_right_names_and_no_others(findings):
    for right in (
        "SAS SK 507 from Toronto (YYZ) to Vancouver (YVR) is cancelled.",
        "SAS 507 from Toronto to Vancouver is cancelled.",
    ):
        assert findings(right) == []
    for wrong in (
        "Delta SK 507 is cancelled.",
        "SAS SK 508 is cancelled.",
        "SK 507 to Cincinnati is cancelled.",
        "SK 507 to Cincinnati (CVG) is cancelled.",
        "SK 507 to Cincinnati (YVR) is cancelled.",
    ):
        assert "fact" in findings(wrong), wrong


def test_every_listed_name_reduces_to_its_code():
    class NoRecords:
        flights = ()

    written = {airlines.with_name(f"{code} 12"): f"{code} 12" for code in airlines.NAMES}
    written |= {airport(code).label: code for code in cities.CORRECTED}
    for name, code in written.items():
        assert names.as_codes(fold(name), NoRecords, None).plain == code


def test_the_assistant_uses_the_names(desk):
    flight = desk.cancelled_flight(carrier="AC", number=7, route="YUL-EZE")
    booking = {"passengers": [], "flights": [facts.of_flight(flight)]}
    assert replies.status(booking, every_flight=True) == (
        "Air Canada AC 7 from Montreal (YUL) to Buenos Aires (EZE) on Mon 8 Feb is cancelled."
    )


def test_the_assistant_knows_each_city_and_takes_no_airline_for_one():
    def named(text, *near):
        return {code for found in places.find(text, near) for code in found.value.codes}

    assert [c for c in cities.CORRECTED if c not in named(f"to {airport(c).city}", c)] == []
    assert "CVG" in named("Can I go to Cincinnati?")
    assert named("The Delta or SAS one, or Air France. I am in New Jersey") == set()


def test_every_airlines_flight_number_is_read_as_one():
    for code, name in airlines.NAMES.items():
        text = respell(fold(f"Your flight is {name} {code} 504, at 7 AM 8 Feb."))
        assert {(one.carrier, one.number) for one in figures.flights_in(text)} == {(code, 504)}
