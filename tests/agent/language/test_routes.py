"""The journey is from Newark to Fort Lauderdale, on flight 100."""

import pytest

from agent.language import flight_numbers
from agent.language.routes import read_elsewhere


@pytest.mark.parametrize(
    ("text", "wanted", "accepted"),
    [
        ("can you fly me to denver", ["to Denver"], []),
        ("I need to leave from JFK instead of Newark", ["from JFK"], []),
        ("Miami instead", ["from or to Miami"], []),
        ("rebook us LGA-MIA", ["from LGA", "to MIA"], []),
        ("I could also fly into Tampa", [], ["to Tampa"]),
        ("from EWR or JFK", [], ["from JFK"]),
        ("get me to Miami", [], ["to Miami"]),
        ("EWR to Ft Lauderdale ASAP", [], []),
        ("I need to get to florida", [], []),
        ("my flight from Chicago was cancelled", [], []),
        ("anything via ATL?", [], []),
        ("I want to fly to see my mom on SAT", [], []),
        ("PLEASE GET ME OUT NOW AND PUT ME ON THE NEXT ONE", [], []),
        ("HEY WHY IS NOBODY HELPING, I AM SO MAD, GET ME A FLIGHT", [], []),
    ],
)
def test_another_place_is_wanted_or_only_accepted(text, wanted, accepted):
    found = read_elsewhere(text, origin="EWR", destination="FLL")
    assert (list(map(str, found.wanted)), list(map(str, found.accepted))) == (wanted, accepted)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("put me on flight 482", 482),
        ("is there room on B6 1204?", 1204),
        ("not flight 12, flt #14 please", 14),
        ("flight 12 was cancelled can you get me on 314", 314),
        ("rebook flight 100", None),
        ("a flight at 6", None),
        ("a flight 2 days later", None),
        ("a flight 9 Feb", None),
    ],
)
def test_a_flight_is_asked_for_by_number(text, number):
    assert flight_numbers.asked_for(text, booked=[100]) == number
