"""Only listed fields of the booking reach the model, even if a tool returns more."""

import pytest

from agent.tools import facts
from agent.tools.lookups import SearchFlights
from tests.agent.moves import call, take_turn

SECRET = "pi_3Secret"


def test_what_a_tool_wrongly_returns_is_dropped_and_logged_by_name(
    desk, script, monkeypatch, caplog
):
    too_much = {"flights": [{"flight": "B6 1", "passengers": [SECRET]}], "payee": SECRET}
    monkeypatch.setattr(SearchFlights, "run", lambda *_: too_much)
    results = take_turn(desk, script, desk.booking(), call("search_flights"), "Hello.")
    assert results == [{"flights": [{"flight": "B6 1"}]}]
    assert "payee" in caplog.text
    assert SECRET not in caplog.text


def test_the_record_that_opens_a_turn_passes_the_same_boundary(desk, script, monkeypatch):
    of_booking = facts.of_booking
    monkeypatch.setattr(
        facts, "of_booking", lambda booking: {**of_booking(booking), "payee": SECRET}
    )
    given = script("Hello.")
    desk.write(desk.booking(), "Hello?")
    desk.settle()
    assert "$212.50" in repr(given)
    assert SECRET not in repr(given)


@pytest.mark.parametrize(
    "found",
    [
        {"amount": {"payee": SECRET}},
        {"amount": [{"payee": SECRET}]},
        {"amount": ValueError(SECRET)},
        {"amount": (SECRET,)},
        {"flights": SECRET},
        {"flights": [SECRET]},
        SECRET,
    ],
)
def test_nothing_gets_through_inside_a_listed_field_of_another_shape(found):
    assert SECRET not in repr(facts.filter_fields(found, facts.OFFER))


@pytest.mark.slow
def test_the_desks_own_tools_return_nothing_that_must_be_dropped(desk, script, caplog):
    looking = [
        call("get_booking"),
        call("search_flights"),
        call("search_articles", question="Bags?"),
    ]
    offering = [call("offer_flights", flight_ids=[desk.flight().pk]), call("offer_refund")]
    results = take_turn(desk, script, desk.booking(), looking, offering, "Hello.")
    assert ["error" in result for result in results] == [False] * 5
    assert "Kept from the model" not in caplog.text
