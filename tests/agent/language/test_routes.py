"""The journey is from Newark to Fort Lauderdale, on flight 100."""

import pytest

from agent.language import routes
from agent.language.routes import Routing, read_elsewhere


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
    assert routes.requested_flight_number(text, booked=[100]) == number


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("non-stop only", Routing(nonstop=True)),
        ("I need a direct flight", Routing(nonstop=True)),
        ("I don’t want a layover", Routing(nonstop=True)),
        ("we can't do connections with the baby", Routing(nonstop=True)),
        ("not a different airport please", Routing(same_airports=True)),
        ("no downgrade", Routing(same_cabin=True)),
        ("business class only, no stops", Routing(nonstop=True, same_cabin=True)),
        ("my direct flight was cancelled", Routing()),
        ("my nonstop got cancelled", Routing()),
        ("I missed my connection", Routing()),
        ("it doesn't have to be nonstop", Routing()),
        ("direct or via Charlotte", Routing()),
        ("nonstop if you can but a layover is fine", Routing()),
        ("I paid by direct debit", Routing()),
        ("can you direct me to the gate", Routing()),
    ],
)
def test_how_they_want_to_travel_is_read(text, expected):
    assert Routing().after(text) == expected


def test_a_later_message_can_take_back_nonstop():
    insisting = Routing().after("nonstop only")
    assert insisting.after("tomorrow").nonstop
    assert not insisting.after("ok, I don't mind a connection").nonstop
