import pytest

from agent.language.routing import Routing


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
