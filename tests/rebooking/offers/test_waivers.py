from datetime import date

import pytest
from django.db import DatabaseError

from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Event
from rebooking.models.offers import Waiver
from rebooking.offers import quotes, waivers
from tests.rebooking.offers.helpers import propose, show, via_charlotte, ways
from tests.world import START, fresh

STORM = {
    "name": "Winter storm",
    "airports": "ewr, CLT",
    "first_day": date(2027, 2, 8),
    "last_day": date(2027, 2, 8),
    "rebook_by": date(2027, 2, 10),
}


@pytest.fixture
def waiver(desk):
    return waivers.publish(**STORM, actor=desk.lead)


@pytest.fixture
def booking(desk):
    return desk.booking(desk.flight(hours=20))


def test_it_covers_its_airports_on_its_local_days(desk, waiver):
    cases = [
        ("EWR-FLL", 11.9, False),
        ("EWR-FLL", 12, True),
        ("EWR-FLL", 35.9, True),
        ("EWR-FLL", 36, False),
        ("FLL-EWR", 10, True),
        ("JFK-FLL", 20, False),
    ]
    for route, hours, expected in cases:
        assert waiver.covers(desk.flight(route=route, hours=hours)) == expected, (route, hours)
    with pytest.raises(quotes.NotFree):
        propose(desk.booking(desk.flight(hours=40)), desk.flight(hours=50))


def test_a_change_is_free_to_a_trip_that_begins_in_time(desk, waiver, booking):
    last, too_late = via_charlotte(desk, hours=83.9), desk.flight(hours=84)
    assert ways(booking) == [last]
    with pytest.raises(quotes.NotFree):
        propose(booking, too_late)
    offer = desk.accept(show(desk, booking, *last))
    assert (offer.ground, offer.waiver, desk.flights_of(booking)) == ("waiver", waiver, last)
    assert booking.locator in desk.browser(desk.reviewer).get(waiver.get_absolute_url()).text


def test_the_return_can_be_changed_by_itself(desk, waiver):
    out, back = desk.flight(route="FLL-EWR", hours=2), desk.flight(hours=20)
    booking, later = desk.booking(out, back), desk.flight(hours=50)
    desk.accept(show(desk, booking, later))
    assert desk.flights_of(booking) == [out, later]


def test_ending_it_withdraws_its_offers_and_is_logged(desk, waiver, booking, flight):
    offer = show(desk, booking, flight)
    with pytest.raises(NotAllowed):
        waivers.end(waiver, actor=desk.admin)
    desk.browser(desk.lead).post(f"{waiver.get_absolute_url()}end/")
    assert (fresh(offer).state, desk.seats_left(flight)) == ("withdrawn", 9)
    logged = Event.objects.filter(kind__startswith="waiver").order_by("id")
    assert [event.kind for event in logged] == ["waiver.published", "waiver.ended"]
    with pytest.raises(Stale):
        waivers.end(waiver, actor=desk.lead)


def test_it_is_checked_again_at_acceptance(desk, waiver, booking, flight):
    offer = show(desk, booking, flight)
    Waiver.objects.update(ended_at=START)  # As if it ended while the offer was being written.
    with pytest.raises(Stale, match="waiver behind this offer has ended"):
        desk.accept(offer)


def test_only_a_lead_publishes_one_and_only_one_that_makes_sense(desk, waiver):
    with pytest.raises(NotAllowed):
        waivers.publish(**STORM, actor=desk.reviewer)
    with pytest.raises(Stale, match="already says"):
        waivers.publish(**STORM, actor=desk.lead)
    for change, cause in [
        ({"name": " "}, "name"),
        ({"airports": "EWR QQQ"}, "QQQ"),
        ({"airports": ","}, "between 1 and"),
        ({"first_day": date(2027, 2, 9)}, "before the first"),
        ({"first_day": date(2027, 2, 1), "last_day": date(2027, 2, 6)}, "already over"),
        ({"first_day": date(2027, 1, 8)}, "up to 31 days"),
        ({"rebook_by": date(2027, 2, 7)}, "before the last"),
        ({"rebook_by": date.max}, "a year"),
    ]:
        with pytest.raises(Invalid, match=cause):
            waivers.publish(**STORM | change, actor=desk.lead)
    with pytest.raises(DatabaseError):
        Waiver.objects.update(rebook_by=date(2027, 3, 1))


def test_the_page_keeps_what_was_typed_when_it_refuses(desk):
    lead = desk.browser(desk.lead)
    refused = lead.post("/waivers/", STORM | {"name": "<b>Storm", "airports": "QQQ"})
    assert (refused.status_code, 'value="&lt;b&gt;Storm"' in refused.text) == (400, True)
    assert desk.browser(desk.reviewer).post("/waivers/", STORM).status_code == 403
    assert "In force" in lead.post("/waivers/", STORM, follow=True).text
    assert "CLT, EWR" in desk.browser(desk.auditor).get("/waivers/").text
